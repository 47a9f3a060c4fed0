//! A task as its submitter sees it. All that comes from the run is in the guard's [`Released`].

use serde::Serialize;
use serde_json::{Map, Value};
use skillkeep_guard::Released;
use skillkeep_store::{Content, EffectStatus, Status, Task, Tier};
use utoipa::ToSchema;

use crate::request::{Asked, Labels};
use crate::{Code, ErrorView, Gateway, Problem, Result};

/// They name no action, as the output tier hides a run's steps.
const EFFECT_NOTICES: [(EffectStatus, &str, &str); 4] = [
    (
        EffectStatus::Executed,
        "effect_executed",
        "The task did not complete, but a call that it made to another service stands.",
    ),
    (EffectStatus::Denied, "effect_denied", "Something that the skill asked to do was not allowed."),
    (EffectStatus::Failed, "effect_failed", "A call to another service failed."),
    (
        EffectStatus::Unknown,
        "effect_unknown",
        "A call to another service got no answer, so it may or may not have happened. It was not repeated.",
    ),
];

#[derive(Serialize, ToSchema)]
#[schema(as = Task)]
pub struct TaskView {
    pub id: String,
    object: &'static str,
    pub skill: String,
    pub version: String,
    pub tier: Tier,
    pub status: Status,
    pub created_at: i64,
    pub finished_at: Option<i64>,
    /// Null until it ends, or if it is kept for ever.
    pub expires_at: Option<i64>,
    #[serde(flatten)]
    #[schema(inline)]
    pub released: Released,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Map<String, Value>>,
    case_ids: Option<Vec<Value>>,
    pub previous_task: Option<String>,
    #[schema(inline)]
    pub usage: Billed,
    #[schema(value_type = Option<ErrorView>)]
    pub error: Option<Value>,
    #[serde(skip)]
    pub asked: Option<Asked>,
}

/// What is billed.
#[derive(Serialize, ToSchema)]
pub struct Billed {
    pub tasks: i64,
    pub decisions: i64,
}

/// A returned file that can be downloaded.
pub struct ReturnedFile<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub bytes: u64,
}

impl ReturnedFile<'_> {
    pub(crate) fn base_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

impl TaskView {
    pub fn text(&self) -> &str {
        self.released.field("output")["text"].as_str().unwrap_or_default()
    }

    /// The text, or the results where there is none.
    pub fn answer(&self) -> String {
        match &self.released.field("output")["results"] {
            Value::Array(results) if self.text().is_empty() && !results.is_empty() => {
                Value::from(&results[..]).to_string()
            }
            _ => self.text().to_owned(),
        }
    }

    pub fn files(&self) -> Vec<ReturnedFile<'_>> {
        let entries = self.released.field("output")["files"].as_array().into_iter().flatten();
        (entries.filter(|file| file["state"] == "intact" || file["state"] == "redacted"))
            .filter_map(|file| {
                Some(ReturnedFile {
                    id: file["id"].as_str()?,
                    name: file["name"].as_str()?,
                    bytes: file["bytes"].as_u64()?,
                })
            })
            .collect()
    }

    /// Why it ended without output.
    pub fn problem(&self) -> Option<Problem> {
        if self.status == Status::Cancelled {
            return Some(Code::Cancelled.because("The task was cancelled."));
        }
        self.error.clone().map(|error| serde_json::from_value(error).unwrap_or_else(Problem::from))
    }
}

impl Gateway {
    pub(crate) async fn view(&self, task: Task) -> Result<TaskView> {
        let keyring = &self.store.keyring;
        let stored =
            if task.status.has_ended() { self.store.task_content(&task.id, Content::Released).await? } else { None };
        let mut released = match stored {
            Some(released) => Released::decrypt(keyring, &task.id, &released)?,
            None => Released::nothing(task.tier, skillkeep_agent::stack(self.model.as_ref())),
        };
        let mut statuses = self.store.effect_statuses(&task).await?;
        statuses
            .retain(|it| *it != EffectStatus::Executed || matches!(task.status, Status::Failed | Status::Cancelled));
        let notices = EFFECT_NOTICES.into_iter().filter(|(status, ..)| statuses.contains(status));
        notices.for_each(|(_, code, message)| released.add_notice(code, message));
        let Labels { metadata, case_ids, previous_task, asked } =
            match self.store.task_content(&task.id, Content::Labels).await? {
                Some(labels) => keyring.decrypt_json(&Labels::context(&task.id), &labels)?,
                None => Labels::default(),
            };
        Ok(TaskView {
            id: task.id,
            object: "task",
            skill: task.skill_id,
            version: task.version.to_string(),
            tier: task.tier,
            status: task.status,
            created_at: task.created_at,
            finished_at: task.finished_at,
            expires_at: task.expires_at,
            released,
            metadata,
            case_ids,
            previous_task,
            usage: Billed { tasks: task.billed_tasks, decisions: task.billed_decisions },
            error: task.error.as_deref().map(serde_json::from_str).transpose()?,
            asked,
        })
    }
}
