//! The loop: ask the model, run its tool calls, and stop when it answers without one.

use serde_json::Value;
use skillkeep_guard::{RawFile, RawOutput, RawStep};
use skillkeep_sandbox::Jail;
use skillkeep_store::Tokens;
use tokio::time::{Instant, timeout_at};

use crate::error::{Result, RunError};
use crate::model::{Conversation, ToolCall, ToolOutput};
use crate::tools::ToolError;
use crate::workspace::Workspace;
use crate::{Briefing, InputFile, LoadedSkill, Model, operation_tool, prompt, tools};

const OUT_OF_TIME: RunError = RunError::Limit("time");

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
    fn count_cases(&self, cases: &[Value]) -> impl Future<Output = Result<()>> + Send;
    fn step(&self, step: RawStep);
}

pub struct Assignment<'a> {
    pub input: &'a str,
    pub files: &'a [InputFile],
    pub collect: &'a [String],
}

pub struct Agent<'a, S> {
    pub model: &'a Model,
    pub limits: AgentLimits,
    pub supervisor: &'a S,
    pub assignment: &'a Assignment<'a>,
}

/// What the skill's operations have returned so far.
#[derive(Default)]
struct Decided {
    results: Vec<Value>,
    files: Vec<RawFile>,
}

impl<S: Supervisor> Agent<'_, S> {
    pub async fn run(&self, skill: &LoadedSkill, briefing: &Briefing<'_>) -> Result<RawOutput> {
        self.run_in(&skill.shell, Some(skill), Some(briefing)).await
    }

    /// `jail` holds no skill.
    pub async fn run_twin(&self, jail: &Jail) -> Result<RawOutput> {
        self.run_in(jail, None, None).await
    }

    async fn run_in(
        &self,
        jail: &Jail,
        skill: Option<&LoadedSkill>,
        briefing: Option<&Briefing<'_>>,
    ) -> Result<RawOutput> {
        let (mut workspace, deadline) =
            (Workspace::new(jail, self.assignment.files), Instant::now() + jail.limits.time);
        let system = prompt::system(skill.map(|skill| &*skill.package).zip(briefing));
        let tools = tools::definitions(briefing.map(|briefing| &briefing.card));
        let mut conversation = Conversation::new(system, prompt::task(self.assignment), tools);
        let (mut decided, mut steps, mut tokens) = (Decided::default(), 0, 0_u64);
        loop {
            let mut spent = Tokens::default();
            let asked = Instant::now();
            let reply = timeout_at(deadline, self.model.complete(&mut conversation, &mut spent)).await;
            self.supervisor.meter(spent).await?;
            let reply = match reply {
                // If one call took most of the run's time, the provider is at fault, not the task.
                Err(_) if asked.elapsed() < jail.limits.time / 2 => return Err(OUT_OF_TIME),
                reply => reply.ok().flatten().ok_or(RunError::Model)?,
            };
            if reply.calls.is_empty() {
                if reply.is_cut_off {
                    return Err(RunError::CutOff);
                }
                let collected = timeout_at(deadline, workspace.collect(self.assignment.collect)).await;
                decided.files.extend(collected.unwrap_or(Err(OUT_OF_TIME))?);
                return Ok(RawOutput::new(reply.text, decided.results, decided.files));
            }
            steps += reply.calls.len() as u64;
            tokens += (spent.input + spent.output).unsigned_abs();
            if steps > self.limits.steps {
                return Err(RunError::Limit("steps"));
            }
            if tokens > self.limits.tokens {
                return Err(RunError::Limit("tokens"));
            }
            let mut outputs = Vec::new();
            for call in reply.calls {
                let called = timeout_at(deadline, self.call_tool(&call, skill, &mut workspace, &mut decided)).await;
                let output = match called.map_err(|_| OUT_OF_TIME)? {
                    Ok(output) => output,
                    Err(ToolError::TellModel(message)) => {
                        ToolOutput { has_failed: true, ..format!("Error: {message}").into() }
                    }
                    Err(ToolError::Fatal(error)) => return Err(error),
                };
                self.supervisor.step(RawStep::new(call.name, call.arguments, output.text.clone(), output.has_failed));
                outputs.push((call.id, output));
            }
            conversation.add_turn(reply.message, outputs);
        }
    }

    async fn call_tool(
        &self,
        call: &ToolCall,
        skill: Option<&LoadedSkill>,
        workspace: &mut Workspace<'_>,
        decided: &mut Decided,
    ) -> std::result::Result<ToolOutput, ToolError> {
        if !call.arguments.is_object() {
            return Err("The arguments are not a valid JSON object.".to_owned().into());
        }
        let Some((skill, operation)) = skill.and_then(|skill| Some((skill, skill.package.operation(&call.name)?)))
        else {
            return tools::call(&call.name, &call.arguments, workspace).await;
        };
        let (decisions, shown) =
            operation_tool::call(skill, operation, &call.arguments, workspace, self.supervisor).await?;
        decided.results.extend(decisions.results);
        decided.files.extend(decisions.files.into_iter().map(Into::into));
        Ok(shown.into())
    }
}
