//! The loop: ask the model, run its tool calls, and stop when it answers without one.

use std::time::Duration;

use skillkeep_guard::Writing;
use skillkeep_store::Tokens;
use tokio::time::{Instant, timeout_at};

use crate::error::{Result, RunError};
use crate::model::{Conversation, Reply, ToolCall, ToolOutput};
use crate::tools::ToolError;
use crate::{Agent, Supervisor};

pub(crate) const OUT_OF_TIME: RunError = RunError::Limit("time");

pub(crate) trait Toolbox: Send {
    /// Whether the supervisor may be told what the model writes.
    const IS_OVERHEARD: bool;
    fn call(&mut self, call: &ToolCall) -> impl Future<Output = std::result::Result<ToolOutput, ToolError>> + Send;
    fn record(&self, _call: &ToolCall, _output: &ToolOutput) {}
}

pub(crate) struct Dialogue {
    pub conversation: Conversation,
    pub deadline: Instant,
    /// The model's replies so far.
    pub replies: u64,
    time: Duration,
    steps: u64,
    tokens: u64,
}

impl Dialogue {
    pub(crate) fn new(conversation: Conversation, time: Duration) -> Self {
        Self { conversation, deadline: Instant::now() + time, replies: 0, time, steps: 0, tokens: 0 }
    }

    async fn ask(&mut self, agent: &Agent<'_, impl Supervisor>, is_overheard: bool) -> Result<(Reply, Tokens)> {
        let (model, mut spent, asked) = (agent.model.ok_or(RunError::Model)?, Tokens::default(), Instant::now());
        let listener = |writing: Writing| {
            if is_overheard {
                agent.supervisor.wrote(writing);
            }
        };
        let reply = timeout_at(self.deadline, model.complete(&mut self.conversation, &mut spent, &listener)).await;
        agent.supervisor.meter(spent).await?;
        match reply {
            // If one call took most of the run's time, the provider is at fault, not the task.
            Err(_) if asked.elapsed() < self.time / 2 => Err(OUT_OF_TIME),
            reply => Ok((reply.ok().flatten().ok_or(RunError::Model)?, spent)),
        }
    }

    pub(crate) async fn until_answer<T: Toolbox>(
        &mut self,
        agent: &Agent<'_, impl Supervisor>,
        tools: &mut T,
    ) -> Result<Reply> {
        let recall = agent.supervisor.outside().map(|outside| outside.recall());
        loop {
            let (reply, spent) = match recall.and_then(|recall| recall.reply_to(&self.conversation)) {
                Some(reply) => (reply, Tokens::default()),
                None => self.ask(agent, T::IS_OVERHEARD).await?,
            };
            recall.iter().for_each(|recall| recall.keep(&self.conversation, &reply));
            self.replies += 1;
            if reply.calls.is_empty() {
                return if reply.is_cut_off { Err(RunError::CutOff) } else { Ok(reply) };
            }
            self.steps += reply.calls.len() as u64;
            self.tokens += (spent.input + spent.output).unsigned_abs();
            if self.steps > agent.limits.steps {
                return Err(RunError::Limit("steps"));
            }
            if self.tokens > agent.limits.tokens {
                return Err(RunError::Limit("tokens"));
            }
            let (mut outputs, waiting) = (Vec::new(), Instant::now());
            agent.supervisor.wait_for_a_sandbox().await;
            self.deadline += waiting.elapsed();
            for call in reply.calls {
                let called = if call.arguments.is_object() {
                    // Boxed, so that a task that only waits on the model is small.
                    timeout_at(self.deadline, Box::pin(tools.call(&call))).await.map_err(|_| OUT_OF_TIME)?
                } else {
                    Err("The arguments are not a valid JSON object.".to_owned().into())
                };
                let output = match called {
                    Ok(output) => output,
                    Err(ToolError::TellModel(message)) => {
                        ToolOutput { has_failed: true, ..format!("Error: {message}").into() }
                    }
                    Err(ToolError::Fatal(error)) => return Err(error),
                };
                tools.record(&call, &output);
                outputs.push((call.id, output));
            }
            self.conversation.add_turn(reply.message, outputs);
        }
    }
}
