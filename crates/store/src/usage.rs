//! The ledger as billing reads it.

use crate::Store;
use crate::db::sql;
use crate::error::Result;
use crate::ledger_days::{ledger_within, within};

pub struct UsageQuery<'a> {
    /// Whose skills, or `None` for all that `tenant_id` used.
    pub vendor_id: Option<&'a str>,
    pub tenant_id: Option<&'a str>,
    pub start: i64,
    /// Exclusive.
    pub end: i64,
}

/// One tenant's use of one skill at one price, on one day in UTC.
#[derive(serde::Deserialize)]
pub struct DailyUsage {
    pub day_start: i64,
    pub skill_id: String,
    pub skill_name: String,
    pub vendor_name: String,
    pub tenant_id: String,
    pub tenant_name: String,
    /// JSON.
    pub price: Option<String>,
    pub tasks: i64,
    pub decisions: i64,
    /// These three include the twin's.
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub cost: i64,
}

macro_rules! select_usage {
    ($whose:literal) => {
        concat!(
            "SELECT u.*, s.name AS skill_name, v.name AS vendor_name, t.name AS tenant_name FROM (
                 SELECT created_at / 86400 * 86400 AS day_start, skill_id, tenant_id, NULLIF(price, '') AS price,
                        CAST(SUM(billed_tasks) AS BIGINT) AS tasks, CAST(SUM(billed_decisions) AS BIGINT) AS decisions,
                        CAST(SUM(input_tokens + twin_input_tokens) AS BIGINT) AS input_tokens,
                        CAST(SUM(output_tokens + twin_output_tokens) AS BIGINT) AS output_tokens,
                        CAST(SUM(cost) AS BIGINT) AS cost
                 FROM ",
            ledger_within!(
                "created_at, skill_id, tenant_id, price, billed_tasks, billed_decisions, input_tokens, output_tokens,
                 twin_input_tokens, twin_output_tokens, cost",
                $whose
            ),
            " GROUP BY 1, 2, 3, 4
             ) u JOIN skills s ON s.id = u.skill_id JOIN tenants v ON v.id = s.vendor_id JOIN tenants t ON t.id = u.tenant_id"
        )
    };
}

impl Store {
    pub async fn usage(
        &self,
        UsageQuery { vendor_id, tenant_id, start, end }: UsageQuery<'_>,
    ) -> Result<Vec<DailyUsage>> {
        let select = match vendor_id {
            None => sql!(select_usage!("tenant_id = $5"), tenant_id),
            Some(vendor_id) => {
                let select = select_usage!(
                    "tenant_id = COALESCE($5, tenant_id) AND skill_id IN (SELECT id FROM skills WHERE vendor_id = $6)"
                );
                sql!(select, tenant_id, vendor_id)
            }
        };
        within(start, end, select).all(&self.db).await
    }
}
