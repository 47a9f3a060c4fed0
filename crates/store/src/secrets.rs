//! What a vendor stores for a skill's actions. Only the gate reads one.

use serde_json::json;

use crate::db::sql;
use crate::error::Result;
use crate::page::paged;
use crate::{Ciphertext, Page, Skill, Store, new_id};

pub const MAX_SECRETS: i64 = 100;

#[derive(serde::Deserialize)]
pub struct SecretEntry {
    pub id: String,
    pub name: String,
    pub created_at: i64,
}

fn context(skill_id: &str, name: &str) -> String {
    format!("{skill_id}/secrets/{name}")
}

impl Store {
    /// `None` if the skill has as many others as it may.
    pub async fn put_secret(&self, skill: &Skill, name: &str, value: &str) -> Result<Option<SecretEntry>> {
        let (content, mut tx) = (self.keyring.encrypt_json(&context(&skill.id, name), &value)?, self.db.begin().await?);
        self.audit(&mut tx, &skill.vendor_id, "secret.set", json!({"skill_id": skill.id, "name": name})).await?;
        let put = "INSERT INTO secrets SELECT $1, $2, $3, $4, $5
                   WHERE (SELECT COUNT(*) FROM secrets WHERE skill_id = $1 AND name <> $2) < $6
                   ON CONFLICT (skill_id, name) DO UPDATE SET content = $4, created_at = $5 RETURNING id, name, created_at";
        let id = new_id("secret");
        let put = sql!(put, &skill.id, name, &id, &content, self.now(), MAX_SECRETS);
        let Some(entry) = put.optional(&mut tx).await? else { return Ok(None) };
        tx.commit().await.map(|()| Some(entry))
    }

    pub async fn secret(&self, skill_id: &str, name: &str) -> Result<Option<String>> {
        let stored = sql!("SELECT content FROM secrets WHERE skill_id = $1 AND name = $2", skill_id, name);
        let stored = stored.optional::<(Ciphertext,)>(&self.db).await?;
        stored.map(|(content,)| self.keyring.decrypt_json(&context(skill_id, name), &content)).transpose()
    }

    pub async fn secrets(&self, skill_id: &str, page: &Page) -> Result<Vec<SecretEntry>> {
        paged!(page, "SELECT id, name, created_at FROM secrets WHERE skill_id = $3", "id", skill_id).all(&self.db).await
    }

    /// Returns its id, if there was one.
    pub async fn delete_secret(&self, skill: &Skill, name: &str) -> Result<Option<String>> {
        let (delete, mut tx) =
            ("DELETE FROM secrets WHERE skill_id = $1 AND name = $2 RETURNING id", self.db.begin().await?);
        let Some((id,)) = sql!(delete, &skill.id, name).optional(&mut tx).await? else { return Ok(None) };
        self.audit(&mut tx, &skill.vendor_id, "secret.deleted", json!({"skill_id": skill.id, "name": name})).await?;
        tx.commit().await.map(|()| Some(id))
    }
}
