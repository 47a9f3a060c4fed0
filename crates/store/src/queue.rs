//! The task table as a leased queue. A task ends once, and is charged in the transaction that ends it.

use serde_json::json;

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::text_enum::text_enum;
use crate::{Announcement, Ciphertext, Content, Decision, StateCommit, Status, Store, StoredFile, Task, Tier};

/// How long a dead worker's task waits before another takes it.
pub const LEASE_SECONDS: i64 = 12;
const QUICK_ROWS: usize = 8;

text_enum!(
    /// What a task needs in order to start. One that starts with the model takes a sandbox later, if it needs one.
    Lane { Sandbox = "sandbox", Model = "model" }
);

/// The right to run one task, good until a later attempt claims it.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct Lease {
    pub id: String,
    pub tenant_id: String,
    pub skill_id: String,
    pub version: i64,
    pub tier: Tier,
    pub attempt: i64,
}

#[derive(Default)]
pub struct Ending {
    /// JSON. A task with an error has failed, and is not billed.
    pub error: Option<String>,
    pub decisions: i64,
    /// Of the answer alone, and with the remarks that were streamed before it.
    pub answer_digests: Option<(String, String)>,
    /// The answers that the customer gets with it.
    pub received: Vec<Decision>,
    /// Whether the skill failed, which is an answer too, of one bit.
    pub has_skill_failed: bool,
    pub contents: Vec<(Content, Ciphertext)>,
    pub files: Vec<StoredFile>,
    /// Only for a task that completes.
    pub state: Option<StateCommit>,
}

/// What the whole gateway has yet to do, and how its latest tasks ended.
pub struct Backlog {
    pub queued: i64,
    pub running: i64,
    pub deliveries: i64,
    /// The error of each, as JSON, or `None` if it had none.
    pub latest_endings: Vec<Option<String>>,
}

impl Store {
    pub async fn backlog(&self, endings: i64) -> Result<Backlog> {
        let counts = "SELECT COUNT(*), COUNT(NULLIF(status, 'queued')), (SELECT COUNT(*) FROM deliveries)
                      FROM tasks WHERE lease_until IS NOT NULL AND status <> 'awaiting_approval'";
        let (unfinished, running, deliveries): (i64, _, _) = sql!(counts).one(&self.db).await?;
        let latest = sql!("SELECT error FROM tasks WHERE finished_at IS NOT NULL ORDER BY id DESC LIMIT $1", endings);
        let latest_endings = latest.all(&self.db).await?.into_iter().map(|(error,)| error).collect();
        Ok(Backlog { queued: unfinished - running, running, deliveries, latest_endings })
    }

    /// A turn after the tenant's last, and not before those now being served. `None` if it has too many queued.
    pub(crate) async fn next_turn(
        &self,
        tx: &mut Tx,
        tenant_id: &str,
        lane: Lane,
        max_queued: i64,
    ) -> Result<Option<i64>> {
        let select = "SELECT (SELECT COUNT(*) FROM tasks WHERE status = 'queued' AND tenant_id = $1),
                             (SELECT MAX(turn) FROM tasks WHERE status = 'queued' AND tenant_id = $1 AND lane = $2),
                             (SELECT MIN(turn) FROM tasks WHERE status = 'queued' AND lane = $2 AND turn > 0),
                             (SELECT MAX(turn) FROM tasks WHERE status = 'running' AND lane = $2 AND turn > 0)";
        let (queued, own_last, first, served): (i64, Option<i64>, Option<i64>, Option<i64>) =
            sql!(select, tenant_id, lane.as_str()).one(tx).await?;
        Ok((queued < max_queued).then(|| own_last.map_or(1, |turn| turn + 1).max(first.max(served).unwrap_or(1))))
    }

