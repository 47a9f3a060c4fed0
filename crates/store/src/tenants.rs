use serde_json::json;

use crate::db::sql;
use crate::error::Result;
use crate::page::paged;
use crate::text_enum::text_enum;
use crate::{Page, Store, new_id};

text_enum!(Role { Vendor = "vendor", Customer = "customer" });

#[derive(Debug, Clone, serde::Deserialize)]
pub struct Tenant {
    pub id: String,
    pub name: String,
    pub role: Role,
    /// The vendor that made this customer; `None` if the operator did.
    pub maker_id: Option<String>,
    pub created_at: i64,
}

impl Store {
    /// `None` if the name is taken, in any letter case.
    pub async fn create_tenant(&self, name: &str, role: Role, maker_id: Option<&str>) -> Result<Option<Tenant>> {
        let mut tx = self.db.begin().await?;
        let tenant: Option<Tenant> = sql!(
            "INSERT INTO tenants (id, name, folded_name, role, maker_id, created_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT DO NOTHING RETURNING *",
            &new_id("tenant"),
            name,
            &name.to_lowercase(),
            role.as_str(),
            maker_id,
            self.now()
        )
        .optional(&mut tx)
        .await?;
        if let Some(tenant) = &tenant {
            self.audit(&mut tx, &tenant.id, "tenant.created", json!({"role": role, "maker_id": maker_id})).await?;
            tx.commit().await?;
        }
        Ok(tenant)
    }

    pub async fn tenant(&self, id: &str) -> Result<Option<Tenant>> {
        sql!("SELECT * FROM tenants WHERE id = $1", id).optional(self.db.quick()).await
    }

    pub async fn tenant_named(&self, name: &str) -> Result<Option<Tenant>> {
        sql!("SELECT * FROM tenants WHERE folded_name = $1", &name.to_lowercase()).optional(&self.db).await
    }

    /// Those that the vendor made, and those of the operator that have a grant from it.
    pub async fn customers_of(&self, vendor_id: &str, page: &Page) -> Result<Vec<Tenant>> {
        let select = paged!(
            page,
            "SELECT * FROM tenants WHERE (maker_id = $3 OR id IN (
                 SELECT g.tenant_id FROM grants g JOIN skills s ON s.id = g.skill_id WHERE s.vendor_id = $3 AND g.revoked_at IS NULL))",
            "id",
            vendor_id
        );
        select.all(&self.db).await
    }

    /// The customers that a vendor made, or every tenant.
    pub async fn tenants(&self, maker_id: Option<&str>, page: &Page) -> Result<Vec<Tenant>> {
        paged!(page, "SELECT * FROM tenants WHERE (maker_id = $3 OR $3 IS NULL)", "id", maker_id).all(&self.db).await
    }
}
