//! Skills and their immutable versions.

use serde_json::json;

use crate::db::sql;
use crate::error::{Result, StoreError};
use crate::page::paged;
use crate::trust_root::Signed;
use crate::{Ciphertext, Page, Store, new_id};

/// A skill, with the card of its default version.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct Skill {
    pub id: String,
    pub vendor_id: String,
    pub vendor_name: String,
    pub name: String,
    pub default_version: i64,
    pub latest_version: i64,
    pub card: String,
    /// JSON.
    pub price: Option<String>,
    pub created_at: i64,
}

#[derive(Debug, Clone, serde::Deserialize)]
pub struct SkillVersion {
    pub id: String,
    pub skill_id: String,
    pub number: i64,
    pub exposure: String,
    pub card: String,
    pub created_at: i64,
    /// These three are `None` unless it came with a valid signature.
    pub signer: Option<String>,
    pub signer_key: Option<String>,
    pub claim: Option<String>,
    pub(crate) content_digest: String,
    warnings: Ciphertext,
    package_blob: String,
    dependencies_blob: Option<String>,
}

pub struct NewVersion<'a> {
    pub vendor_id: &'a str,
    pub name: &'a str,
    /// Whether to make the skill. Otherwise the vendor's skill of that name gets the version.
    pub is_first: bool,
    pub make_default: bool,
    pub exposure: &'a str,
    pub card: &'a str,
    pub warnings: &'a [String],
    pub package: Vec<u8>,
    pub dependencies: Option<Vec<u8>>,
    pub content_hash: &'a str,
    pub signed: Option<&'a Signed>,
}

/// A deleted skill has no versions, so the join leaves it out.
macro_rules! select_skills {
    ($rest:literal) => {
        concat!(
            "SELECT s.*, t.name AS vendor_name, v.card,
                    (SELECT MAX(number) FROM skill_versions WHERE skill_id = s.id) AS latest_version
             FROM skills s JOIN tenants t ON t.id = s.vendor_id
             JOIN skill_versions v ON v.skill_id = s.id AND v.number = s.default_version ",
            $rest
        )
    };
}

impl Store {
    /// Stores all of a version or nothing. `None` if it was to be the first and the name is taken, or if its
    /// signature is replayed.
    pub async fn add_version(&self, new: NewVersion<'_>) -> Result<Option<SkillVersion>> {
        let blobs = [new_id("blob"), new_id("blob")];
        let stored = self.write_version(new, &blobs).await;
        // A commit that fails may have been made all the same.
        if matches!(stored, Ok(None) | Err(StoreError::Io(_) | StoreError::Bucket(_))) {
            for blob in &blobs {
                self.discard_blob(blob).await;
            }
        }
        stored
    }

    async fn write_version(&self, new: NewVersion<'_>, blobs: &[String; 2]) -> Result<Option<SkillVersion>> {
        let [package_blob, dependencies_blob] = blobs;
        let has_dependencies = new.dependencies.is_some();
        self.put_blob(package_blob, new.package).await?;
        if let Some(dependencies) = new.dependencies {
            self.put_blob(dependencies_blob, dependencies).await?;
        }
        let (id, new_skill_id) = (new_id("skillver"), new_id("skill"));
        let claim_number = if new.is_first {
            sql!(
                "INSERT INTO skills VALUES ($1, $2, $3, 1, 1, $4, NULL, NULL) ON CONFLICT DO NOTHING
                 RETURNING id, last_number",
                &new_skill_id,
                new.vendor_id,
                new.name,
                self.now()
            )
        } else {
            sql!(
                "UPDATE skills SET last_number = last_number + 1,
                    default_version = CASE WHEN $3 = 1 THEN last_number + 1 ELSE default_version END
                 WHERE vendor_id = $1 AND name = $2 AND deleted_at IS NULL RETURNING id, last_number",
                new.vendor_id,
                new.name,
                i64::from(new.make_default)
            )
        };
        let mut tx = self.db.begin().await?;
        let Some((skill_id, number)) = claim_number.optional::<(String, i64)>(&mut tx).await? else { return Ok(None) };
        if let Some(signed) = new.signed
            && !self.raise_release(&mut tx, signed).await?
        {
            return Ok(None);
        }
        let version = sql!(
            "INSERT INTO skill_versions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) RETURNING *",
            &id,
            &skill_id,
            number,
            new.exposure,
            new.card,
            &self.keyring.encrypt_json(&id, &new.warnings)?,
            package_blob,
            has_dependencies.then_some(dependencies_blob.as_str()),
            self.now(),
            &self.keyring.digest("content", new.content_hash.as_bytes())?,
            new.signed.map(|it| it.signer.as_str()),
            new.signed.map(|it| it.public_key.as_str()),
            new.signed.map(|it| it.claim)
        )
        .one(&mut tx)
        .await?;
        if new.make_default {
            self.ask_to_measure_again(&mut tx, &skill_id, None).await?;
        }
        let detail = json!({"skill_id": skill_id, "version": number, "default": new.is_first || new.make_default});
        self.audit(&mut tx, new.vendor_id, "skill.version_added", detail).await?;
        tx.commit().await?;
        Ok(Some(version))
    }

