//! The cases in the probe auditor's window, so that it survives a restart and is the same in every process.

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::{Ciphertext, Lease, Store, new_id};

/// Cases that were audited against a grant's window as it stood at `after`.
pub struct AuditedBatch {
    pub after: i64,
    pub weight: i64,
    /// How many cases the window holds.
    pub window: i64,
    /// False if it has only a task's wording, which is not compared with other customers'.
    pub has_cases: bool,
    pub content: Ciphertext,
}

#[derive(serde::Deserialize)]
pub struct StoredBatch {
    pub tenant_id: String,
    pub task_id: String,
    pub position: i64,
    pub content: Ciphertext,
}

impl Store {
    /// False if the window has moved since the audit. The grant must be locked.
    pub(crate) async fn append_batch(&self, tx: &mut Tx, lease: &Lease, batch: &AuditedBatch) -> Result<bool> {
        let (Lease { id, skill_id, tenant_id, .. }, position) = (lease, batch.after + batch.weight);
        let append = "INSERT INTO case_batches SELECT $1, $2, $3, $4, $5, $6, $10, $7, $9
                      WHERE NOT EXISTS (SELECT 1 FROM case_batches WHERE skill_id = $1 AND tenant_id = $2 AND position > $8)";
        let (batch_id, expiry) = (new_id("batch"), self.case_expiry());
        let append = sql!(
            append,
            skill_id,
            tenant_id,
            position,
            &batch_id,
            id,
            batch.weight,
            &batch.content,
            batch.after,
            expiry,
            batch.has_cases.then_some(0)
        );
        if append.execute(tx).await? == 0 {
            return Ok(false);
        }
        let prune =
            "DELETE FROM case_batches WHERE skill_id = $1 AND tenant_id = $2 AND position > $3 AND position <= $4
                     AND COALESCE(pooled, 1) = 1";
        sql!(prune, skill_id, tenant_id, batch.after - batch.window, position - batch.window).execute(tx).await?;
        if batch.has_cases {
            self.ask_for_review(tx, skill_id, tenant_id).await?;
        }
        Ok(true)
    }

    /// A grant's batches past a position and within the window, oldest first.
    pub async fn batches_after(
        &self,
        skill_id: &str,
        tenant_id: &str,
        after: i64,
        window: i64,
    ) -> Result<Vec<StoredBatch>> {
        let select = "SELECT * FROM case_batches WHERE skill_id = $1 AND tenant_id = $2 AND position > $3
                      AND position > (SELECT MAX(position) FROM case_batches WHERE skill_id = $1 AND tenant_id = $2) - $4
                      ORDER BY position";
        sql!(select, skill_id, tenant_id, after, window)
            .all(if after > 0 { self.db.quick() } else { (&self.db).into() })
            .await
    }

    /// The batches that hold all customers' latest pooled cases, oldest first.
    pub async fn pooled_batches(&self, skill_id: &str, window: i64) -> Result<Vec<StoredBatch>> {
        let select = "SELECT b.* FROM case_batches b JOIN (
                          SELECT id, SUM(weight) OVER (ORDER BY id DESC) - weight AS later FROM (
                              SELECT id, weight FROM case_batches WHERE skill_id = $1 AND pooled = 1 ORDER BY id DESC LIMIT $2
                          ) latest
                      ) w ON w.id = b.id WHERE b.skill_id = $1 AND b.pooled = 1 AND w.later < $2 ORDER BY b.id";
        sql!(select, skill_id, window).all(&self.db).await
    }

    /// The oldest batches that are yet to be pooled, up to about a window of cases.
    pub async fn unpooled_batches(&self, skill_id: &str, window: i64) -> Result<Vec<StoredBatch>> {
        let select = "SELECT b.* FROM case_batches b JOIN (
                          SELECT id, SUM(weight) OVER (ORDER BY id) - weight AS earlier FROM (
                              SELECT id, weight FROM case_batches WHERE skill_id = $1 AND pooled = 0 ORDER BY id LIMIT $2
                          ) oldest
                      ) w ON w.id = b.id WHERE b.skill_id = $1 AND b.pooled = 0 AND w.earlier < $2 ORDER BY b.id";
        sql!(select, skill_id, window).all(&self.db).await
    }

    /// `latest` has each customer's position. Those that have left their grant's window meanwhile go.
    pub async fn mark_pooled(&self, skill_id: &str, latest: &[(String, i64)], window: i64) -> Result<()> {
        let mark = "UPDATE case_batches SET pooled = 1 WHERE skill_id = $1 AND pooled = 0 AND tenant_id = $2
                    AND position <= $3";
        let prune = "DELETE FROM case_batches WHERE skill_id = $1 AND tenant_id = $2 AND position <= $3";
        let mut tx = self.db.begin().await?;
        for (tenant_id, position) in latest {
            sql!(prune, skill_id, tenant_id, *position - window).execute(&mut tx).await?;
            sql!(mark, skill_id, tenant_id, *position).execute(&mut tx).await?;
        }
        tx.commit().await
    }
}
