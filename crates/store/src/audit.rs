//! An append-only chain of records for each tenant. Each record's hash is keyed, and covers the one before it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Ciphertext;
use crate::db::{Tx, sql};
use crate::error::Result;
use crate::store::Store;

const VERIFY_BATCH: i64 = 5_000;

#[derive(serde::Deserialize)]
pub struct AuditRecord {
    pub number: i64,
    pub created_at: i64,
    pub action: String,
    /// JSON.
    pub detail: String,
    hash: String,
    subject: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ChainReport {
    pub tenant_name: String,
    pub records: i64,
    /// The first record that is missing or altered.
    pub broken_at: Option<i64>,
}

/// Where a chain had got to.
#[derive(Serialize, Deserialize)]
pub struct ChainHead {
    pub tenant_id: String,
    pub records: i64,
    /// Of its last record.
    pub hash: String,
}

impl Store {
    pub async fn chain_heads(&self) -> Result<Vec<ChainHead>> {
        let select = "SELECT t.id AS tenant_id, r.number AS records, r.hash FROM tenants t
                      JOIN audit_records r ON r.tenant_id = t.id AND r.number = t.audit_length ORDER BY t.id";
        sql!(select).all(&self.db).await
    }

    /// Whether the chain still has that record, and counts it.
    pub async fn has_reached(&self, head: &ChainHead) -> Result<bool> {
        let select = "SELECT r.hash FROM audit_records r JOIN tenants t ON t.id = r.tenant_id
                      WHERE r.tenant_id = $1 AND r.number = $2 AND t.audit_length >= $2";
        Ok(sql!(select, &head.tenant_id, head.records).optional(&self.db).await? == Some((head.hash.clone(),)))
    }

    /// Appends in the transaction that makes the change. `detail` is stored in the clear: ids, counts and digests only.
    pub(crate) async fn audit(&self, tx: &mut Tx, tenant_id: &str, action: &str, detail: Value) -> Result<()> {
        self.audit_about(tx, tenant_id, action, detail, None).await
    }

    /// The latest record of a subject can be looked up.
    pub(crate) async fn audit_about(
        &self,
        tx: &mut Tx,
        tenant_id: &str,
        action: &str,
        detail: Value,
        subject: Option<&str>,
    ) -> Result<()> {
        let (number, previous): (i64, String) = sql!(
            "UPDATE tenants SET audit_length = audit_length + 1 WHERE id = $1 RETURNING audit_length, audit_head",
            tenant_id
        )
        .one(&mut *tx)
        .await?;
        let (action, detail) = (action.to_owned(), detail.to_string());
        let record = AuditRecord {
            number,
            created_at: self.now(),
            action,
            detail,
            hash: String::new(),
            subject: subject.map(str::to_owned),
        };
        let head = self.link(tenant_id, &previous, &record)?;
        sql!(
            "INSERT INTO audit_records VALUES ($1, $2, $3, $4, $5, $6, $7)",
            tenant_id,
            number,
            record.created_at,
            &record.action,
            &record.detail,
            &self.record_hash(&head)?,
            subject
        )
        .execute(tx)
        .await?;
        sql!("UPDATE tenants SET audit_head = $2 WHERE id = $1", tenant_id, &head).execute(tx).await?;
        Ok(())
    }

    /// The chain's head after `record`.
    fn link(&self, tenant_id: &str, previous: &str, record: &AuditRecord) -> Result<String> {
        let fields = json!([
            tenant_id,
            previous,
            record.number,
            record.created_at,
            record.action,
            record.detail,
            record.subject
        ]);
        self.keyring.digest("audit chain", fields.to_string().as_bytes())
    }

    /// Records hold a digest of their head, so the head cannot be wound back to one of them without the key.
    fn record_hash(&self, head: &str) -> Result<String> {
        self.keyring.digest("audit record", head.as_bytes())
    }

    /// Verifies one tenant's chain, and keeps the report with its time.
    pub async fn renew_verification(&self, tenant_id: &str) -> Result<()> {
        let report = self.verify_audit_chains(Some(tenant_id)).await?.pop().map(|report| (report, self.now()));
        let (content, mut tx) =
            (self.keyring.encrypt_json(&format!("{tenant_id}/verified"), &report)?, self.db.begin().await?);
        sql!("UPDATE tenants SET audit_verified = $2 WHERE id = $1", tenant_id, &content).execute(&mut tx).await?;
        tx.commit().await
    }

    pub async fn latest_verification(&self, tenant_id: &str) -> Result<Option<(ChainReport, i64)>> {
        let (content,): (Option<Ciphertext>,) =
            sql!("SELECT audit_verified FROM tenants WHERE id = $1", tenant_id).one(&self.db).await?;
        content.map_or(Ok(None), |content| self.keyring.decrypt_json(&format!("{tenant_id}/verified"), &content))
    }

    /// Newest first.
    pub async fn audit_records(&self, tenant_id: &str, below: i64, limit: i64) -> Result<Vec<AuditRecord>> {
        let select = "SELECT * FROM audit_records WHERE tenant_id = $1 AND number < $2 ORDER BY number DESC LIMIT $3";
        sql!(select, tenant_id, below, limit).all(&self.db).await
    }

    /// One tenant's, or all.
    pub async fn verify_audit_chains(&self, tenant_id: Option<&str>) -> Result<Vec<ChainReport>> {
        let select = "SELECT id, name, audit_length, audit_head FROM tenants WHERE id = COALESCE($1, id) ORDER BY id";
        let chains: Vec<(String, String, i64, String)> = sql!(select, tenant_id).all(&self.db).await?;
        let mut reports = Vec::new();
        for (tenant_id, tenant_name, records, head) in chains {
            let broken_at = self.first_break(&tenant_id, records, &head).await?;
            reports.push(ChainReport { tenant_name, records, broken_at });
        }
        Ok(reports)
    }

    /// Stops at `length`, since a running gateway appends meanwhile.
    async fn first_break(&self, tenant_id: &str, length: i64, expected_head: &str) -> Result<Option<i64>> {
        let (mut verified, mut head) = (0, String::new());
        loop {
            let batch: Vec<AuditRecord> = sql!(
                "SELECT * FROM audit_records WHERE tenant_id = $1 AND number > $2 AND number <= $3
                 ORDER BY number LIMIT $4",
                tenant_id,
                verified,
                length,
                VERIFY_BATCH
            )
            .all(&self.db)
            .await?;
            if batch.is_empty() {
                // Every chain starts with its tenant's creation.
                let is_whole = verified > 0 && verified == length && head == expected_head;
                return Ok((!is_whole).then_some(verified + 1));
            }
            for record in batch {
                head = self.link(tenant_id, &head, &record)?;
                if record.hash != self.record_hash(&head)? {
                    return Ok(Some(verified + 1));
                }
                verified += 1;
            }
        }
    }
}
