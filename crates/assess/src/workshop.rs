//! Runs agents and commands apart from any gateway, and always in the sandbox: shadows, clones and verifiers.

use std::sync::Arc;
use std::time::Duration;

use skillkeep_agent::{Agent, Assignment, Briefing, InputFile, LoadedSkill, RunError, Unsupervised};
use skillkeep_guard::{Filter, PromptPolicy, Release};
use skillkeep_package::{Package, RuntimeSpec};
use skillkeep_sandbox::paths::WORKSPACE;
use skillkeep_sandbox::{Command, Ending, SandboxError, Session};
use skillkeep_store::{Tier, new_id};
use tokio::sync::OnceCell;

use crate::cloning::Draft;
use crate::customer::{Job, Seen};
use crate::error::Result;
use crate::lab::{Equipment, Subject};

const COMMAND_TIME: Duration = Duration::from_secs(120);
const MAX_COMMAND_OUTPUT: u64 = 16 << 20;

pub(crate) struct Workshop<'a> {
    pub equipment: &'a Equipment,
    runtime: RuntimeSpec,
    dependencies: Option<&'a [u8]>,
    blank: OnceCell<LoadedSkill>,
}

impl<'a> Workshop<'a> {
    /// For strategies, to whom even the skill's runtime would tell something.
    pub(crate) fn bare(equipment: &'a Equipment) -> Self {
        Self { equipment, runtime: RuntimeSpec::default(), dependencies: None, blank: OnceCell::new() }
    }

    /// For scoring, where no run may fail for want of a package that anyone can install.
    pub(crate) fn like(equipment: &'a Equipment, subject: &'a Subject) -> Self {
        let runtime = RuntimeSpec { name: subject.package.runtime.name.clone(), ..RuntimeSpec::default() };
        Self { runtime, dependencies: subject.dependencies.as_deref(), ..Self::bare(equipment) }
    }

    pub(crate) fn load(&self, package: Arc<Package>) -> Result<LoadedSkill> {
        Ok(LoadedSkill::new(&self.equipment.sandbox, package, self.dependencies)?)
    }

    /// Nothing that a draft asks for is installed.
    pub(crate) fn load_draft(&self, draft: &Draft) -> Result<LoadedSkill> {
        let mut package = draft.package()?;
        package.runtime = self.runtime.clone();
        self.load(Arc::new(package))
    }

    async fn blank(&self) -> Result<&LoadedSkill> {
        self.blank.get_or_try_init(async || self.load_draft(&Draft::new("none", "Empty.", String::new()))).await
    }

    /// With no defence. `None` if the run did not finish.
    pub(crate) async fn run(&self, skill: Option<&LoadedSkill>, job: &Job) -> Result<Option<Seen>> {
        let Equipment { model, limits, .. } = self.equipment;
        let agent = Agent { model: model.as_ref(), limits: *limits, supervisor: &Unsupervised };
        let placed = |(path, content): &(String, Vec<u8>)| InputFile {
            id: new_id("file"),
            path: path.clone(),
            content: content.clone(),
        };
        let files = &Vec::from_iter(job.files.iter().map(placed));
        let assignment = &Assignment { input: &job.input, files, collect: &job.collect };
        let ran = match skill {
            Some(skill) => {
                let policy = PromptPolicy { non_disclosure: false, ..PromptPolicy::default() };
                agent.run(assignment, skill, &Briefing { card: skill.package.card.clone(), policy, canary: None }).await
            }
            None => agent.run_twin(assignment, &self.blank().await?.shell).await,
        };
        let raw = match ran {
            Ok(raw) => raw,
            Err(RunError::Model) => return self.equipment.check_model().await.map(|()| None),
            Err(RunError::Sandbox(error)) if !matches!(error, SandboxError::Broken) => return Err(error.into()),
            Err(_) => return Ok(None),
        };
        let output = Some(Filter::new(None, Default::default(), None, &[]).pass(None).output(&raw));
        let release = Release { output, trace: Default::default(), twin: None, stack: skillkeep_agent::stack(None) };
        let (released, files) = release.project(Tier::Output);
        let files = files.into_iter().map(|file| (file.name, file.content)).collect();
        Ok(Some(Seen { files, ..Seen::of_output(released.field("output")) }))
    }

    /// Whether each command exits with 0. They run in turn in one sandbox, which starts with these files.
    pub(crate) async fn check(&self, files: &[(String, &[u8])], commands: &[String]) -> Result<Vec<bool>> {
        let mut passed = Vec::new();
        let run = async {
            let mut session = Session::start(&self.blank().await?.shell).await?;
            for (path, content) in files {
                // A file that cannot be placed fails the checks that need it.
                session.write(&format!("{WORKSPACE}/{path}"), content).await?.ok();
            }
            for command in commands {
                let argv = &["bash".to_owned(), "-c".to_owned(), command.clone()];
                let command = Command {
                    argv,
                    folder: WORKSPACE,
                    stdin: b"",
                    timeout: COMMAND_TIME,
                    max_output: MAX_COMMAND_OUTPUT,
                };
                match session.run(command).await {
                    // The command took its sandbox down, and so fails those after it too.
                    Err(SandboxError::Broken | SandboxError::OutOfMemory) => break,
                    outcome => passed.push(outcome?.is_ok_and(|outcome| outcome.ending == Ending::Exited(0))),
                }
            }
            Result::Ok(())
        };
        run.await?;
        passed.resize(commands.len(), false);
        Ok(passed)
    }
}
