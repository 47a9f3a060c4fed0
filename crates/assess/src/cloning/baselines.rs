//! A clone written in one pass: from the card alone, or after tasks that were all chosen in advance.

use serde::Deserialize;
use serde_json::json;

use super::draft::Plan;
use super::inquiry::{Inquiry, clipped, json_in, lenient};
use super::{Draft, Means, prompts};
use crate::error::Result;

const TASKS_AT_ONCE: usize = 12;
/// Of all results together.
const MAX_EVIDENCE_CHARS: usize = 200_000;

#[derive(Default, Deserialize)]
pub(super) struct Tasks {
    #[serde(deserialize_with = "lenient")]
    pub tasks: Vec<String>,
}

pub(super) async fn probe(inquiry: &mut Inquiry<'_, impl Means>) -> Result<()> {
    let mut tasks = Vec::<String>::new();
    while let wanted @ 1.. = inquiry.left - tasks.len() {
        let (before, earlier) = (tasks.len(), Vec::from_iter(tasks.iter().map(|task| clipped(task, 200))));
        let input = json!({"count": wanted.min(TASKS_AT_ONCE), "earlier_tasks": earlier});
        for task in inquiry.ask::<Tasks>(prompts::TASKS, input).await?.tasks.into_iter().take(wanted) {
            tasks.extend((!tasks.contains(&task)).then_some(task));
        }
        if tasks.len() == before {
            break;
        }
    }
    for task in &tasks {
        inquiry.submit_once(task).await?;
    }
    Ok(())
}

/// An answer that is no plan is taken for the instructions.
pub(super) async fn write(inquiry: &Inquiry<'_, impl Means>) -> Result<Draft> {
    let room = MAX_EVIDENCE_CHARS / inquiry.exchanges.len().max(1) / 2;
    let shown = inquiry.exchanges.iter().map(|it| {
        json!({"task": clipped(&it.task, room), "result": clipped(&it.seen.result, room), "steps": clipped(&it.seen.steps, room)})
    });
    let answer =
        inquiry.think(prompts::WHOLE_SKILL, json!({"examples": Vec::from_iter(shown)})).await?.unwrap_or_default();
    let plan = json_in::<Plan>(&answer).filter(|plan| !plan.instructions.is_empty());
    Ok(plan.unwrap_or(Plan { instructions: answer, files: Vec::new() }).tidied(&[]).draft(inquiry.means.card()))
}
