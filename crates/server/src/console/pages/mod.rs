pub(super) mod approvals;
pub(super) mod assessments;
pub(super) mod audit;
pub(super) mod card;
pub(super) mod customers;
mod evidence;
pub(super) mod findings;
pub(super) mod grants;
pub(super) mod keys;
pub(super) mod operator;
pub(super) mod overview;
mod reach;
pub(super) mod run;
pub(super) mod skills;
pub(super) mod task;
pub(super) mod tasks;
pub(super) mod trust;
pub(super) mod usage;

use std::collections::HashMap;

use super::session::Visit;
use crate::error::Result;

/// The names of the tenants with these ids.
async fn names(visit: &Visit, ids: Vec<&str>) -> Result<HashMap<String, String>> {
    let mut names = HashMap::new();
    for id in std::collections::BTreeSet::from_iter(ids) {
        names.extend(visit.store().tenant(id).await?.map(|tenant| (tenant.id, tenant.name)));
    }
    Ok(names)
}
