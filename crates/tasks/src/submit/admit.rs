use std::sync::Arc;

use skillkeep_store::{Announcement, Idempotency, Lease, RETRY_SECONDS, Sending, Store, new_id};
use tower::ServiceExt;

use super::planning::{MAX_FILES, MAX_INPUT_TEXT_BYTES, within_limit};
use super::{Admitted, Submission, cases, follow_up, planning, task_id_of};
use crate::layer::Next;
use crate::{Code, Gateway, MAX_TURNS, Problem, Repeats, Result, TaskRequest, access};

pub(super) async fn admit(
    gateway: Arc<Gateway>,
    submission: Submission,
    next: Next<Admitted, String>,
) -> Result<String> {
    let (Submission { tenant_id, request, repeats }, store) = (submission, &gateway.store);
    let (id, idempotency) = (new_id("task"), repeats.map(|it| digests(store, &it, &request)).transpose()?);
    // A repeat gets its task back even if the budget or the grant has gone since.
    if let Some(idempotency) = &idempotency
        && let Some(repeated) = store.repeated_task(&tenant_id, idempotency, &id).await?
    {
        return task_id_of(repeated, &id);
    }
    let first_try = idempotency.as_ref().filter(|it| it.sending == Sending::FirstTry).map(|it| it.key_digest.clone());
    let has_inline_files = !request.translated.inline_files.is_empty();
    let admitted =
        async { next.oneshot(check(&gateway, &id, tenant_id.clone(), request, idempotency).await?).await }.await;
    if has_inline_files && admitted.as_ref().ok() != Some(&id) {
        // A failure is logged, and the files then expire like any others.
        store.discard_files_of(&id).await.map_err(Problem::from).ok();
    }
    if let (Some(key_digest), Err(Problem { code: Code::RateLimited, .. })) = (first_try, &admitted) {
        store.forget_ended_try(&tenant_id, &key_digest).await?;
    }
    admitted
}

async fn check(
    gateway: &Gateway,
    id: &str,
    tenant_id: String,
    mut request: TaskRequest,
    idempotency: Option<Idempotency>,
) -> Result<Admitted> {
    let (store, reference, translated) = (&gateway.store, request.skill.clone(), &mut request.translated);
    let announcement = if translated.is_response { Announcement::Response } else { Announcement::Task };
    let announce_as = (request.background == Some(true)).then_some(announcement);
    let (expires_in, mut inline) = (translated.is_unstored.then_some(RETRY_SECONDS), Vec::new());
    within_limit("files", translated.inline_files.len(), MAX_FILES, "files")?;
    for file in std::mem::take(&mut translated.inline_files) {
        inline.push(file.upload(store, &tenant_id, id).await?);
    }
    // Before the skill is looked up, so that a refused path tells nothing of it.
    let (mut plan, mut labels) = planning::plan(store, &tenant_id, request, &inline).await?;
    let (skill, terms, version) = access::resolve(store, &tenant_id, &reference).await?;
    plan.grant_id.clone_from(&terms.grant_id);
    if let Some(previous) = &labels.previous_task {
        follow_up::inherit(gateway, &tenant_id, &skill.id, previous, &mut plan).await?;
    }
    if let Some(asked) = &mut labels.asked {
        asked.text_bytes = plan.text_bytes();
        within_limit("input", asked.text_bytes, MAX_INPUT_TEXT_BYTES, "bytes, with all earlier turns")?;
        within_limit("input", plan.turns().len(), MAX_TURNS, "earlier turns")?;
    }
    let hosted = gateway.load(&skill.id, version).await?;
    cases::fit_to_operation(store, &tenant_id, &hosted, &inline, &mut plan).await?;
    if labels.case_ids.as_ref().is_some_and(|ids| ids.len() != plan.cases().len()) {
        return Err(planning::invalid("case_ids", "`case_ids` needs one entry for each case."));
    }
    let lease = Lease { id: id.to_owned(), tenant_id, skill_id: skill.id, version, tier: terms.tier, attempt: 0 };
    let (plan, package) = (Arc::new(plan), hosted.skill.package.clone());
    let (batch, reports) = (None, Vec::new());
    Ok(Admitted { lease, terms, package, plan, labels, idempotency, announce_as, expires_in, batch, reports })
}

fn digests(store: &Store, Repeats { sending, key }: &Repeats, request: &TaskRequest) -> Result<Idempotency> {
    let body_digest = store.keyring.digest("task body", &serde_json::to_vec(request)?)?;
    let key_digest = match sending {
        Sending::Key => store.keyring.digest("idempotency key", key)?,
        Sending::FirstTry | Sending::Retry => store.keyring.digest("retry", &[body_digest.as_bytes(), key].concat())?,
    };
    Ok(Idempotency { key_digest, body_digest, sending: *sending })
}
