//! A task's events, from any point, until its end.

use futures_util::Stream;
use serde::Serialize;
use skillkeep_guard::Step;
use skillkeep_store::{Event, Status};

use crate::{Result, TaskView, Tasks};

#[derive(Serialize)]
pub struct TaskEvent {
    #[serde(rename = "type")]
    pub kind: String,
    pub sequence_number: i64,
    task_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<Step>,
    /// In the last event.
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<TaskView>,
}

impl Tasks {
    pub async fn events(
        self,
        tenant_id: String,
        id: String,
        mut after: i64,
    ) -> Result<impl Stream<Item = Result<TaskEvent>> + use<>> {
        self.own_task(&tenant_id, &id).await?;
        Ok(async_stream::try_stream! {
            let mut subscription = self.gateway.signals.subscribe(&id);
            while !self.gateway.shutdown.is_cancelled() {
                // Read first: if the task has ended, all of its events are there to be read next.
                let has_ended = self.own_task(&tenant_id, &id).await?.status.has_ended();
                let events = self.gateway.store.events_after(&id, after).await?;
                match (events.is_empty(), has_ended) {
                    (true, true) => break,
                    (true, false) => subscription.changed().await,
                    (false, _) => {}
                }
                for event in events {
                    after = event.number;
                    yield self.open_event(&tenant_id, &id, event).await?;
                }
            }
        })
    }

    async fn open_event(&self, tenant_id: &str, id: &str, event: Event) -> Result<TaskEvent> {
        let step = event.content.map(|step| Step::decrypt(&self.gateway.store.keyring, id, &step)).transpose()?;
        let task = match Status::try_from(event.kind.clone()) {
            Ok(status) if status.has_ended() => Some(self.gateway.view(self.own_task(tenant_id, id).await?).await?),
            _ => None,
        };
        Ok(TaskEvent {
            kind: format!("task.{}", event.kind),
            sequence_number: event.number,
            task_id: id.into(),
            step,
            task,
        })
    }
}
