//! Deleting tasks, and expiring all that holds a customer's data. The ledger, holds and the audit chain stay.
//!
//! A row gets its expiry when it is made, so it keeps what the card promised then.

use serde_json::json;

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::idempotency::KEY_SECONDS;
use crate::{Store, Task};

/// Few enough that no task waits long for SQLite's one writer.
const ROWS_AT_ONCE: i64 = 200;

/// In seconds. `None` is for ever.
#[derive(Clone, Copy, Default)]
pub struct Retention {
    /// Tasks and files.
    pub content: Option<i64>,
    /// What the probe auditor, the exposure meter and findings keep of a customer's cases.
    pub cases: Option<i64>,
}

impl Store {
    /// A caller can shorten the retention of their own data, and never lengthen it.
    pub(crate) fn kept_for(&self, asked: Option<i64>) -> Option<i64> {
        asked.into_iter().chain(self.retention.content).min()
    }

    pub(crate) fn case_expiry(&self) -> Option<i64> {
        self.retention.cases.map(|seconds| self.now() + seconds)
    }

    /// It is cancelled first, and so settled like any other.
    pub async fn delete_task(&self, task: &Task) -> Result<()> {
        self.cancel_task(task).await?;
        let mut tx = self.db.begin().await?;
        if self.erase_task(&mut tx, &task.id).await? {
            self.audit(&mut tx, &task.tenant_id, "task.deleted", json!({"task_id": task.id})).await?;
        }
        tx.commit().await?;
        self.remove_condemned_blobs().await
    }

    /// For the files of a request that never became a task.
    pub async fn discard_files_of(&self, task_id: &str) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let delete =
            "DELETE FROM files WHERE task_id = $1 AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = $1) RETURNING id";
        self.delete_files(&mut tx, sql!(delete, task_id)).await?;
        tx.commit().await?;
        self.remove_condemned_blobs().await
    }

    async fn erase_task(&self, tx: &mut Tx, id: &str) -> Result<bool> {
        self.delete_files(tx, sql!("DELETE FROM files WHERE task_id = $1 RETURNING id", id)).await?;
        sql!("DELETE FROM task_events WHERE task_id = $1", id).execute(tx).await?;
        sql!("DELETE FROM task_contents WHERE task_id = $1", id).execute(tx).await?;
        Ok(sql!("DELETE FROM tasks WHERE id = $1", id).execute(tx).await? == 1)
    }

    /// Removes some of what has expired. False if nothing had.
    pub async fn expire(&self) -> Result<bool> {
        let (now, mut tx) = (self.now(), self.db.begin().await?);
        let tasks: Vec<(String,)> =
            sql!("SELECT id FROM tasks WHERE expires_at <= $1 LIMIT $2", now, ROWS_AT_ONCE).all(&mut tx).await?;
        for (id,) in &tasks {
            self.erase_task(&mut tx, id).await?;
        }
        let files = "DELETE FROM files WHERE id IN (SELECT id FROM files WHERE expires_at <= $1 LIMIT $2) RETURNING id";
        let mut removed = (tasks.len() + self.delete_files(&mut tx, sql!(files, now, ROWS_AT_ONCE)).await?) as u64;
        for (expire, until) in [
            (
                "DELETE FROM case_batches WHERE (skill_id, tenant_id, position) IN (
                     SELECT skill_id, tenant_id, position FROM case_batches WHERE expires_at <= $1 LIMIT $2)",
                now,
            ),
            // Its keyed digest stays, so that the same answer is still not new.
            (
                "UPDATE decisions SET content = NULL, expires_at = NULL WHERE (skill_id, tenant_id, digest) IN (
                     SELECT skill_id, tenant_id, digest FROM decisions WHERE expires_at <= $1 LIMIT $2)",
                now,
            ),
            (
                "UPDATE findings SET detail = NULL, expires_at = NULL WHERE id IN (
                     SELECT id FROM findings WHERE expires_at <= $1 LIMIT $2)",
                now,
            ),
            ("DELETE FROM effects WHERE id IN (SELECT id FROM effects WHERE expires_at <= $1 LIMIT $2)", now),
            (
                "DELETE FROM idempotency_keys WHERE created_at <= $1 AND (tenant_id, key_digest) IN (
                     SELECT tenant_id, key_digest FROM idempotency_keys WHERE created_at <= $1 LIMIT $2)",
                now - KEY_SECONDS,
            ),
        ] {
            removed += sql!(expire, until, ROWS_AT_ONCE).execute(&mut tx).await?;
        }
        tx.commit().await?;
        self.remove_condemned_blobs().await.map(|()| removed > 0)
    }
}
