//! Accepting and reading tasks.

use serde_json::json;

use crate::db::{Target, Tx, sql};
use crate::error::Result;
use crate::text_enum::text_enum;
use crate::{Budget, Cases, Ciphertext, LEASE_SECONDS, Lease, Page, Refusal, Store, Tier};

const IDEMPOTENCY_SECONDS: i64 = 24 * 60 * 60;

text_enum!(Status {
    Queued = "queued",
    Running = "running",
    Completed = "completed",
    Failed = "failed",
    Cancelled = "cancelled",
});

text_enum!(
    /// The encrypted parts of a task.
    Content { Request = "request", Labels = "labels", Released = "released", Raw = "raw" }
);

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Debug, sqlx::FromRow)]
pub struct Task {
    pub id: String,
    pub tenant_id: String,
    pub skill_id: String,
    pub version: i64,
    #[sqlx(try_from = "String")]
    pub tier: Tier,
    #[sqlx(try_from = "String")]
    pub status: Status,
    /// JSON.
    pub error: Option<String>,
    /// 1 or 0.
    pub vendor_may_read: i64,
    pub billed_tasks: i64,
    pub billed_decisions: i64,
    pub created_at: i64,
    pub finished_at: Option<i64>,
}

pub struct Idempotency {
    pub key_digest: String,
    pub body_digest: String,
}

pub struct NewTask<'a> {
    /// Names the task. With `attempt` 1 the task starts out leased to the caller; with 0 it is queued.
    pub lease: &'a Lease,
    pub contents: &'a [(Content, Ciphertext)],
    pub cases: Cases<'a>,
    pub vendor_may_read: bool,
    pub budget: Option<Budget>,
    pub idempotency: Option<&'a Idempotency>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    Accepted,
    Refused(Refusal),
    /// The idempotency key already names a task.
    Repeated {
        task_id: String,
        is_same_body: bool,
    },
}

macro_rules! select_tasks {
    ($rest:literal) => {
        concat!("SELECT t.*, l.billed_tasks, l.billed_decisions FROM tasks t JOIN ledger l ON l.task_id = t.id ", $rest)
    };
}

impl Store {
    /// Stores the task, reserves its budget and audits its cases in one transaction.
    pub async fn admit_task(&self, new: NewTask<'_>) -> Result<Admission> {
        let (Lease { id, tenant_id, skill_id, version, tier, attempt }, now) = (new.lease, self.now());
        let mut tx = self.db.begin().await?;
        if let Some(idempotency) = new.idempotency
            && !self.take_idempotency_key(&mut tx, tenant_id, idempotency, id).await?
            && let Some(repeated) = self.repeat(&mut tx, tenant_id, idempotency).await?
        {
            return Ok(repeated);
        }
        if let Some(refusal) = self.claim(&mut tx, new.lease, new.budget, 1, new.cases).await? {
            return Ok(Admission::Refused(refusal));
        }
        let (status, lease_until) =
            if *attempt > 0 { (Status::Running, now + LEASE_SECONDS) } else { (Status::Queued, 0) };
        sql!(
            "INSERT INTO tasks (id, tenant_id, skill_id, version, tier, status, attempt, lease_until, created_at, vendor_may_read)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
            id,
            tenant_id,
            skill_id,
            *version,
            tier.as_str(),
            status.as_str(),
            *attempt,
            lease_until,
            now,
            i64::from(new.vendor_may_read)
        )
        .execute(&mut tx)
        .await?;
        let reserve =
            "INSERT INTO ledger (task_id, skill_id, tenant_id, created_at, tasks, decisions, reserved_millibits)
                       VALUES ($1, $2, $3, $4, 1, $5, $6)";
        sql!(reserve, id, skill_id, tenant_id, now, new.cases.count, new.cases.millibits).execute(&mut tx).await?;
        self.put_contents(&mut tx, id, new.contents).await?;
        self.append_event(&mut tx, id, Status::Queued.as_str(), None).await?;
        if status == Status::Running {
            self.append_event(&mut tx, id, status.as_str(), None).await?;
        }
        let detail = json!({
            "task_id": id, "skill_id": skill_id, "version": version, "cases": new.cases.count,
            "digest": self.cases_digest(&new.cases)?,
        });
        self.audit(&mut tx, tenant_id, "task.accepted", detail).await?;
        tx.commit().await.map(|()| Admission::Accepted)
    }

    async fn take_idempotency_key(
        &self,
        tx: &mut Tx,
        tenant_id: &str,
        key: &Idempotency,
        task_id: &str,
    ) -> Result<bool> {
        let take = "INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant_id, key_digest)
                    DO UPDATE SET body_digest = $3, task_id = $4, created_at = $5 WHERE idempotency_keys.created_at <= $6";
        let (now, Idempotency { key_digest, body_digest }) = (self.now(), key);
        Ok(sql!(take, tenant_id, key_digest, body_digest, task_id, now, now - IDEMPOTENCY_SECONDS).execute(tx).await?
            == 1)
    }

    /// The task that a live idempotency key names.
    pub async fn repeated_task(&self, tenant_id: &str, key: &Idempotency) -> Result<Option<Admission>> {
        self.repeat(&self.db, tenant_id, key).await
    }

    async fn repeat(&self, on: impl Into<Target<'_>>, tenant_id: &str, key: &Idempotency) -> Result<Option<Admission>> {
        let select = "SELECT task_id, body_digest FROM idempotency_keys WHERE tenant_id = $1 AND key_digest = $2 AND created_at > $3";
        let row: Option<(String, String)> =
            sql!(select, tenant_id, &key.key_digest, self.now() - IDEMPOTENCY_SECONDS).optional(on).await?;
        Ok(row.map(|(task_id, body_digest)| Admission::Repeated {
            task_id,
            is_same_body: body_digest == key.body_digest,
        }))
    }

    pub(crate) async fn put_contents(
        &self,
        tx: &mut Tx,
        task_id: &str,
        contents: &[(Content, Ciphertext)],
    ) -> Result<()> {
        for (kind, content) in contents {
            sql!("INSERT INTO task_contents VALUES ($1, $2, $3)", task_id, kind.as_str(), content).execute(tx).await?;
        }
        Ok(())
    }

    pub async fn task_content(&self, task_id: &str, kind: Content) -> Result<Option<Ciphertext>> {
        let select = "SELECT content FROM task_contents WHERE task_id = $1 AND kind = $2";
        let row: Option<(Vec<u8>,)> = sql!(select, task_id, kind.as_str()).optional(&self.db).await?;
        Ok(row.map(|(content,)| content.into()))
    }

    pub async fn task(&self, id: &str) -> Result<Option<Task>> {
        sql!(select_tasks!("WHERE t.id = $1"), id).optional(&self.db).await
    }

    pub async fn tasks(&self, tenant_id: &str, page: &Page) -> Result<Vec<Task>> {
        let select = select_tasks!("WHERE t.tenant_id = $1 AND t.id < $2 ORDER BY t.id DESC LIMIT $3");
        sql!(select, tenant_id, page.upper_bound(), page.limit).all(&self.db).await
    }
}
