//! The queue of grants whose new cases and decisions await the pooled audit and the exposure meter.

use crate::Store;
use crate::db::{Tx, sql};
use crate::error::Result;

/// After this, a review that never finished is taken up again. Doing one twice is harmless.
const LEASE_SECONDS: i64 = 60;

pub struct Review {
    pub skill_id: String,
    /// Each customer, with the revision of their request.
    pub tenants: Vec<(String, i64)>,
}

impl Store {
    pub(crate) async fn ask_for_review(&self, tx: &mut Tx, skill_id: &str, tenant_id: &str) -> Result<()> {
        let ask = "INSERT INTO review_queue VALUES ($1, $2, 1, $3)
                   ON CONFLICT (skill_id, tenant_id) DO UPDATE SET revision = review_queue.revision + 1";
        sql!(ask, skill_id, tenant_id, self.now()).execute(tx).await.map(drop)
    }

    /// For when the skill, or one customer's policy, has changed.
    pub(crate) async fn ask_to_measure_again(
        &self,
        tx: &mut Tx,
        skill_id: &str,
        tenant_id: Option<&str>,
    ) -> Result<()> {
        let measured =
            "SELECT DISTINCT tenant_id FROM exposures WHERE skill_id = $1 AND is_latest = 1 AND tenant_id <> ''
                        AND (tenant_id = $2 OR $2 IS NULL) ORDER BY tenant_id";
        for (tenant_id,) in sql!(measured, skill_id, tenant_id).all::<(String,)>(&mut *tx).await? {
            self.ask_for_review(tx, skill_id, &tenant_id).await?;
        }
        Ok(())
    }

    /// Takes all the waiting grants of the skill that has waited longest.
    pub async fn claim_review(&self) -> Result<Option<Review>> {
        let next = "SELECT skill_id FROM review_queue WHERE due_at <= $1 ORDER BY due_at LIMIT 1";
        let Some((skill_id,)) = sql!(next, self.now()).optional::<(String,)>(&self.db).await? else { return Ok(None) };
        let claim =
            "UPDATE review_queue SET due_at = $3 WHERE skill_id = $1 AND due_at <= $2 RETURNING tenant_id, revision";
        let mut tx = self.db.begin().await?;
        let tenants = sql!(claim, &skill_id, self.now(), self.now() + LEASE_SECONDS).all(&mut tx).await?;
        tx.commit().await.map(|()| Some(Review { skill_id, tenants }))
    }

    /// A grant that has asked again meanwhile stays in the queue, and so do all if the review is not complete.
    pub async fn end_review(&self, review: &Review, is_complete: bool) -> Result<()> {
        let mut tx = self.db.begin().await?;
        for (tenant_id, revision) in &review.tenants {
            let done = "DELETE FROM review_queue WHERE skill_id = $1 AND tenant_id = $2 AND revision = $3";
            if !is_complete || sql!(done, &review.skill_id, tenant_id, *revision).execute(&mut tx).await? == 0 {
                let again = "UPDATE review_queue SET due_at = $3 WHERE skill_id = $1 AND tenant_id = $2";
                sql!(again, &review.skill_id, tenant_id, self.now()).execute(&mut tx).await?;
            }
        }
        tx.commit().await
    }
}
