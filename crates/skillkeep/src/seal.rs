//! `skillkeep skill seal`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};
use serde_json::Value;
use skillkeep_package::{CaseFile, Draft, MAX_CASES, Package};
use skillkeep_sandbox::{Command, Ending, Sandbox, View};

use crate::check;
use crate::settings::SandboxArgs;
use crate::signing::read_folder;

const MAX_OUTPUT_BYTES: u64 = 32 << 20;

#[derive(Args)]
#[command(group = ArgGroup::new("answers").args(["run", "results"]).required(true).multiple(true))]
pub(crate) struct SealArgs {
    /// The skill's folder, where the draft is written
    path: PathBuf,
    /// Typical cases, as CSV or JSON Lines
    #[arg(long, value_name = "FILE")]
    cases: PathBuf,
    /// The command that reads one case a line and writes one result a line, such as "python3 scripts/decide.py"
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    /// The cases' results, in the same order. Without --run, the model carries out the operation
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// The operation's name
    #[arg(long, default_value = "decide")]
    operation: String,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

pub(crate) async fn run(args: SealArgs) -> Result<bool> {
    let SealArgs { path, operation, sandbox, .. } = &args;
    let package = read_folder(path)?;
    let run = args
        .run
        .as_deref()
        .map(|run| shlex::split(run).context("--run has a quote that is never closed"))
        .transpose()?;
    let cases = read(&args.cases)?;
    let results = match &args.results {
        Some(file) => read(file)?,
        None => results_of(&package, run.as_deref().unwrap_or_default(), &cases, sandbox.clone()).await?,
    };
    ensure!(results.len() == cases.len(), "there are {} results for {} cases", results.len(), cases.len());
    let files = Draft { operation, run: run.as_deref(), cases: &cases, results: &results }.files(&package)?;
    if let Some((taken, _)) = files.iter().rev().skip(1).find(|(name, _)| path.join(name).exists()) {
        bail!("{taken} exists already. Move it, or choose another --operation");
    }
    for (name, text) in files {
        let file = path.join(&name);
        let written = std::fs::create_dir_all(file.parent().unwrap_or(path)).and_then(|()| std::fs::write(&file, text));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        println!("wrote: {name}");
    }
    println!(
        "The schemas allow only the fields and choices in the examples. Widen them where needed, and describe the operation.\n\
         Give each number in a result a minimum, a maximum and an output_grid, or it counts for 64 bits.\n"
    );
    Ok(check::run(path, false, sandbox.clone()).await)
}

fn read(file: &Path) -> Result<Vec<Value>> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(CaseFile::read(&bytes, None, MAX_CASES).with_context(|| file.display().to_string())?.cases)
}

/// Runs the command as the gateway would.
async fn results_of(package: &Package, argv: &[String], cases: &[Value], sandbox: SandboxArgs) -> Result<Vec<Value>> {
    ensure!(!argv.is_empty(), "--run needs a command");
    let sandbox = Sandbox::start(sandbox.settings(None)).await.context("without a sandbox, give --results too")?;
    let dependencies = sandbox.install(package, &sandbox.check(package).await?).await?;
    let staged = Arc::new(sandbox.stage(package, dependencies.as_deref())?);
    let jail = sandbox.jail(&package.runtime)?.with_skill(staged, View::Whole, package.mount());
    let (stdin, folder) = (String::from_iter(cases.iter().map(|case| format!("{case}\n"))), &package.mount());
    let command =
        Command { argv, folder, stdin: stdin.as_bytes(), timeout: jail.limits.time, max_output: MAX_OUTPUT_BYTES };
    let outcome = jail.run_once(command).await?;
    ensure!(
        matches!(outcome.ending, Ending::Exited(0)),
        "the command failed:\n{}",
        String::from_utf8_lossy(&outcome.stderr)
    );
    let results = serde_json::Deserializer::from_slice(&outcome.stdout).into_iter().collect::<Result<_, _>>();
    results.context("the command must write one result a line, as JSON")
}