    /// False if there is no such version.
    pub async fn set_default_version(&self, skill: &Skill, number: i64) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        // First, as it locks the skill against the version's deletion.
        sql!("UPDATE skills SET default_version = $2 WHERE id = $1", &skill.id, number).execute(&mut tx).await?;
        let found = sql!("SELECT id FROM skill_versions WHERE skill_id = $1 AND number = $2", &skill.id, number);
        if found.optional::<(String,)>(&mut tx).await?.is_none() {
            return Ok(false);
        }
        self.ask_to_measure_again(&mut tx, &skill.id, None).await?;
        let detail = json!({"skill_id": skill.id, "version": number});
        self.audit(&mut tx, &skill.vendor_id, "skill.default_changed", detail).await?;
        tx.commit().await.map(|()| true)
    }

    pub async fn set_price(&self, skill: &Skill, price: &str) -> Result<()> {
        let mut tx = self.db.begin().await?;
        sql!("UPDATE skills SET price = $2 WHERE id = $1", &skill.id, price).execute(&mut tx).await?;
        self.audit(&mut tx, &skill.vendor_id, "skill.priced", json!({"skill_id": skill.id, "price": price})).await?;
        tx.commit().await
    }

    pub async fn skill(&self, id: &str) -> Result<Option<Skill>> {
        sql!(select_skills!("WHERE s.id = $1"), id).optional(self.db.quick()).await
    }

    /// The skills with this id or name that a tenant owns or is granted, oldest grant first.
    pub async fn reachable_skills(&self, tenant_id: &str, id_or_name: &str) -> Result<Vec<Skill>> {
        let select = select_skills!(
            "LEFT JOIN grants g ON g.skill_id = s.id AND g.tenant_id = $1 AND g.revoked_at IS NULL
             WHERE (s.id = $2 OR s.name = $2) AND (s.vendor_id = $1 OR g.id IS NOT NULL) ORDER BY g.id"
        );
        sql!(select, tenant_id, id_or_name).all(self.db.quick()).await
    }

    /// The skills that a tenant owns or is granted, or every skill.
    pub async fn skills(&self, tenant_id: Option<&str>, page: &Page) -> Result<Vec<Skill>> {
        let select = paged!(
            page,
            select_skills!(
                "WHERE (s.vendor_id = $3 OR $3 IS NULL
                        OR s.id IN (SELECT skill_id FROM grants WHERE tenant_id = $3 AND revoked_at IS NULL))"
            ),
            "s.id",
            tenant_id
        );
        select.all(&self.db).await
    }

    pub async fn version(&self, skill_id: &str, number: i64) -> Result<Option<SkillVersion>> {
        sql!("SELECT * FROM skill_versions WHERE skill_id = $1 AND number = $2", skill_id, number)
            .optional(&self.db)
            .await
    }

    pub async fn versions(&self, skill_id: &str, page: &Page) -> Result<Vec<SkillVersion>> {
        paged!(page, "SELECT * FROM skill_versions WHERE skill_id = $3", "id", skill_id).all(&self.db).await
    }

    /// Warnings quote the skill, so they are encrypted like it.
    pub fn warnings(&self, version: &SkillVersion) -> Result<Vec<String>> {
        self.keyring.decrypt_json(&version.id, &version.warnings)
    }

    pub async fn package(&self, version: &SkillVersion) -> Result<Vec<u8>> {
        self.blob(&version.package_blob).await
    }

    pub async fn dependencies(&self, version: &SkillVersion) -> Result<Option<Vec<u8>>> {
        match &version.dependencies_blob {
            Some(blob) => self.blob(blob).await.map(Some),
            None => Ok(None),
        }
    }
}
