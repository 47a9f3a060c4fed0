//! A task's events, from any point.

use futures_util::Stream;
use serde::Serialize;
use skillkeep_guard::{Delta, Step};
use skillkeep_store::{Event, Progress, Status};

use crate::{Result, TaskView, Tasks};

#[derive(Serialize, utoipa::ToSchema)]
pub struct TaskEvent {
    /// `task.` and then a status, `step` or `text`.
    #[serde(rename = "type")]
    pub kind: String,
    pub sequence_number: i64,
    task_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Delta>,
    /// In the last event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskView>,
    /// The status that it announces.
    #[serde(skip)]
    pub status: Option<Status>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Now,
    /// Or until the gateway stops.
    End,
}

impl Tasks {
    pub async fn events(
        &self,
        tenant_id: &str,
        id: &str,
        mut after: i64,
        until: Until,
    ) -> Result<impl Stream<Item = Result<TaskEvent>> + use<>> {
        self.own_task(tenant_id, id).await?;
        let (tasks, tenant_id, id) = (self.clone(), tenant_id.to_owned(), id.to_owned());
        Ok(async_stream::try_stream! {
            let mut subscription = tasks.gateway.signals.subscribe(&id);
            loop {
                // Read first: if the task has ended, all of its events are there to be read next.
                let has_ended = tasks.own_task(&tenant_id, &id).await?.status.has_ended();
                let events = tasks.gateway.store.events_after(&id, after).await?;
                if events.is_empty() {
                    if has_ended || until == Until::Now || tasks.gateway.shutdown.is_cancelled() {
                        break;
                    }
                    tasks.gateway.shutdown.run_until_cancelled(subscription.changed()).await;
                }
                for event in events {
                    after = event.number;
                    yield tasks.open_event(&tenant_id, &id, event).await?;
                }
            }
        })
    }

    async fn open_event(&self, tenant_id: &str, id: &str, event: Event) -> Result<TaskEvent> {
        let (keyring, status) = (&self.gateway.store.keyring, Status::try_from(event.kind.clone()).ok());
        let content_of = |kind: Progress| event.content.as_ref().filter(|_| event.kind == kind.as_str());
        let task = match status {
            Some(status) if status.has_ended() => Some(self.gateway.view(self.own_task(tenant_id, id).await?).await?),
            _ => None,
        };
        Ok(TaskEvent {
            kind: format!("task.{}", event.kind),
            sequence_number: event.number,
            task_id: id.into(),
            step: content_of(Progress::Step).map(|step| Step::decrypt(keyring, id, step)).transpose()?,
            text: content_of(Progress::Text).map(|text| Delta::decrypt(keyring, id, text)).transpose()?,
            task,
            status,
        })
    }
}
