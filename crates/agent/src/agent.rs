//! Runs a task in words.

use serde_json::Value;
use skillkeep_guard::{RawDecisions, RawFile, RawOutput, RawStep, Writing};
use skillkeep_package::{Exposure, Operation};
use skillkeep_sandbox::Jail;
use skillkeep_store::Tokens;
use tokio::time::timeout_at;

use crate::dialogue::{Dialogue, OUT_OF_TIME, Toolbox};
use crate::error::Result;
use crate::model::{Conversation, ToolCall, ToolOutput};
use crate::outside::{Link, Outside};
use crate::shielded::Shield;
use crate::tools::ToolError;
use crate::workspace::Workspace;
use crate::{Briefing, InputFile, LoadedSkill, Model, operation_tool, prompt, tools};

#[derive(Debug, Clone, Copy)]
pub struct AgentLimits {
    /// Tool calls.
    pub steps: u64,
    /// Input and output, summed over a run's model calls.
    pub tokens: u64,
}

/// What a run reports to, and asks leave of.
pub trait Supervisor: Sync {
    fn meter(&self, tokens: Tokens) -> impl Future<Output = Result<()>> + Send;
    /// Called before the cases reach the skill. An error stops them.
    fn count_cases(&self, operation: &Operation, cases: &[Value]) -> impl Future<Output = Result<()>> + Send;
    /// Called before a shielded script runs. An error stops it.
    fn count_script(&self, argv: &[String]) -> impl Future<Output = Result<()>> + Send;
    /// Called before the model, or anyone else, is told the decisions.
    fn decided(&self, decided: RawDecisions) -> impl Future<Output = Result<()>> + Send;
    /// Called before each turn's tools. The wait is not counted against the run's time.
    fn wait_for_a_sandbox(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
    /// `None` for a run that must have no effects.
    fn outside(&self) -> Option<&dyn Outside> {
        None
    }
    fn step(&self, _step: RawStep) {}
    fn wrote(&self, _writing: Writing) {}
}

/// For a run that no customer sees, on a model whose tokens are counted elsewhere.
pub struct Unsupervised;

impl Supervisor for Unsupervised {
    async fn meter(&self, _: Tokens) -> Result<()> {
        Ok(())
    }

    async fn count_cases(&self, _: &Operation, _: &[Value]) -> Result<()> {
        Ok(())
    }

    async fn count_script(&self, _: &[String]) -> Result<()> {
        Ok(())
    }

    async fn decided(&self, _: RawDecisions) -> Result<()> {
        Ok(())
    }
}

pub struct Assignment<'a> {
    pub input: &'a str,
    pub files: &'a [InputFile],
    pub collect: &'a [String],
}

pub struct Agent<'a, S> {
    /// Without one, only scripts can run.
    pub model: Option<&'a Model>,
    pub limits: AgentLimits,
    pub supervisor: &'a S,
}

struct TaskTools<'a, S> {
    agent: &'a Agent<'a, S>,
    skill: Option<&'a LoadedSkill>,
    workspace: Workspace<'a>,
    shield: Option<Shield<'a>>,
    link: Option<Link<'a>>,
    /// What the skill's operations have returned so far.
    results: Vec<Value>,
    files: Vec<RawFile>,
}

impl<S: Supervisor> Agent<'_, S> {
    pub async fn run(
        &self,
        assignment: &Assignment<'_>,
        skill: &LoadedSkill,
        briefing: &Briefing<'_>,
    ) -> Result<RawOutput> {
        self.run_in(assignment, &skill.shell, Some((skill, briefing))).await
    }

    /// `jail` holds no skill.
    pub async fn run_twin(&self, assignment: &Assignment<'_>, jail: &Jail) -> Result<RawOutput> {
        self.run_in(assignment, jail, None).await
    }

    async fn run_in(
        &self,
        assignment: &Assignment<'_>,
        jail: &Jail,
        briefed: Option<(&LoadedSkill, &Briefing<'_>)>,
    ) -> Result<RawOutput> {
        let (skill, briefing) = briefed.unzip();
        let system = prompt::system(skill.map(|skill| &*skill.package).zip(briefing));
        let is_shielded = skill.is_some_and(|skill| skill.package.exposure == Exposure::Shielded);
        // The agent of a sealed skill works for the customer, so only the skill's operations may act.
        let holder = skill.map(|skill| &*skill.package).filter(|package| package.exposure != Exposure::Sealed);
        let link = holder.map(|package| Link::new(package, self.supervisor));
        let actions = holder.map_or(&[][..], |package| &package.actions);
        let definitions = tools::definitions(is_shielded, briefing.map(|briefing| &briefing.card), actions);
        let mut dialogue =
            Dialogue::new(Conversation::new(system, prompt::task(assignment), definitions), jail.limits.time);
        let workspace =
            Workspace::new(jail, assignment.files).linked(link.as_ref().filter(|_| !is_shielded).map(Link::fresh));
        let shield = skill.and_then(|skill| Shield::of(skill, self.supervisor));
        let mut tools =
            TaskTools { agent: self, skill, workspace, shield, link, results: Vec::new(), files: Vec::new() };
        let answer = dialogue.until_answer(self, &mut tools).await?;
        let TaskTools { workspace, results, mut files, .. } = tools;
        files.extend(
            timeout_at(dialogue.deadline, workspace.collect(assignment.collect)).await.unwrap_or(Err(OUT_OF_TIME))?,
        );
        Ok(RawOutput::new(answer.text, results, files))
    }
}

impl<S: Supervisor> Toolbox for TaskTools<'_, S> {
    const IS_OVERHEARD: bool = true;

    async fn call(&mut self, call: &ToolCall) -> std::result::Result<ToolOutput, ToolError> {
        if let Some(link) = self.link.as_ref().filter(|link| link.has_action(&call.name)) {
            return tools::act(link, call).await;
        }
        let Some((skill, operation)) = self.skill.and_then(|skill| Some((skill, skill.package.operation(&call.name)?)))
        else {
            return match &mut self.shield {
                Some(shield) => shield.call(call, &mut self.workspace, Some(self.agent.supervisor)).await,
                None => tools::call(call, &mut self.workspace).await,
            };
        };
        let (decisions, shown) =
            operation_tool::call(self.agent, skill, operation, &call.arguments, &mut self.workspace).await?;
        self.results.extend(decisions.results);
        self.files.extend(decisions.files.into_iter().map(Into::into));
        Ok(shown.into())
    }

    fn record(&self, call: &ToolCall, output: &ToolOutput) {
        let step = RawStep::new(call.name.clone(), call.arguments.clone(), output.text.clone(), output.has_failed);
        self.agent.supervisor.step(step);
    }
}
