//! Which requests repeat an earlier one, and so get its task.

use crate::db::{Target, Tx, sql};
use crate::error::Result;
use crate::text_enum::text_enum;
use crate::{Admission, Lease, Store};

pub(crate) const KEY_SECONDS: i64 = 24 * 60 * 60;
/// OpenAI's SDKs wait ten minutes for each of their tries.
pub const RETRY_SECONDS: i64 = 60 * 60;

text_enum!(
    /// A caller's own key, or which try this is of a client that retries without one.
    Sending { Key = "key", FirstTry = "first_try", Retry = "retry" }
);

pub struct Idempotency {
    pub key_digest: String,
    pub body_digest: String,
    pub sending: Sending,
}

#[derive(serde::Deserialize)]
struct Earlier {
    task_id: String,
    body_digest: String,
    created_at: i64,
    kind: Sending,
    /// `None` if the task is deleted.
    status: Option<String>,
}

impl Store {
    /// The task that the request to be `new_id` repeats.
    pub async fn repeated_task(&self, tenant_id: &str, key: &Idempotency, new_id: &str) -> Result<Option<Admission>> {
        self.repeat(self.db.quick(), tenant_id, key, new_id).await
    }

    /// Takes the key for the new task, or returns the one that it repeats.
    pub(crate) async fn take_key(&self, tx: &mut Tx, lease: &Lease, key: &Idempotency) -> Result<Option<Admission>> {
        let (Lease { id, tenant_id, .. }, Idempotency { key_digest, body_digest, sending }) = (lease, key);
        let bound = |text| sql!(text, tenant_id, key_digest, body_digest, id, self.now(), sending.as_str());
        let take_or_lock =
            "INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (tenant_id, key_digest)
                            DO UPDATE SET kind = idempotency_keys.kind RETURNING task_id";
        if bound(take_or_lock).one::<(String,)>(&mut *tx).await?.0 == *id {
            return Ok(None);
        }
        let repeated = self.repeat(&mut *tx, tenant_id, key, id).await?;
        if repeated.is_none() {
            let replace = "UPDATE idempotency_keys SET body_digest = $3, task_id = $4, created_at = $5, kind = $6
                           WHERE tenant_id = $1 AND key_digest = $2";
            bound(replace).execute(tx).await?;
        }
        Ok(repeated)
    }

    async fn repeat(
        &self,
        on: impl Into<Target<'_>>,
        tenant_id: &str,
        key: &Idempotency,
        new_id: &str,
    ) -> Result<Option<Admission>> {
        let select = "SELECT k.*, t.status FROM idempotency_keys k LEFT JOIN tasks t ON t.id = k.task_id
                      WHERE k.tenant_id = $1 AND k.key_digest = $2";
        let is_repeated = |earlier: &Earlier| match key.sending {
            Sending::Key => self.now() - earlier.created_at < KEY_SECONDS,
            // Its own retry has overtaken it. Ids sort by when a request arrived.
            Sending::FirstTry => earlier.kind == Sending::Retry && *earlier.task_id > *new_id,
            // A failed task was not billed, so it can run again.
            Sending::Retry => {
                self.now() - earlier.created_at < RETRY_SECONDS
                    && earlier.status.as_ref().is_some_and(|it| it != "failed")
            }
        };
        let earlier = sql!(select, tenant_id, &key.key_digest).optional(on).await?.filter(is_repeated);
        Ok(earlier.map(|it| match it.status {
            Some(_) => Admission::Repeated { task_id: it.task_id, is_same_body: it.body_digest == key.body_digest },
            None => Admission::Deleted,
        }))
    }

    /// For a first try that was told to retry. Its retry is new work, and must not get an earlier request's answer.
    /// A task that has not ended keeps the key, as its own caller may yet retry.
    pub async fn forget_ended_try(&self, tenant_id: &str, key_digest: &str) -> Result<()> {
        let forget = "DELETE FROM idempotency_keys WHERE tenant_id = $1 AND key_digest = $2
                      AND EXISTS (SELECT 1 FROM tasks WHERE id = idempotency_keys.task_id AND lease_until IS NULL)";
        let mut tx = self.db.begin().await?;
        sql!(forget, tenant_id, key_digest).execute(&mut tx).await?;
        tx.commit().await
    }
}
