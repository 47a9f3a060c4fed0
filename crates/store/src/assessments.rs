//! Assessments of hosted skills: a leased queue, each one's finished steps, and its report.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::page::paged;
use crate::{Ciphertext, LEASE_SECONDS, Page, Skill, Status, Store, new_id};

/// For one vendor, queued or running.
pub const MAX_OPEN_ASSESSMENTS: i64 = 3;

#[derive(serde::Deserialize)]
pub struct StoredAssessment {
    pub id: String,
    pub skill_id: String,
    pub vendor_id: String,
    pub version: i64,
    pub status: Status,
    /// JSON.
    pub error: Option<String>,
    pub created_at: i64,
    pub finished_at: Option<i64>,
    attempt: i64,
    request: Ciphertext,
    progress: Option<Ciphertext>,
    report: Option<Ciphertext>,
}

impl StoredAssessment {
    fn open<T: DeserializeOwned>(&self, store: &Store, part: &str, content: &Ciphertext) -> Result<T> {
        store.keyring.decrypt_json(&format!("{}/{part}", self.id), content)
    }

    pub fn request<T: DeserializeOwned>(&self, store: &Store) -> Result<T> {
        self.open(store, "request", &self.request)
    }

    pub fn progress<T: DeserializeOwned>(&self, store: &Store) -> Result<Option<T>> {
        self.progress.as_ref().map(|content| self.open(store, "progress", content)).transpose()
    }

    pub fn report<T: DeserializeOwned>(&self, store: &Store) -> Result<Option<T>> {
        self.report.as_ref().map(|content| self.open(store, "report", content)).transpose()
    }
}

impl Store {
    /// The audit record locks the vendor's row, so two requests at once cannot both take the last place.
    async fn has_room_to_assess(&self, tx: &mut Tx, vendor_id: &str, action: &str, id: &str) -> Result<bool> {
        self.audit(tx, vendor_id, action, json!({"assessment_id": id})).await?;
        let open = sql!("SELECT COUNT(*) FROM assessments WHERE lease_until IS NOT NULL AND vendor_id = $1", vendor_id);
        Ok(open.one::<(i64,)>(tx).await?.0 < MAX_OPEN_ASSESSMENTS)
    }

    /// `None` if the vendor has too many open.
    pub async fn add_assessment(
        &self,
        skill: &Skill,
        version: i64,
        request: &impl Serialize,
    ) -> Result<Option<StoredAssessment>> {
        let (id, mut tx) = (new_id("assessment"), self.db.begin().await?);
        if !self.has_room_to_assess(&mut tx, &skill.vendor_id, "assessment.started", &id).await? {
            return Ok(None);
        }
        let request = self.keyring.encrypt_json(&format!("{id}/request"), request)?;
        let insert = "INSERT INTO assessments (id, skill_id, vendor_id, version, status, request, attempt, lease_until, created_at)
                      VALUES ($1, $2, $3, $4, 'queued', $5, 0, 0, $6) RETURNING *";
        let added = sql!(insert, &id, &skill.id, &skill.vendor_id, version, &request, self.now()).one(&mut tx).await?;
        tx.commit().await.map(|()| Some(added))
    }

