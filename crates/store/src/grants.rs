//! One customer's access to one skill.

use serde_json::json;

use crate::db::{Query, sql};
use crate::error::Result;
use crate::page::paged;
use crate::text_enum::text_enum;
use crate::{Page, Skill, Store, new_id};

text_enum!(
    /// What a customer sees of a run. Each tier holds all of the one before.
    #[derive(PartialOrd, Ord)]
    Tier { Output = "output", Trace = "trace", Differential = "differential" }
);

/// What a vendor sets. `limits`, `versions` and `price` are JSON.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct GrantTerms {
    pub tier: Tier,
    pub policy: String,
    pub limits: String,
    pub versions: String,
    /// 1 or 0.
    pub what_if: i64,
    pub price: Option<String>,
}

#[derive(Debug, Clone, serde::Deserialize)]
pub struct Grant {
    pub id: String,
    pub skill_id: String,
    pub tenant_id: String,
    #[serde(flatten)]
    pub terms: GrantTerms,
    pub held_at: Option<i64>,
    pub created_at: i64,
}

impl Store {
    /// Makes or replaces a grant. A hold stays as it is, even from a grant that was revoked.
    pub async fn put_grant(&self, skill: &Skill, tenant_id: &str, terms: &GrantTerms) -> Result<Grant> {
        let GrantTerms { tier, policy, limits, versions, what_if, price } = terms;
        let mut tx = self.db.begin().await?;
        let grant = sql!(
            "INSERT INTO grants (skill_id, tenant_id, id, tier, policy, limits, versions, created_at, what_if, price)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (skill_id, tenant_id) DO UPDATE SET tier = $4, policy = $5, limits = $6, versions = $7, what_if = $9,
                price = $10, id = CASE WHEN grants.revoked_at IS NULL THEN grants.id ELSE $3 END,
                created_at = CASE WHEN grants.revoked_at IS NULL THEN grants.created_at ELSE $8 END,
                revoked_at = NULL
             RETURNING *",
            &skill.id,
            tenant_id,
            &new_id("grant"),
            tier.as_str(),
            policy,
            limits,
            versions,
            self.now(),
            *what_if,
            price.as_deref()
        )
        .one(&mut tx)
        .await?;
        let detail = json!({
            "skill_id": skill.id, "tenant_id": tenant_id, "tier": tier, "policy": policy, "limits": limits,
            "versions": versions, "what_if": *what_if == 1, "price": price,
        });
        self.ask_to_measure_again(&mut tx, &skill.id, Some(tenant_id)).await?;
        self.audit(&mut tx, &skill.vendor_id, "grant.set", detail).await?;
        tx.commit().await?;
        Ok(grant)
    }

    pub async fn revoke_grant(&self, skill: &Skill, tenant_id: &str) -> Result<Option<Grant>> {
        let revoke = "UPDATE grants SET revoked_at = $3 WHERE skill_id = $1 AND tenant_id = $2
                      AND revoked_at IS NULL RETURNING *";
        self.change_grant(skill, "grant.revoked", sql!(revoke, &skill.id, tenant_id, self.now())).await
    }

    pub async fn release_hold(&self, skill: &Skill, tenant_id: &str) -> Result<Option<Grant>> {
        let release = "UPDATE grants SET held_at = NULL, forgiven_until = $3
                       WHERE skill_id = $1 AND tenant_id = $2 AND revoked_at IS NULL RETURNING *";
        self.change_grant(skill, "grant.released", sql!(release, &skill.id, tenant_id, &new_id("finding"))).await
    }

    async fn change_grant(&self, skill: &Skill, action: &str, change: Query) -> Result<Option<Grant>> {
        let mut tx = self.db.begin().await?;
        let Some(grant) = change.optional::<Grant>(&mut tx).await? else { return Ok(None) };
        let forget = "DELETE FROM state_folders WHERE id = $1
                      AND EXISTS (SELECT 1 FROM grants WHERE skill_id = $2 AND tenant_id = $3 AND revoked_at IS NOT NULL)";
        sql!(forget, &grant.id, &skill.id, &grant.tenant_id).execute(&mut tx).await?;
        self.audit(&mut tx, &skill.vendor_id, action, json!({"skill_id": skill.id, "tenant_id": grant.tenant_id}))
            .await?;
        tx.commit().await?;
        Ok(Some(grant))
    }

    pub async fn grant(&self, skill_id: &str, tenant_id: &str) -> Result<Option<Grant>> {
        let select = "SELECT * FROM grants WHERE skill_id = $1 AND tenant_id = $2 AND revoked_at IS NULL";
        sql!(select, skill_id, tenant_id).optional(self.db.quick()).await
    }

    /// Whether any of the vendor's skills is, or ever was, granted to the tenant.
    pub async fn has_granted(&self, vendor_id: &str, tenant_id: &str) -> Result<bool> {
        let select = "SELECT g.id FROM grants g JOIN skills s ON s.id = g.skill_id
                      WHERE s.vendor_id = $1 AND g.tenant_id = $2 LIMIT 1";
        Ok(sql!(select, vendor_id, tenant_id).optional::<(String,)>(&self.db).await?.is_some())
    }

    pub async fn grants(&self, skill_id: &str, page: &Page) -> Result<Vec<Grant>> {
        paged!(page, "SELECT * FROM grants WHERE skill_id = $3 AND revoked_at IS NULL", "id", skill_id)
            .all(&self.db)
            .await
    }
}
