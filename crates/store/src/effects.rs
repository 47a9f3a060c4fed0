//! Irreversible calls. Each change of one's status is a record in its vendor's audit chain, linked by its id.
//!
//! A transaction that touches both locks the task before the effect.

use serde_json::{Value, json};

use crate::db::{Target, Tx, sql};
use crate::error::Result;
use crate::page::paged;
use crate::text_enum::text_enum;
use crate::{Ciphertext, Content, Lease, Page, Status, Store, Task, new_id};

text_enum!(EffectStatus {
    Pending = "pending",
    Approved = "approved",
    Denied = "denied",
    Executing = "executing",
    Executed = "executed",
    Failed = "failed",
    Unknown = "unknown",
    Lapsed = "lapsed",
});

#[derive(serde::Deserialize)]
pub struct Effect {
    pub id: String,
    pub task_id: String,
    pub skill_id: String,
    pub vendor_id: String,
    pub tenant_id: String,
    pub version: i64,
    pub action: String,
    pub capability: String,
    pub target: String,
    pub level: String,
    pub status: EffectStatus,
    pub decided_by: Option<String>,
    pub detail: Option<String>,
    /// 1 or 0.
    pub was_asked: i64,
    pub created_at: i64,
    pub deadline: i64,
    request: Ciphertext,
    reply: Option<Ciphertext>,
}

pub struct NewEffect<'a> {
    pub action: &'a str,
    pub capability: &'a str,
    pub target: &'a str,
    pub level: &'a str,
    /// The method and address without secrets, for approvers to read.
    pub call: &'a str,
    pub arguments: &'a Value,
    pub timeout_seconds: i64,
}

impl Effect {
    /// Its call, and its arguments.
    pub fn request(&self, store: &Store) -> Result<(String, Value)> {
        store.keyring.decrypt_json(&format!("{}/request", self.id), &self.request)
    }

    pub fn reply(&self, store: &Store) -> Result<Option<Value>> {
        let open = |reply| store.keyring.decrypt_json(&format!("{}/reply", self.id), reply);
        self.reply.as_ref().map(open).transpose()
    }
}

impl Store {
    async fn record_effect(&self, tx: &mut Tx, effect: &Effect, event: &str, digest: Option<&str>) -> Result<()> {
        let Effect { id, task_id, skill_id, tenant_id, action, capability, target, level, decided_by, .. } = effect;
        let detail = json!({
            "effect_id": id, "task_id": task_id, "skill_id": skill_id, "tenant_id": tenant_id, "action": action,
            "capability": capability, "target": target, "level": level, "by": decided_by, "digest": digest,
        });
        self.audit(tx, &effect.vendor_id, &format!("effect.{event}"), detail).await
    }

    /// So that its end closes them. False if the lease is lost.
    pub(crate) async fn mark_for_effects(&self, tx: &mut Tx, lease: &Lease) -> Result<bool> {
        let mark = "UPDATE tasks SET has_effects = 1 WHERE id = $1 AND attempt = $2 AND status = 'running'";
        Ok(sql!(mark, &lease.id, lease.attempt).execute(tx).await? == 1)
    }

