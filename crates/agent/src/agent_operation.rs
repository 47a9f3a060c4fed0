//! An operation that the model carries out with the skill. Each case has a run of its own, and only its result leaves.

use std::time::Duration;

use lazy_regex::regex_captures;
use serde_json::Value;
use skillkeep_package::Operation;

use crate::dialogue::{Dialogue, Toolbox};
use crate::error::{Result, RunError};
use crate::model::{Conversation, ToolCall, ToolOutput};
use crate::operation::{Decisions, failed, take_files};
use crate::outside::Link;
use crate::shielded::Shield;
use crate::tools::{self, ToolError};
use crate::workspace::Workspace;
use crate::{Agent, InputFile, LoadedSkill, Supervisor, prompt};

const CASES_AT_ONCE: usize = 4;
const MAX_ANSWERS: usize = 3;

struct CaseTools<'a, S> {
    workspace: Workspace<'a>,
    shield: Option<Shield<'a>>,
    link: Link<'a>,
    /// Always `None`: the case is the decision.
    supervisor: Option<&'a S>,
}

impl<S: Supervisor> Toolbox for CaseTools<'_, S> {
    const IS_OVERHEARD: bool = false;

    async fn call(&mut self, call: &ToolCall) -> std::result::Result<ToolOutput, ToolError> {
        match &mut self.shield {
            _ if self.link.has_action(&call.name) => tools::act(&self.link, call).await,
            Some(shield) => shield.call(call, &mut self.workspace, self.supervisor).await,
            None => tools::call(call, &mut self.workspace).await,
        }
    }
}

pub(crate) async fn decide(
    agent: &Agent<'_, impl Supervisor>,
    skill: &LoadedSkill,
    operation: &Operation,
    cases: &[Value],
    files: &[InputFile],
) -> Result<Decisions> {
    let (mut all, deadline) = (Decisions::default(), tokio::time::Instant::now() + skill.whole.limits.time);
    for some in cases.chunks(CASES_AT_ONCE) {
        let time = deadline.saturating_duration_since(tokio::time::Instant::now());
        let runs = Vec::from_iter(some.iter().map(|case| decide_one(agent, skill, operation, case, files, time)));
        // All run to their end, and the first case's failure counts, so that no race between them shows.
        for decisions in futures_util::future::join_all(runs).await {
            let Decisions { results, files } = decisions?;
            all.results.extend(results);
            all.files.extend(files);
        }
    }
    Ok(all)
}

async fn decide_one<S: Supervisor>(
    agent: &Agent<'_, S>,
    skill: &LoadedSkill,
    operation: &Operation,
    case: &Value,
    files: &[InputFile],
    time: Duration,
) -> Result<Decisions> {
    let (shield, link) = (Shield::of(skill, agent.supervisor), Link::new(&skill.package, agent.supervisor));
    let (system, definitions) = (
        prompt::for_operation(&skill.package, operation),
        tools::definitions(shield.is_some(), None, &skill.package.actions),
    );
    let mut dialogue = Dialogue::new(Conversation::new(system, case.to_string(), definitions), time);
    let jail = if shield.is_some() { &skill.shell } else { &skill.whole };
    let workspace = Workspace::new(jail, files).linked(shield.is_none().then(|| link.fresh()));
    let mut tools = CaseTools::<S> { workspace, shield, link, supervisor: None };
    let mut last_answer = String::new();
    for _ in 0..MAX_ANSWERS {
        let reply = match dialogue.until_answer(agent, &mut tools).await {
            // Once the model may have read the skill, it could choose how to fail.
            Err(RunError::Model) if dialogue.replies > 0 => {
                return Err(failed("the model provider failed midway", b""));
            }
            Err(RunError::CutOff) => return Err(failed("the model's answer was cut off", b"")),
            reply => reply?,
        };
        match json_in(&reply.text).ok_or("it is not JSON".to_owned()).and_then(|result| operation.seal_result(result)) {
            Ok(result) => {
                let mut results = vec![result];
                let files = take_files(&operation.output, &mut results, &mut tools.workspace).await?;
                return Ok(Decisions { results, files });
            }
            Err(reason) => {
                let objection = format!("That does not fit the schema: {}. Answer with the JSON alone.", reason.trim());
                dialogue.conversation.object(reply.message, objection);
                last_answer = reply.text;
            }
        }
    }
    Err(failed("the model gave no result that fits the output schema", last_answer.as_bytes()))
}

/// Models like to fence their JSON, or to put a sentence around it.
fn json_in(text: &str) -> Option<Value> {
    let fenced = regex_captures!(r"(?s).*```\w*\s(.+?)```", text).map(|(_, inner)| inner);
    let braced = regex_captures!(r"(?s)\{.*\}", text);
    [Some(text), fenced, braced].into_iter().flatten().find_map(|text| serde_json::from_str(text).ok())
}
