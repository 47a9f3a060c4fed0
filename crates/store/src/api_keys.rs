//! API keys and the operator's key. Only digests are stored.

use serde_json::json;

use crate::db::sql;
use crate::error::Result;
use crate::page::paged;
use crate::{Page, Store, new_id};

/// A key as its holder knows it. It has no `Debug`, so it cannot be logged by accident.
pub struct PlainKey(String);

impl PlainKey {
    pub fn generate() -> Self {
        Self(format!("sk_{}", hex::encode(rand::random::<[u8; 32]>())))
    }

    pub fn new(key: &str) -> Self {
        Self(key.to_owned())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, serde::Deserialize)]
pub struct ApiKey {
    pub id: String,
    pub tenant_id: String,
    pub created_at: i64,
    pub expires_at: Option<i64>,
}

impl Store {
    /// Comparing two digests tells nothing of a key, however long the comparison takes.
    pub fn key_digest(&self, key: &PlainKey) -> Result<String> {
        self.keyring.digest("api key", key.0.as_bytes())
    }

    /// The digest of the generated operator key, and the key itself if this call made it.
    pub async fn ensure_operator_key(&self) -> Result<(String, Option<PlainKey>)> {
        let candidate = PlainKey::generate();
        let mut tx = self.db.begin().await?;
        let insert = "INSERT INTO operator_keys VALUES (1, $1) ON CONFLICT DO NOTHING";
        let is_new = sql!(insert, &self.key_digest(&candidate)?).execute(&mut tx).await? == 1;
        let (digest,) = sql!("SELECT hash FROM operator_keys").one(&mut tx).await?;
        tx.commit().await?;
        Ok((digest, is_new.then_some(candidate)))
    }

    /// `by` names who asked, for the audit chain.
    pub async fn create_key(&self, tenant_id: &str, expires_at: Option<i64>, by: &str) -> Result<(ApiKey, PlainKey)> {
        let plain = PlainKey::generate();
        let mut tx = self.db.begin().await?;
        let key: ApiKey = sql!(
            "INSERT INTO api_keys (id, tenant_id, hash, created_at, expires_at) VALUES ($1, $2, $3, $4, $5) RETURNING *",
            &new_id("key"),
            tenant_id,
            &self.key_digest(&plain)?,
            self.now(),
            expires_at
        )
        .one(&mut tx)
        .await?;
        self.audit(&mut tx, tenant_id, "key.created", json!({"key_id": key.id, "by": by})).await?;
        tx.commit().await?;
        Ok((key, plain))
    }

    /// False if the tenant has no such key.
    pub async fn revoke_key(&self, tenant_id: &str, id: &str, by: &str) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let revoke = "UPDATE api_keys SET revoked_at = $3 WHERE tenant_id = $1 AND id = $2 AND revoked_at IS NULL";
        if sql!(revoke, tenant_id, id, self.now()).execute(&mut tx).await? == 0 {
            return Ok(false);
        }
        self.audit(&mut tx, tenant_id, "key.revoked", json!({"key_id": id, "by": by})).await?;
        tx.commit().await?;
        Ok(true)
    }

    pub async fn keys(&self, tenant_id: &str, page: &Page) -> Result<Vec<ApiKey>> {
        paged!(page, "SELECT * FROM api_keys WHERE tenant_id = $3 AND revoked_at IS NULL", "id", tenant_id)
            .all(&self.db)
            .await
    }

    pub async fn live_key_by_digest(&self, digest: &str) -> Result<Option<ApiKey>> {
        let key = sql!("SELECT * FROM api_keys WHERE hash = $1 AND revoked_at IS NULL", digest)
            .optional(self.db.quick())
            .await?;
        Ok(self.unexpired(key))
    }

    pub async fn live_key(&self, id: &str) -> Result<Option<ApiKey>> {
        let key =
            sql!("SELECT * FROM api_keys WHERE id = $1 AND revoked_at IS NULL", id).optional(self.db.quick()).await?;
        Ok(self.unexpired(key))
    }

    fn unexpired(&self, key: Option<ApiKey>) -> Option<ApiKey> {
        key.filter(|key| key.expires_at.is_none_or(|expiry| expiry > self.now()))
    }
}