    /// Keeps what a later attempt needs to retrace this one. False if the lease is lost.
    pub async fn put_recall(&self, lease: &Lease, recall: &Ciphertext) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        if !self.mark_for_effects(&mut tx, lease).await? {
            return Ok(false);
        }
        let put =
            "INSERT INTO task_contents VALUES ($1, $2, $3) ON CONFLICT (task_id, kind) DO UPDATE SET content = $3";
        sql!(put, &lease.id, Content::Recall.as_str(), recall).execute(&mut tx).await?;
        tx.commit().await.map(|()| true)
    }

    /// `None` if the lease is lost.
    pub async fn request_effect(&self, lease: &Lease, new: NewEffect<'_>) -> Result<Option<Effect>> {
        let (id, mut tx) = (new_id("effect"), self.db.begin().await?);
        if !self.mark_for_effects(&mut tx, lease).await? {
            return Ok(None);
        }
        let effect: Effect = sql!(
            "INSERT INTO effects (id, task_id, skill_id, vendor_id, tenant_id, version, action, capability, target, level,
                                  status, request, created_at, deadline)
             VALUES ($1, $2, $3, (SELECT vendor_id FROM skills WHERE id = $3), $4, $5, $6, $7, $8, $9, 'pending', $10, $11, $12)
             RETURNING *",
            &id,
            &lease.id,
            &lease.skill_id,
            &lease.tenant_id,
            lease.version,
            new.action,
            new.capability,
            new.target,
            new.level,
            &self.keyring.encrypt_json(&format!("{id}/request"), &(new.call, new.arguments))?,
            self.now(),
            self.now() + new.timeout_seconds
        )
        .one(&mut tx)
        .await?;
        let digest = self.keyring.digest("arguments", new.arguments.to_string().as_bytes())?;
        self.record_effect(&mut tx, &effect, "requested", Some(&digest)).await?;
        tx.commit().await.map(|()| Some(effect))
    }

    /// Wakes its task. `None` if it was decided already, or if it is too late to approve it.
    pub async fn decide_effect(&self, effect: &Effect, is_approved: bool, by: &str) -> Result<Option<Effect>> {
        let (status, mut tx) =
            (if is_approved { EffectStatus::Approved } else { EffectStatus::Denied }, self.db.begin().await?);
        let lock = sql!("UPDATE tasks SET pauses = pauses WHERE id = $1 RETURNING status", &effect.task_id);
        let task_status: Option<(String,)> = lock.optional(&mut tx).await?;
        let decide = "UPDATE effects SET status = $2, decided_by = $3
                      WHERE id = $1 AND status = 'pending' AND ($2 = 'denied' OR deadline >= $4) RETURNING *";
        let Some(decided) = sql!(decide, &effect.id, status.as_str(), by, self.now()).optional(&mut tx).await? else {
            return Ok(None);
        };
        if task_status.is_some_and(|(it,)| it == Status::AwaitingApproval.as_str()) {
            sql!("UPDATE tasks SET status = 'queued', lease_until = 0 WHERE id = $1", &effect.task_id)
                .execute(&mut tx)
                .await?;
            self.append_event(&mut tx, &effect.task_id, Status::Queued.as_str(), None).await?;
        }
        self.record_effect(&mut tx, &decided, status.as_str(), None).await?;
        tx.commit().await.map(|()| Some(decided))
    }

    /// Frees the worker until the effect is decided, or its time is up. False, with nothing changed, if it is decided.
    pub async fn await_approval(&self, lease: &Lease, effect: &Effect) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        if !self.pause_task(&mut tx, lease, Status::AwaitingApproval, effect.deadline).await? {
            return Ok(true);
        }
        if sql!("UPDATE effects SET was_asked = 1 WHERE id = $1 AND status = 'pending'", &effect.id)
            .execute(&mut tx)
            .await?
            == 0
        {
            return Ok(false);
        }
        tx.commit().await.map(|()| true)
    }

    /// It is stored before the call is made, so no later attempt makes it again. False if the lease is lost.
    pub async fn begin_effect(&self, lease: &Lease, effect: &Effect) -> Result<bool> {
        let (begin, mut tx) =
            ("UPDATE effects SET status = 'executing' WHERE id = $1 AND status = 'approved'", self.db.begin().await?);
        let has_begun =
            self.extend_lease(&mut tx, lease).await? && sql!(begin, &effect.id).execute(&mut tx).await? == 1;
        tx.commit().await.map(|()| has_begun)
    }

    /// `digest` stands for what was sent. An outcome that comes late replaces an unknown one.
    pub async fn end_effect(
        &self,
        effect: &Effect,
        status: EffectStatus,
        digest: Option<&str>,
        reply: &Value,
    ) -> Result<()> {
        let answer = reply["status"].as_u64().map(|code| format!("It answered with status {code}."));
        let detail = answer.or(reply["message"].as_str().map(str::to_owned));
        let (reply, mut tx) =
            (self.keyring.encrypt_json(&format!("{}/reply", effect.id), reply)?, self.db.begin().await?);
        let end = "UPDATE effects SET status = $2, reply = $3, detail = $4 WHERE id = $1
                   AND status IN ('executing', 'unknown') AND status <> $2";
        if sql!(end, &effect.id, status.as_str(), &reply, detail.as_deref()).execute(&mut tx).await? == 1 {
            self.record_effect(&mut tx, effect, status.as_str(), digest).await?;
        }
        tx.commit().await
    }

    /// For a change of state, which is made in the same transaction. False unless it was approved.
    pub(crate) async fn execute_effect(&self, tx: &mut Tx, id: &str, digest: &str) -> Result<bool> {
        let execute =
            sql!("UPDATE effects SET status = 'executed' WHERE id = $1 AND status = 'approved' RETURNING *", id);
        let Some(effect) = execute.optional(&mut *tx).await? else { return Ok(false) };
        self.record_effect(tx, &effect, EffectStatus::Executed.as_str(), Some(digest)).await.map(|()| true)
    }

    /// As its task ends. What was not begun never will be, and what was begun may or may not have happened.
    pub(crate) async fn close_effects(&self, tx: &mut Tx, task_id: &str) -> Result<()> {
        self.free_state(tx, task_id).await?;
        let close = "UPDATE effects SET status = CASE WHEN status = 'executing' THEN 'unknown' ELSE 'lapsed' END
                     WHERE task_id = $1 AND status IN ('pending', 'approved', 'executing') RETURNING *";
        for effect in sql!(close, task_id).all::<Effect>(&mut *tx).await? {
            self.record_effect(tx, &effect, effect.status.as_str(), None).await?;
        }
        let statuses = json!(self.statuses_now(&mut *tx, task_id).await?).to_string();
        sql!("UPDATE tasks SET effect_statuses = $2 WHERE id = $1", task_id, &statuses).execute(tx).await?;
        let forget = "UPDATE effects SET reply = NULL, expires_at = CASE
                      WHEN skill_id IN (SELECT id FROM skills WHERE deleted_at IS NOT NULL) THEN 0 ELSE $2 END WHERE task_id = $1";
        sql!(forget, task_id, self.case_expiry()).execute(tx).await?;
        let forget =
            sql!("DELETE FROM task_contents WHERE task_id = $1 AND kind = $2", task_id, Content::Recall.as_str());
        forget.execute(tx).await.map(drop)
    }

    async fn statuses_now(&self, from: impl Into<Target<'_>>, task_id: &str) -> Result<Vec<EffectStatus>> {
        let statuses = sql!("SELECT DISTINCT status FROM effects WHERE task_id = $1", task_id).all(from).await?;
        Ok(statuses.into_iter().map(|(status,)| status).collect())
    }

    /// Each that any of the task's effects has, or had when it ended.
    pub async fn effect_statuses(&self, task: &Task) -> Result<Vec<EffectStatus>> {
        match &task.effect_statuses {
            Some(statuses) => Ok(serde_json::from_str(statuses)?),
            None if task.has_effects == 1 => self.statuses_now(&self.db, &task.id).await,
            None => Ok(Vec::new()),
        }
    }

    pub async fn effect(&self, id: &str) -> Result<Option<Effect>> {
        sql!("SELECT * FROM effects WHERE id = $1", id).optional(&self.db).await
    }

    /// Oldest first.
    pub async fn task_effects(&self, task_id: &str) -> Result<Vec<Effect>> {
        sql!("SELECT * FROM effects WHERE task_id = $1 ORDER BY id", task_id).all(&self.db).await
    }

    pub async fn skill_effects(&self, skill_id: &str, page: &Page) -> Result<Vec<Effect>> {
        paged!(page, "SELECT * FROM effects WHERE skill_id = $3", "id", skill_id).all(&self.db).await
    }

    /// Those that approvers were asked about: of these skills, and with `all_but`, of every skill of any other vendor.
    pub async fn approvals(
        &self,
        status: Option<EffectStatus>,
        skill_ids: &[&str],
        all_but: Option<&str>,
        page: &Page,
    ) -> Result<Vec<Effect>> {
        let skill_ids = skill_ids.join(" ");
        let select = paged!(
            page,
            "SELECT * FROM effects WHERE was_asked = 1 AND status = COALESCE($3, status)
             AND ($4 LIKE '%' || skill_id || '%' OR vendor_id <> $5)",
            "id",
            status.map(EffectStatus::as_str),
            &skill_ids,
            all_but
        );
        select.all(&self.db).await
    }
}