    /// Takes a task whose worker is gone or whose wait for approval has run out, or else the first in the queue.
    /// It passes over those of the `busy` tenants.
    pub async fn claim_task(&self, lane: Lane, busy: &[String]) -> Result<Option<Lease>> {
        macro_rules! next {
            ($locking:literal) => {
                concat!(
                    "COALESCE(
                         (SELECT id FROM tasks WHERE lease_until > 0 AND lease_until < $2 AND lane || '' = $1
                          AND $3 NOT LIKE '%' || tenant_id || '%' ORDER BY lease_until LIMIT 1", $locking, "),
                         (SELECT id FROM tasks WHERE status = 'queued' AND lane = $1 AND lease_until + 0 = 0
                          AND $3 NOT LIKE '%' || tenant_id || '%' ORDER BY turn, id LIMIT 1", $locking, "))"
                )
            };
        }
        macro_rules! claim {
            ($locking:literal) => {
                concat!(
                    "UPDATE tasks SET status = 'running', attempt = attempt + 1, lease_until = $4 WHERE id = ",
                    next!($locking),
                    " RETURNING *"
                )
            };
        }
        let (lane, now, busy) = (lane.as_str(), self.now(), &busy.join(" "));
        if sql!(concat!("SELECT ", next!("")), lane, now, busy)
            .one::<(Option<String>,)>(self.db.quick())
            .await?
            .0
            .is_none()
        {
            return Ok(None);
        }
        let mut tx = self.db.begin_quick().await?;
        let claim = if let Tx::Postgres(_) = tx { claim!(" FOR NO KEY UPDATE SKIP LOCKED") } else { claim!("") };
        let lease: Option<Lease> = sql!(claim, lane, now, busy, self.now() + LEASE_SECONDS).optional(&mut tx).await?;
        if let Some(lease) = &lease {
            self.append_event(&mut tx, &lease.id, Status::Running.as_str(), None).await?;
        }
        // Durably, or after a crash two workers could hold the same attempt.
        tx.commit().await.map(|()| lease)
    }

    /// False if the task was cancelled, or claimed by another worker.
    pub async fn renew_lease(&self, lease: &Lease) -> Result<bool> {
        let mut tx = self.db.begin_quick().await?;
        let is_held = self.extend_lease(&mut tx, lease).await?;
        tx.commit_soon().await.map(|()| is_held)
    }

    pub(crate) async fn extend_lease(&self, tx: &mut Tx, lease: &Lease) -> Result<bool> {
        let extend = "UPDATE tasks SET lease_until = $3 WHERE id = $1 AND attempt = $2 AND status = 'running'";
        Ok(sql!(extend, &lease.id, lease.attempt, self.now() + LEASE_SECONDS).execute(tx).await? == 1)
    }

    /// Gives up the lease. A worker takes the task again at `until`, at the latest. False if the lease was lost.
    pub(crate) async fn pause_task(&self, tx: &mut Tx, lease: &Lease, status: Status, until: i64) -> Result<bool> {
        let pause = "UPDATE tasks SET status = $3, lease_until = $4, pauses = pauses + 1
                     WHERE id = $1 AND attempt = $2 AND status = 'running'";
        if sql!(pause, &lease.id, lease.attempt, status.as_str(), until).execute(tx).await? == 0 {
            return Ok(false);
        }
        self.append_event(tx, &lease.id, status.as_str(), None).await.map(|()| true)
    }

    /// Hands a task back through no fault of its own, to be taken up at once or after a wait.
    pub async fn requeue_task(&self, lease: &Lease, wait_seconds: Option<i64>) -> Result<()> {
        let mut tx = self.db.begin_quick().await?;
        self.pause_task(&mut tx, lease, Status::Queued, wait_seconds.map_or(0, |wait| self.now() + wait)).await?;
        tx.commit().await
    }

    /// False if the lease is lost, or if the task is queued again as another has changed the same state meanwhile.
    pub async fn finish_task(&self, lease: &Lease, ending: &Ending) -> Result<bool> {
        let status = if ending.error.is_some() { Status::Failed } else { Status::Completed };
        let is_quick = ending.state.is_none() && ending.received.len() + ending.files.len() <= QUICK_ROWS;
        let mut tx = if is_quick { self.db.begin_quick().await? } else { self.db.begin().await? };
        let finish = "UPDATE tasks SET status = $3, error = $4, lease_until = NULL, finished_at = $5, expires_at = $5 + retention,
                      answer_digest = $6, spoken_digest = NULLIF($7, $6)
                      WHERE id = $1 AND attempt = $2 AND status = 'running'";
        let (answer, spoken) = ending.answer_digests.as_ref().map(|(answer, spoken)| (&**answer, &**spoken)).unzip();
        let finish = sql!(
            finish,
            &lease.id,
            lease.attempt,
            status.as_str(),
            ending.error.as_deref(),
            self.now(),
            answer,
            spoken
        );
        if finish.execute(&mut tx).await? == 0 {
            return Ok(false);
        }
        self.record_decisions(&mut tx, lease, &ending.received).await?;
        if let Some(state) = &ending.state
            && !self.commit_state(&mut tx, lease, state).await?
        {
            drop(tx);
            let mut tx = self.db.begin().await?;
            self.pause_task(&mut tx, lease, Status::Queued, 0).await?;
            return tx.commit().await.map(|()| false);
        }
        if ending.has_skill_failed {
            sql!("UPDATE ledger SET millibits = millibits + 1000 WHERE task_id = $1", &lease.id)
                .execute(&mut tx)
                .await?;
        }
        self.put_contents(&mut tx, &lease.id, &ending.contents).await?;
        // It could quote a skill that was deleted while the task ran.
        let forget = "DELETE FROM task_contents WHERE task_id = $1 AND kind = 'raw'
                      AND EXISTS (SELECT 1 FROM skills WHERE id = $2 AND deleted_at IS NOT NULL)";
        sql!(forget, &lease.id, &lease.skill_id).execute(&mut tx).await?;
        for file in &ending.files {
            self.record_file(&mut tx, &lease.tenant_id, Some(&lease.id), file).await?;
        }
        let bill = if status == Status::Completed { (1, ending.decisions) } else { (0, 0) };
        self.settle(tx, &lease.id, &lease.tenant_id, status, bill).await.map(|()| true)
    }

    /// A task is billed if the model has worked on it, since its steps could be watched. An ended one stays as it is.
    pub async fn cancel_task(&self, task: &Task) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let lock = "UPDATE tasks SET lease_until = NULL WHERE id = $1 AND lease_until IS NOT NULL";
        if sql!(lock, &task.id).execute(&mut tx).await? == 0 {
            return tx.undo().commit().await;
        }
        let worked = "SELECT COUNT(*) FROM ledger WHERE task_id = $1 AND input_tokens + output_tokens > 0";
        let (calls,): (i64,) = sql!(worked, &task.id).one(&mut tx).await?;
        let billed = i64::from(calls > 0 || self.has_sent_text(&mut tx, &task.id).await?);
        let cancel =
            "UPDATE tasks SET status = 'cancelled', finished_at = $2, expires_at = $2 + retention WHERE id = $1";
        sql!(cancel, &task.id, self.now()).execute(&mut tx).await?;
        self.settle(tx, &task.id, &task.tenant_id, Status::Cancelled, (billed, 0)).await
    }

    /// A task that is not billed goes back into the budget, unless its text was sent as it was written. So do the bits
    /// set aside for it. Its cases never do.
    async fn settle(&self, mut tx: Tx, id: &str, tenant_id: &str, status: Status, bill: (i64, i64)) -> Result<()> {
        let (tasks, decisions) = bill;
        let select = "SELECT announce_as, has_effects FROM tasks WHERE id = $1";
        let (announcement, has_effects): (Option<String>, i64) = sql!(select, id).one(&mut tx).await?;
        if has_effects == 1 {
            self.close_effects(&mut tx, id).await?;
        }
        let counted = i64::from(tasks > 0 || self.has_sent_text(&mut tx, id).await?);
        let charge = "UPDATE ledger SET tasks = $4, billed_tasks = $2, billed_decisions = $3, reserved_millibits = 0
                      WHERE task_id = $1";
        sql!(charge, id, tasks, decisions, counted).execute(&mut tx).await?;
        if let Some(announcement) = announcement {
            let announcement = Announcement::try_from(announcement)?;
            let data = json!({"id": announcement.id_of(id), "object": announcement, "status": status});
            self.announce(&mut tx, tenant_id, &format!("{}.{}", announcement.as_str(), status.as_str()), data).await?;
        }
        self.append_event(&mut tx, id, status.as_str(), None).await?;
        let detail = json!({"task_id": id, "status": status, "billed_tasks": tasks, "billed_decisions": decisions});
        self.audit(&mut tx, tenant_id, "task.ended", detail).await?;
        tx.commit().await
    }
}
