//! Whom the operator trusts to sign, what has been signed and verified, and the gate's rules.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::page::paged;
use crate::{Ciphertext, Page, SkillVersion, Store, new_id};

const RULES_CONTEXT: &str = "gate rules";

#[derive(serde::Deserialize)]
pub struct Signer {
    pub id: String,
    pub name: String,
    pub public_key: String,
    pub max_level: String,
    pub created_at: i64,
}

/// What a valid signature says.
pub struct Signed {
    pub signer: String,
    pub public_key: String,
    pub name: String,
    pub number: i64,
    pub claim: &'static str,
}

impl Store {
    pub async fn put_signer(&self, name: &str, public_key: &str, max_level: &str) -> Result<Signer> {
        let put = "INSERT INTO signers VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (name) DO UPDATE SET public_key = $3, max_level = $4 RETURNING *";
        let mut tx = self.db.begin().await?;
        let signer = sql!(put, name, &new_id("signer"), public_key, max_level, self.now()).one(&mut tx).await?;
        tx.commit().await.map(|()| signer)
    }

    pub async fn signer(&self, name: &str) -> Result<Option<Signer>> {
        sql!("SELECT * FROM signers WHERE name = $1", name).optional(&self.db).await
    }

    pub async fn signers(&self, page: &Page) -> Result<Vec<Signer>> {
        paged!(page, "SELECT * FROM signers WHERE 1 = 1", "id").all(&self.db).await
    }

    pub async fn delete_signer(&self, name: &str) -> Result<Option<Signer>> {
        let mut tx = self.db.begin().await?;
        let deleted = sql!("DELETE FROM signers WHERE name = $1 RETURNING *", name).optional(&mut tx).await?;
        tx.commit().await.map(|()| deleted)
    }

    /// The highest version of this name that was uploaded under this key.
    pub async fn latest_release(&self, signed: &Signed) -> Result<Option<i64>> {
        let select = sql!(
            "SELECT number FROM signed_releases WHERE public_key = $1 AND name = $2",
            &signed.public_key,
            &signed.name
        );
        Ok(select.optional(&self.db).await?.map(|(number,)| number))
    }

    pub(crate) async fn raise_release(&self, tx: &mut Tx, signed: &Signed) -> Result<bool> {
        let raise = "INSERT INTO signed_releases VALUES ($1, $2, $3)
                     ON CONFLICT (public_key, name) DO UPDATE SET number = $3 WHERE signed_releases.number < $3";
        Ok(sql!(raise, &signed.public_key, &signed.name, signed.number).execute(tx).await? == 1)
    }

    /// Whether its content has passed the exercise, and no run has been found amiss since.
    pub async fn is_verified(&self, version: &SkillVersion) -> Result<bool> {
        let select = "SELECT skill_id FROM verifications WHERE skill_id = $1 AND content_digest = $2";
        Ok(sql!(select, &version.skill_id, &version.content_digest).optional::<(String,)>(&self.db).await?.is_some())
    }

    pub async fn set_verified(&self, version: &SkillVersion, is_verified: bool) -> Result<()> {
        let change = match is_verified {
            true => "INSERT INTO verifications VALUES ($1, $2) ON CONFLICT DO NOTHING",
            false => "DELETE FROM verifications WHERE skill_id = $1 AND content_digest = $2",
        };
        let mut tx = self.db.begin().await?;
        sql!(change, &version.skill_id, &version.content_digest).execute(&mut tx).await?;
        let detail = json!({"skill_id": version.skill_id, "version": version.number, "digest": version.content_digest});
        let vendor_id = self.vendor_of(&mut tx, &version.skill_id).await?;
        self.audit(&mut tx, &vendor_id, if is_verified { "skill.verified" } else { "skill.not_verified" }, detail)
            .await?;
        tx.commit().await
    }

    pub(crate) async fn vendor_of(&self, tx: &mut Tx, skill_id: &str) -> Result<String> {
        Ok(sql!("SELECT vendor_id FROM skills WHERE id = $1", skill_id).one::<(String,)>(tx).await?.0)
    }

    pub async fn gate_rules<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let stored = sql!("SELECT content FROM gate_rules").optional::<(Ciphertext,)>(&self.db).await?;
        stored.map(|(content,)| self.keyring.decrypt_json(RULES_CONTEXT, &content)).transpose()
    }

    pub async fn put_gate_rules(&self, rules: &impl Serialize) -> Result<()> {
        let (content, mut tx) = (self.keyring.encrypt_json(RULES_CONTEXT, rules)?, self.db.begin().await?);
        sql!("INSERT INTO gate_rules VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET content = $1", &content)
            .execute(&mut tx)
            .await?;
        tx.commit().await
    }
}
