use std::sync::Arc;

use skillkeep_store::{Idempotency, Lease, Store, new_id};
use tower::ServiceExt;

use super::{Admitted, Submission, cases, planning, task_id_of};
use crate::layer::Next;
use crate::{Gateway, Result, TaskRequest, access};

pub(super) async fn admit(
    gateway: Arc<Gateway>,
    submission: Submission,
    next: Next<Admitted, String>,
) -> Result<String> {
    let (Submission { tenant_id, request, idempotency_key }, store) = (submission, &gateway.store);
    let (id, idempotency) = (new_id("task"), idempotency_key.map(|key| digests(store, &key, &request)).transpose()?);
    // A repeat gets its task back even if the budget or the grant has gone since.
    if let Some(idempotency) = &idempotency
        && let Some(repeated) = store.repeated_task(&tenant_id, idempotency).await?
    {
        return task_id_of(repeated, &id);
    }
    let reference = request.skill.clone();
    // Before the skill is looked up, so that a refused path tells nothing of it.
    let (mut plan, labels) = planning::plan(store, &tenant_id, request).await?;
    let (skill, terms, version) = access::resolve(store, &tenant_id, &reference).await?;
    let hosted = gateway.load(&skill.id, version).await?;
    cases::fit_to_operation(store, &tenant_id, &hosted, &mut plan).await?;
    if labels.case_ids.as_ref().is_some_and(|ids| ids.len() != plan.cases().len()) {
        return Err(planning::invalid("case_ids", "`case_ids` needs one entry for each case."));
    }
    let lease = Lease { id, tenant_id, skill_id: skill.id, version, tier: terms.tier, attempt: 0 };
    let (plan, package) = (Arc::new(plan), hosted.skill.package.clone());
    next.oneshot(Admitted { lease, terms, package, plan, labels, idempotency, batch: None, reports: Vec::new() }).await
}

fn digests(store: &Store, key: &[u8], request: &TaskRequest) -> Result<Idempotency> {
    Ok(Idempotency {
        key_digest: store.keyring.digest("idempotency key", key)?,
        body_digest: store.keyring.digest("task body", &serde_json::to_vec(request)?)?,
    })
}
