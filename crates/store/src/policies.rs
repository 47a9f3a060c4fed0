//! The policies that vendors store, with all of their versions.

use serde_json::json;

use crate::db::{Query, Target, sql};
use crate::error::Result;
use crate::page::paged;
use crate::{Ciphertext, Page, Store, new_id};

pub struct PolicyVersion {
    pub id: String,
    pub name: String,
    pub number: i64,
    pub text: String,
    pub created_at: i64,
}

impl Store {
    pub async fn add_policy_version(&self, vendor_id: &str, name: &str, text: &str) -> Result<PolicyVersion> {
        let (id, created_at, mut tx) = (new_id("policy"), self.now(), self.db.begin().await?);
        // Two versions made at once must not take the same number.
        sql!("UPDATE tenants SET audit_length = audit_length WHERE id = $1", vendor_id).execute(&mut tx).await?;
        let insert = "INSERT INTO policy_versions SELECT $1, $2, $3, COALESCE(MAX(number), 0) + 1, $4, $5
                      FROM policy_versions WHERE vendor_id = $2 AND name = $3 RETURNING number";
        let encrypted = self.keyring.encrypt_json(&id, &text)?;
        let (number,) = sql!(insert, &id, vendor_id, name, &encrypted, created_at).one(&mut tx).await?;
        let digest = self.keyring.digest("policy", text.as_bytes())?;
        let detail = json!({"policy_id": id, "name": name, "version": number, "digest": digest});
        self.audit(&mut tx, vendor_id, "policy.set", detail).await?;
        tx.commit().await?;
        Ok(PolicyVersion { id, name: name.to_owned(), number, text: text.to_owned(), created_at })
    }

    /// The version in force, unless `number` names another.
    pub async fn policy(&self, vendor_id: &str, name: &str, number: Option<i64>) -> Result<Option<PolicyVersion>> {
        let select = "SELECT id, name, number, text, created_at FROM policy_versions
                      WHERE vendor_id = $1 AND name = $2 AND number = COALESCE($3, number) ORDER BY number DESC LIMIT 1";
        Ok(self.read_policies(sql!(select, vendor_id, name, number), self.db.quick()).await?.pop())
    }

    /// The version in force of each.
    pub async fn policies(&self, vendor_id: &str, page: &Page) -> Result<Vec<PolicyVersion>> {
        let select = paged!(
            page,
            "SELECT id, name, number, text, created_at FROM policy_versions p WHERE vendor_id = $3
             AND number = (SELECT MAX(number) FROM policy_versions WHERE vendor_id = $3 AND name = p.name)",
            "id",
            vendor_id
        );
        self.read_policies(select, (&self.db).into()).await
    }

    async fn read_policies(&self, query: Query, from: Target<'_>) -> Result<Vec<PolicyVersion>> {
        let open = |(id, name, number, text, created_at): (String, _, _, Ciphertext, _)| {
            Ok(PolicyVersion { text: self.keyring.decrypt_json(&id, &text)?, id, name, number, created_at })
        };
        query.all(from).await?.into_iter().map(open).collect()
    }
}
