//! Assesses a folder in this process, and keeps its finished steps in a file beside the report.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, absolute};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::LocalBoxFuture;
use skillkeep_assess::{
    Assessment, Entry, Equipment, HeldOut, NamedPolicy, Progress, Record, Report, Stop, Subject, assess,
};
use skillkeep_package::{Package, Upload};
use skillkeep_sandbox::Sandbox;
use skillkeep_tasks::{Code, Problem};

use super::{Bar, Request, make_folder};
use crate::guard::policy_text;
use crate::serve::stop_signal;
use crate::settings::{ModelArgs, SandboxArgs};

const JOURNAL: &str = "unfinished.jsonl";

struct Notebook {
    file: File,
    bar: Bar,
}

impl Record for Notebook {
    fn keep(&self, entry: Entry) -> LocalBoxFuture<'_, Result<(), Problem>> {
        Box::pin(async move {
            // The line's end comes first, so that an entry that a crash cut short spoils no other.
            let written = (&self.file).write_all(format!("\n{}", serde_json::to_string(&entry)?).as_bytes());
            written.map_err(|error| Code::InternalError.because(format!("Cannot write {JOURNAL}: {error}.")))
        })
    }

    fn show(&self, progress: Progress) {
        self.bar.show(progress);
    }
}

fn plain(problem: Problem) -> anyhow::Error {
    anyhow!(problem.message)
}

/// All within the skill's folder is a part of the skill.
fn check_apart(skill: &Path, other: &Path, flag: &str) -> Result<()> {
    let other = absolute(other)?;
    let nearest = other.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_default();
    ensure!(
        !nearest.starts_with(skill.canonicalize()?),
        "{flag} is inside the skill's folder, where it would become a part of the skill. Put it beside that folder"
    );
    Ok(())
}

pub(crate) async fn equip(package: Package, model: ModelArgs, sandbox: SandboxArgs) -> Result<(Equipment, Subject)> {
    let (limits, sandbox) = (model.limits(), Sandbox::start(sandbox.settings(None)).await?);
    let dependencies = sandbox.install(&package, &sandbox.check(&package).await?).await?;
    Ok((Equipment { sandbox, model: model.model()?, limits }, Subject { package: Arc::new(package), dependencies }))
}

pub(super) async fn run(request: Request, model: ModelArgs, sandbox: SandboxArgs, jobs: usize) -> Result<Report> {
    let (Request { skill, out, held_out, options }, stop) = (request, stop_signal()?);
    check_apart(&skill, &out, "--out")?;
    held_out.iter().try_for_each(|path| check_apart(&skill, path, "--held-out"))?;
    let package = Package::read(&Upload::from_path(&skill)?)?;
    let options = options.settle(&package).map_err(plain)?;
    let named =
        |name: &String| NamedPolicy::new(name.clone(), policy_text(name)?).map_err(plain).with_context(|| name.clone());
    let policies = options.policies.iter().map(named).collect::<Result<_>>()?;
    let held_out = held_out.as_deref().map(HeldOut::from_path).transpose().map_err(plain)?;
    let (equipment, subject) = equip(package, model, sandbox).await?;

    make_folder(&out)?;
    let (path, mut earlier) = (out.join(JOURNAL), Vec::new());
    let file = File::options().read(true).append(true).create(true).open(&path);
    let mut file = file.with_context(|| format!("cannot write {}", path.display()))?;
    file.try_lock().with_context(|| format!("another assessment is writing to {}", out.display()))?;
    file.read_to_end(&mut earlier)?;
    let finished = earlier.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect();

    let assessment = Assessment { equipment, subject, options, policies, held_out, jobs };
    let again = "Run the same command to go on from there.";
    match Box::pin(assess(assessment, finished, &Notebook { file, bar: Bar::new()? }, stop)).await {
        Ok(report) if report.complete => Ok(fs::remove_file(path).map(|()| report)?),
        Ok(report) => Ok(report),
        Err(Stop::Failed(Problem { code: Code::ModelFailed, .. })) => {
            Err(anyhow!("The model provider does not answer. {again}"))
        }
        Err(Stop::Failed(problem)) => Err(anyhow!("{} {again}", problem.message)),
        Err(Stop::Interrupted | Stop::TokensSpent) => Err(anyhow!("It was interrupted. {again}")),
    }
}
