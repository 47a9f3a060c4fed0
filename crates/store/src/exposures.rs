//! The exposure meter's readings, and the reference results that it scores against.

use crate::db::sql;
use crate::error::Result;
use crate::page::paged;
use crate::{Ciphertext, Page, Store, new_id};

const HOUR_SECONDS: i64 = 60 * 60;

#[derive(serde::Deserialize)]
pub struct Reading {
    /// `None` for all customers pooled.
    pub tenant_id: Option<String>,
    pub operation: String,
    pub version: i64,
    pub decisions: i64,
    /// Of kappa. `None` if the operation cannot be scored.
    pub thousandths: Option<i64>,
}

#[derive(serde::Deserialize)]
pub struct StoredReading {
    pub id: String,
    #[serde(flatten)]
    pub reading: Reading,
    pub measured_at: i64,
}

impl Reading {
    pub fn kappa(&self) -> Option<f64> {
        self.thousandths.map(|thousandths| thousandths as f64 / 1e3)
    }

    pub fn summary(&self) -> String {
        let who = if self.tenant_id.is_some() { "This customer" } else { "All customers together" };
        match self.thousandths {
            Some(it) => {
                format!("{who} could already reproduce {}% of {}, beyond chance.", (it + 5) / 10, self.operation)
            }
            None => format!(
                "{} cannot be scored. It needs reference cases that run, and a field of their results that varies and \
                 is not free text.",
                self.operation
            ),
        }
    }
}

impl Store {
    pub async fn add_reading(&self, skill_id: &str, reading: &Reading) -> Result<()> {
        let Reading { tenant_id, operation, version, decisions, thousandths } = reading;
        let (tenant_id, now) = (tenant_id.as_deref().unwrap_or_default(), self.now());
        let mut tx = self.db.begin().await?;
        // Or two processes could each leave a latest reading.
        sql!("UPDATE skills SET name = name WHERE id = $1", skill_id).execute(&mut tx).await?;
        let replace =
            "DELETE FROM exposures WHERE skill_id = $1 AND is_latest = 1 AND tenant_id = $2 AND operation = $3
                       AND measured_at >= $4";
        sql!(replace, skill_id, tenant_id, operation, now - now % HOUR_SECONDS).execute(&mut tx).await?;
        let keep = "UPDATE exposures SET is_latest = 0 WHERE skill_id = $1 AND is_latest = 1 AND tenant_id = $2
                    AND operation = $3";
        sql!(keep, skill_id, tenant_id, operation).execute(&mut tx).await?;
        let (add, id) = ("INSERT INTO exposures VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 1)", new_id("exposure"));
        sql!(add, &id, skill_id, tenant_id, operation, *version, *decisions, *thousandths, now)
            .execute(&mut tx)
            .await?;
        tx.commit().await
    }

    pub async fn readings(&self, skill_id: &str, with_history: bool, page: &Page) -> Result<Vec<StoredReading>> {
        let select = paged!(
            page,
            "SELECT id, NULLIF(tenant_id, '') AS tenant_id, operation, version, decisions, thousandths, measured_at
             FROM exposures WHERE skill_id = $3 AND is_latest >= $4",
            "id",
            skill_id,
            i64::from(!with_history)
        );
        select.all(&self.db).await
    }

    /// When one customer's latest readings were made, with each one's operation and thousandths of kappa. Newest first.
    pub async fn exposure_history(
        &self,
        skill_id: &str,
        tenant_id: &str,
        limit: i64,
    ) -> Result<Vec<(i64, String, i64)>> {
        let select = "SELECT measured_at, operation, thousandths FROM exposures
                      WHERE skill_id = $1 AND is_latest IN (0, 1) AND tenant_id = $2 AND thousandths IS NOT NULL
                      ORDER BY measured_at DESC LIMIT $3";
        sql!(select, skill_id, tenant_id, limit).all(&self.db).await
    }

    /// `None` if the skill has yet to be run on its reference cases, and `Some(None)` if it failed on them.
    pub async fn reference(&self, skill_id: &str, version: i64, operation: &str) -> Result<Option<Option<Ciphertext>>> {
        let select = "SELECT content FROM reference_results WHERE skill_id = $1 AND version = $2 AND operation = $3";
        let row: Option<(Option<Ciphertext>,)> = sql!(select, skill_id, version, operation).optional(&self.db).await?;
        Ok(row.map(|(content,)| content))
    }

    pub async fn put_reference(
        &self,
        skill_id: &str,
        version: i64,
        operation: &str,
        content: Option<&Ciphertext>,
    ) -> Result<()> {
        let put = "INSERT INTO reference_results VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let mut tx = self.db.begin().await?;
        sql!(put, skill_id, version, operation, content).execute(&mut tx).await?;
        tx.commit().await
    }
}
