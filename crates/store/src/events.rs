//! A task's events, numbered from 1 without gaps, so that a stream can resume anywhere.

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::text_enum::text_enum;
use crate::{Ciphertext, Lease, Status, Store};

const BATCH: i64 = 100;

text_enum!(
    /// The events of a run in progress, which have content.
    Progress { Step = "step", Text = "text" }
);

pub struct Event {
    pub number: i64,
    /// A status, or a kind of progress.
    pub kind: String,
    pub content: Option<Ciphertext>,
}

impl Store {
    /// A task that starts at once has been queued too.
    pub(crate) async fn first_events(&self, tx: &mut Tx, id: &str, status: Status) -> Result<()> {
        let insert = match status {
            Status::Running => "INSERT INTO task_events VALUES ($1, 1, 'queued', NULL), ($1, 2, 'running', NULL)",
            _ => "INSERT INTO task_events VALUES ($1, 1, 'queued', NULL)",
        };
        sql!(insert, id).execute(tx).await.map(drop)
    }

    /// The task's row must be locked.
    pub(crate) async fn append_event(
        &self,
        tx: &mut Tx,
        id: &str,
        kind: &str,
        content: Option<&Ciphertext>,
    ) -> Result<()> {
        let append = "INSERT INTO task_events
                      VALUES ($1, (SELECT COALESCE(MAX(number), 0) + 1 FROM task_events WHERE task_id = $1), $2, $3)";
        sql!(append, id, kind, content).execute(tx).await.map(drop)
    }

    /// Does nothing if the lease is lost.
    pub async fn add_progress(&self, lease: &Lease, kind: Progress, content: &Ciphertext) -> Result<()> {
        let mut tx = self.db.begin_quick().await?;
        if self.extend_lease(&mut tx, lease).await? {
            self.append_event(&mut tx, &lease.id, kind.as_str(), Some(content)).await?;
        }
        tx.commit().await
    }

    pub(crate) async fn has_sent_text(&self, tx: &mut Tx, task_id: &str) -> Result<bool> {
        let select = "SELECT number FROM task_events WHERE task_id = $1 AND kind = $2 LIMIT 1";
        Ok(sql!(select, task_id, Progress::Text.as_str()).optional::<(i64,)>(tx).await?.is_some())
    }

    pub async fn steps_sent(&self, task_id: &str) -> Result<i64> {
        let count =
            sql!("SELECT COUNT(*) FROM task_events WHERE task_id = $1 AND kind = $2", task_id, Progress::Step.as_str());
        Ok(count.one::<(i64,)>(&self.db).await?.0)
    }

    /// The next few events after the numbered one.
    pub async fn events_after(&self, task_id: &str, number: i64) -> Result<Vec<Event>> {
        let select =
            "SELECT number, kind, content FROM task_events WHERE task_id = $1 AND number > $2 ORDER BY number LIMIT $3";
        let rows: Vec<(i64, String, Option<Ciphertext>)> =
            sql!(select, task_id, number, BATCH).all(self.db.quick()).await?;
        Ok(rows.into_iter().map(|(number, kind, content)| Event { number, kind, content }).collect())
    }
}
