//! A task as its submitter sees it. All that comes from the run is in the guard's [`Released`].

use serde::Serialize;
use serde_json::{Value, json};
use skillkeep_guard::Released;
use skillkeep_store::{Content, Status, Task, Tier};

use crate::request::Labels;
use crate::{Gateway, Result};

#[derive(Serialize)]
pub struct TaskView {
    id: String,
    object: &'static str,
    skill: String,
    version: String,
    tier: Tier,
    pub status: Status,
    created_at: i64,
    finished_at: Option<i64>,
    #[serde(flatten)]
    released: Released,
    #[serde(flatten)]
    labels: Labels,
    usage: Value,
    error: Option<Value>,
}

impl Gateway {
    pub(crate) async fn view(&self, task: Task) -> Result<TaskView> {
        let keyring = &self.store.keyring;
        let stored =
            if task.status.has_ended() { self.store.task_content(&task.id, Content::Released).await? } else { None };
        let released = match stored {
            Some(released) => Released::decrypt(keyring, &task.id, &released)?,
            None => Released::nothing(task.tier, skillkeep_agent::stack(self.model.as_ref())),
        };
        let labels = match self.store.task_content(&task.id, Content::Labels).await? {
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
            released,
            labels,
            usage: json!({"tasks": task.billed_tasks, "decisions": task.billed_decisions}),
            error: task.error.as_deref().map(serde_json::from_str).transpose()?,
        })
    }
}
