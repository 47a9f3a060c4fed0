//! The console's sessions. As with keys, only a digest is stored.

use crate::db::sql;
use crate::error::Result;
use crate::{PlainKey, Store};

pub const SESSION_SECONDS: i64 = 12 * 60 * 60;

impl Store {
    /// Returns the session's secret.
    pub async fn start_session(&self, key_id: &str) -> Result<PlainKey> {
        let (secret, mut tx) = (PlainKey::generate(), self.db.begin().await?);
        sql!("DELETE FROM sessions WHERE expires_at <= $1", self.now()).execute(&mut tx).await?;
        let (digest, expires_at) = (self.key_digest(&secret)?, self.now() + SESSION_SECONDS);
        sql!("INSERT INTO sessions VALUES ($1, $2, $3)", &digest, key_id, expires_at).execute(&mut tx).await?;
        tx.commit().await.map(|()| secret)
    }

    /// The `key_id` that it was started with, unless it has ended.
    pub async fn session(&self, secret: &PlainKey) -> Result<Option<String>> {
        let digest = self.key_digest(secret)?;
        let select = sql!("SELECT key_id FROM sessions WHERE digest = $1 AND expires_at > $2", &digest, self.now());
        Ok(select.optional(&self.db).await?.map(|(key_id,)| key_id))
    }

    pub async fn end_session(&self, secret: &PlainKey) -> Result<()> {
        let mut tx = self.db.begin().await?;
        sql!("DELETE FROM sessions WHERE digest = $1", &self.key_digest(secret)?).execute(&mut tx).await?;
        tx.commit().await
    }
}
