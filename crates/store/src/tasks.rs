//! Accepting and reading tasks.

use serde_json::json;

use crate::db::{Staged, Tx, sql};
use crate::error::Result;
use crate::page::paged;
use crate::text_enum::text_enum;
use crate::{
    Announcement, Budget, Cases, Ciphertext, Idempotency, LEASE_SECONDS, Lane, Lease, Page, Refusal, Store, Tier,
};

text_enum!(Status {
    Queued = "queued",
    Running = "running",
    AwaitingApproval = "awaiting_approval",
    Completed = "completed",
    Failed = "failed",
    Cancelled = "cancelled",
});

text_enum!(
    /// The encrypted parts of a task.
    Content { Request = "request", Labels = "labels", Released = "released", Raw = "raw", Recall = "recall" }
);

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::AwaitingApproval)
    }
}

#[derive(Debug, serde::Deserialize)]
pub struct Task {
    pub id: String,
    pub tenant_id: String,
    pub skill_id: String,
    pub version: i64,
    pub tier: Tier,
    pub status: Status,
    /// JSON.
    pub error: Option<String>,
    /// 1 or 0.
    pub vendor_may_read: i64,
    pub pauses: i64,
    /// 1 or 0.
    pub(crate) has_effects: i64,
    pub(crate) effect_statuses: Option<String>,
    pub billed_tasks: i64,
    pub billed_decisions: i64,
    pub created_at: i64,
    pub finished_at: Option<i64>,
    pub expires_at: Option<i64>,
}

pub struct NewTask<'a> {
    /// Names the task. With `attempt` 1 the task starts out leased to the caller; with 0 it is queued.
    pub lease: &'a Lease,
    pub lane: Lane,
    /// How many of its tenant's tasks may be queued.
    pub max_queued: i64,
    pub contents: &'a [(Content, Ciphertext)],
    pub cases: Cases<'a>,
    pub vendor_may_read: bool,
    pub budget: Option<Budget>,
    pub idempotency: Option<&'a Idempotency>,
    /// JSON.
    pub price: Option<&'a str>,
    pub announce_as: Option<Announcement>,
    /// In seconds from its end, if that is sooner than the store's retention.
    pub expires_in: Option<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Admission {
    Accepted,
    Refused(Refusal),
    /// The idempotency key names a task that was deleted.
    Deleted,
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
    /// Stores the task, reserves its budget and audits its cases in one transaction. Tell nobody until it is committed.
    pub async fn admit_task(&self, new: NewTask<'_>) -> Result<(Admission, Staged)> {
        let (Lease { id, tenant_id, skill_id, version, tier, attempt }, now) = (new.lease, self.now());
        let mut tx = self.db.begin_quick().await?;
        if let Some(idempotency) = new.idempotency
            && let Some(repeated) = self.take_key(&mut tx, new.lease, idempotency).await?
        {
            return Ok((repeated, tx.undo()));
        }
        if let Some(refusal) = self.claim(&mut tx, new.lease, new.budget, 1, new.cases).await? {
            return Ok((Admission::Refused(refusal), tx.undo()));
        }
        let (status, lease_until, turn) = match attempt {
            0 => (Status::Queued, 0, self.next_turn(&mut tx, tenant_id, new.lane, new.max_queued).await?),
            _ => (Status::Running, now + LEASE_SECONDS, Some(0)),
        };
        let Some(turn) = turn else { return Ok((Admission::Refused(Refusal::QueueFull), tx.undo())) };
        sql!(
            "INSERT INTO tasks (id, tenant_id, skill_id, version, tier, status, attempt, lease_until, created_at,
                                vendor_may_read, announce_as, retention, lane, turn)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
            id,
            tenant_id,
            skill_id,
            *version,
            tier.as_str(),
            status.as_str(),
            *attempt,
            lease_until,
            now,
            i64::from(new.vendor_may_read),
            new.announce_as.map(Announcement::as_str),
            self.kept_for(new.expires_in),
            new.lane.as_str(),
            turn
        )
        .execute(&mut tx)
        .await?;
        let reserve =
            "INSERT INTO ledger (task_id, skill_id, tenant_id, created_at, tasks, decisions, reserved_millibits, price)
                       VALUES ($1, $2, $3, $4, 1, $5, $6, $7)";
        sql!(
            reserve,
            id,
            skill_id,
            tenant_id,
            now,
            new.cases.count,
            new.cases.millibits,
            new.price.unwrap_or_default()
        )
        .execute(&mut tx)
        .await?;
        self.put_contents(&mut tx, id, new.contents).await?;
        self.first_events(&mut tx, id, status).await?;
        let detail = json!({
            "task_id": id, "skill_id": skill_id, "version": version, "cases": new.cases.count,
            "digest": self.cases_digest(&new.cases)?,
        });
        self.audit(&mut tx, tenant_id, "task.accepted", detail).await?;
        Ok((Admission::Accepted, tx.stage()?))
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
        let row: Option<(Ciphertext,)> = sql!(select, task_id, kind.as_str()).optional(self.db.quick()).await?;
        Ok(row.map(|(content,)| content))
    }

    /// It differs for each skill and tenant.
    pub fn answer_digest(&self, lease: &Lease, text: &str) -> Result<String> {
        self.keyring.digest(&format!("answer {}/{}", lease.skill_id, lease.tenant_id), text.trim().as_bytes())
    }

    /// Whether a task that is still kept gave this text to the lease's tenant, from the lease's skill.
    pub async fn has_answered(&self, lease: &Lease, text: &str) -> Result<bool> {
        let digest = self.answer_digest(lease, text)?;
        let select = sql!("SELECT id FROM tasks WHERE answer_digest = $1 OR spoken_digest = $1 LIMIT 1", &digest);
        Ok(select.optional::<(String,)>(&self.db).await?.is_some())
    }

    pub async fn task(&self, id: &str) -> Result<Option<Task>> {
        sql!(select_tasks!("WHERE t.id = $1"), id).optional(self.db.quick()).await
    }

    pub async fn tasks(&self, tenant_id: &str, page: &Page) -> Result<Vec<Task>> {
        paged!(page, select_tasks!("WHERE t.tenant_id = $3"), "t.id", tenant_id).all(&self.db).await
    }
}