    /// Queues one that has ended, with its finished steps. False if the vendor has too many open.
    pub async fn resume_assessment(&self, ended: &StoredAssessment, request: &impl Serialize) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        if !self.has_room_to_assess(&mut tx, &ended.vendor_id, "assessment.resumed", &ended.id).await? {
            return Ok(false);
        }
        let request = self.keyring.encrypt_json(&format!("{}/request", ended.id), request)?;
        let resume =
            "UPDATE assessments SET status = 'queued', request = $2, error = NULL, finished_at = NULL, lease_until = 0
                      WHERE id = $1 AND lease_until IS NULL";
        sql!(resume, &ended.id, &request).execute(&mut tx).await?;
        tx.commit().await.map(|()| true)
    }

    pub async fn assessment(&self, id: &str) -> Result<Option<StoredAssessment>> {
        sql!("SELECT * FROM assessments WHERE id = $1", id).optional(&self.db).await
    }

    pub async fn assessments(&self, skill_id: &str, page: &Page) -> Result<Vec<StoredAssessment>> {
        paged!(page, "SELECT * FROM assessments WHERE skill_id = $3", "id", skill_id).all(&self.db).await
    }

    /// One that is running stops when it next renews its lease.
    pub async fn delete_assessment(&self, assessment: &StoredAssessment) -> Result<()> {
        let mut tx = self.db.begin().await?;
        sql!("DELETE FROM assessments WHERE id = $1", &assessment.id).execute(&mut tx).await?;
        self.audit(&mut tx, &assessment.vendor_id, "assessment.deleted", json!({"assessment_id": assessment.id}))
            .await?;
        tx.commit().await
    }

    /// Takes one that is queued or whose worker is gone, unless its vendor has another running.
    pub async fn claim_assessment(&self) -> Result<Option<StoredAssessment>> {
        let next = "SELECT id FROM assessments WHERE lease_until < $1
                    AND vendor_id NOT IN (SELECT vendor_id FROM assessments WHERE lease_until >= $1) ORDER BY id LIMIT 1";
        let Some((id,)) = sql!(next, self.now()).optional::<(String,)>(&self.db).await? else { return Ok(None) };
        let claim = "UPDATE assessments SET status = 'running', attempt = attempt + 1, lease_until = $3
                     WHERE id = $1 AND lease_until < $2 RETURNING *";
        let mut tx = self.db.begin().await?;
        let claimed = sql!(claim, &id, self.now(), self.now() + LEASE_SECONDS).optional(&mut tx).await?;
        tx.commit().await.map(|()| claimed)
    }

    /// False if it was deleted, or claimed by another worker.
    pub async fn renew_assessment(&self, claimed: &StoredAssessment, progress: &impl Serialize) -> Result<bool> {
        let progress = self.keyring.encrypt_json(&format!("{}/progress", claimed.id), progress)?;
        let renew = "UPDATE assessments SET lease_until = $3, progress = $4 WHERE id = $1 AND attempt = $2
                     AND status = 'running'";
        let mut tx = self.db.begin().await?;
        let renewed =
            sql!(renew, &claimed.id, claimed.attempt, self.now() + LEASE_SECONDS, &progress).execute(&mut tx).await?;
        tx.commit().await.map(|()| renewed == 1)
    }

    pub async fn requeue_assessment(&self, claimed: &StoredAssessment) -> Result<()> {
        let requeue = "UPDATE assessments SET status = 'queued', lease_until = 0 WHERE id = $1 AND attempt = $2";
        let mut tx = self.db.begin().await?;
        sql!(requeue, &claimed.id, claimed.attempt).execute(&mut tx).await?;
        tx.commit().await
    }

    /// `outcome` is the report, or an error as JSON. The steps stay unless it `is_complete`.
    pub async fn finish_assessment(
        &self,
        claimed: &StoredAssessment,
        outcome: std::result::Result<&impl Serialize, &str>,
        is_complete: bool,
    ) -> Result<()> {
        let report =
            outcome.ok().map(|it| self.keyring.encrypt_json(&format!("{}/report", claimed.id), it)).transpose()?;
        let status = if outcome.is_ok() { Status::Completed } else { Status::Failed };
        let finish = "UPDATE assessments SET status = $3, report = COALESCE($4, report), error = $5, finished_at = $6,
                      lease_until = NULL, progress = NULL WHERE id = $1 AND attempt = $2";
        let finish =
            sql!(finish, &claimed.id, claimed.attempt, status.as_str(), report.as_ref(), outcome.err(), self.now());
        let mut tx = self.db.begin().await?;
        if finish.execute(&mut tx).await? == 1 && is_complete {
            sql!("DELETE FROM assessment_steps WHERE assessment_id = $1", &claimed.id).execute(&mut tx).await?;
        }
        tx.commit().await
    }

    pub async fn add_assessment_step(
        &self,
        claimed: &StoredAssessment,
        step: &str,
        content: &impl Serialize,
    ) -> Result<()> {
        let content = self.keyring.encrypt_json(&format!("{}/step", claimed.id), content)?;
        let insert = "INSERT INTO assessment_steps SELECT id, $3, $4 FROM assessments WHERE id = $1 AND attempt = $2
                      ON CONFLICT (assessment_id, step) DO UPDATE SET content = $4";
        let mut tx = self.db.begin().await?;
        sql!(insert, &claimed.id, claimed.attempt, step, &content).execute(&mut tx).await?;
        tx.commit().await
    }

    pub async fn assessment_steps<T: DeserializeOwned>(&self, assessment: &StoredAssessment) -> Result<Vec<T>> {
        let steps = sql!("SELECT content FROM assessment_steps WHERE assessment_id = $1", &assessment.id);
        steps
            .all::<(Ciphertext,)>(&self.db)
            .await?
            .iter()
            .map(|(content,)| assessment.open(self, "step", content))
            .collect()
    }
}
