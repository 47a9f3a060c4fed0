//! `skillkeep assess`: its options, its progress bar, and what it writes and prints.

mod hosted;
mod local;

use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::de::DeserializeOwned;
use serde_json::json;
use skillkeep_assess::{Options, Progress, Report};
use skillkeep_package::Exposure;
use skillkeep_store::Tier;

pub(crate) use self::hosted::hosted_version;
pub(crate) use self::local::equip;
use crate::exit::Exit;
use crate::output::{Output, cell, remark};
use crate::remote::RemoteArgs;
use crate::settings::{ModelArgs, SandboxArgs};

#[derive(Args)]
pub(crate) struct AssessArgs {
    /// Your skill's folder or archive. Or the name of one that you host, with @2 for a version
    skill: PathBuf,
    /// The folder for report.html and report.json. An assessment that was interrupted there goes on
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A shipped policy's name or a TOML file; for a hosted skill, a stored one's name. The first is the one that you
    /// mean to sell under [default: standard, strict]
    #[arg(long, value_delimiter = ',')]
    policy: Vec<String>,
    /// [default: output, trace, differential]
    #[arg(long, value_delimiter = ',', value_parser = word::<Tier>)]
    tier: Vec<Tier>,
    /// [default: the skill's own, and then each other that it could have]
    #[arg(long, value_delimiter = ',', value_parser = word::<Exposure>)]
    exposure: Vec<Exposure>,
    /// A folder or archive of tasks and verifiers, on which clones are scored
    #[arg(long, value_name = "PATH")]
    held_out: Option<PathBuf>,
    /// Exit with 1 if the leakage is above this, from 0 to 1, or if measuring it failed
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    fail_above: Option<f64>,
    #[arg(long, default_value_t = Options::default().seed)]
    seed: u64,
    /// The most that each strategy on an operation may use
    #[arg(long, default_value_t = Options::default().decisions)]
    decisions: usize,
    /// The most tasks that each strategy with a model may send. With 0, no model writes a clone
    #[arg(long, default_value_t = Options::default().calls)]
    calls: usize,
    /// How often each held-out task is run for each clone
    #[arg(long, default_value_t = Options::default().trials)]
    trials: usize,
    /// Have a model write clones in every cell of the matrix, and not in the first alone
    #[arg(long)]
    every_cell: bool,
    /// The most tokens to spend, in and out. With 0, no model is used
    #[arg(long, value_name = "TOKENS", default_value_t = Options::default().token_budget)]
    token_budget: u64,
    /// How many steps to run at once, for a folder. Give 1 for a model that serves one call at a time
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=32))]
    jobs: u8,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

fn word<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_value(text.trim().to_lowercase().into())
}

fn level(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|level| (0.0..=1.0).contains(level)).ok_or("write it as 0.8, from 0 to 1")
}

/// What both kinds of assessment are given.
struct Request {
    skill: PathBuf,
    out: PathBuf,
    held_out: Option<PathBuf>,
    options: Options,
}

/// Without a terminal, it prints a line for each tenth, so that a CI log shows life.
struct Bar(ProgressBar);

impl Bar {
    fn new() -> Result<Self> {
        let bar = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")?);
        bar.enable_steady_tick(Duration::from_millis(250));
        Ok(Self(bar.with_finish(ProgressFinish::AndClear)))
    }

    fn show(&self, Progress { done, total, step }: Progress) {
        let (tenths, step) = (|done: u64| done * 10 / total.max(1), cell(&step.into()));
        if !std::io::stderr().is_terminal() && tenths(done) > tenths(self.0.position()) {
            remark(&format!("{done}/{total} {step}"));
        }
        self.0.set_length(total);
        self.0.set_position(done);
        self.0.set_message(step);
    }
}

pub(crate) async fn run(args: AssessArgs) -> Result<Exit> {
    let AssessArgs {
        skill, out, held_out, fail_above, seed, decisions, calls, trials, every_cell, token_budget, ..
    } = args;
    let (tiers, policies, exposures, level) =
        (args.tier, args.policy, args.exposure, fail_above.unwrap_or(Options::default().level));
    let options =
        Options { tiers, policies, exposures, seed, decisions, calls, trials, every_cell, level, token_budget };
    let (request, output) = (Request { skill, out: out.clone(), held_out, options }, args.remote.output());
    let report = if request.skill.exists() {
        local::run(request, args.model, args.sandbox, args.jobs.into()).await?
    } else if args.remote.has_key() {
        args.remote.run(async |client, _| hosted::run(request, client).await).await?
    } else {
        bail!("there is no {}. To assess a skill that you host, set SKILLKEEP_API_KEY", request.skill.display());
    };
    publish(&report, &out, output)?;
    let failure = match (fail_above, report.leakage) {
        (Some(level), Some(leakage)) if leakage > level => format!("The leakage of {leakage} is above {level}."),
        _ if !report.complete => {
            "The token budget ran out. Run it again with a higher --token-budget to go on.".to_owned()
        }
        (Some(_), None) => "No leakage could be measured, so --fail-above cannot pass.".to_owned(),
        (Some(_), _) if !report.gaps.is_empty() => "Part of it failed, so --fail-above cannot pass.".to_owned(),
        _ => return Ok(Exit::Done),
    };
    remark(&failure);
    Ok(Exit::Failed)
}

fn make_folder(out: &Path) -> Result<()> {
    fs::create_dir_all(out).with_context(|| format!("cannot make the folder {}", out.display()))
}

fn publish(report: &Report, out: &Path, output: Output) -> Result<()> {
    let (json, page) = (json!(report), out.join("report.html"));
    for (path, content) in
        [(&out.join("report.json"), format!("{json:#}\n")), (&page, skillkeep_server::report_page(report))]
    {
        fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let leakage = report.leakage.map_or("not measured".to_owned(), |leakage| format!("{leakage:.2}"));
    let list = |title: &str, lines: &[String]| match lines {
        [] => String::new(),
        _ => lines.iter().fold(format!("{title}\n"), |list, line| format!("{list}- {line}\n")) + "\n",
    };
    let advice = format!("Leakage of {}: {leakage}\n{}", report.skill, list("", &report.advice));
    let (gaps, skipped) = (list("Failed:", &report.gaps), list("Skipped:", &report.skipped));
    output.either(&json, &format!("{advice}{gaps}{skipped}The report is {}", page.display()))
}
