//! Query budgets. They live in the database; governor only smooths one process's bursts.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use moka::future::Cache;
use skillkeep_guard::{Mode, millibits};
use skillkeep_store::{Admission, Cases, Ciphertext, Content, Keyring, Lane, NewTask, Refusal};
use tower::ServiceExt;

use super::{Admitted, task_id_of};
use crate::audit::{Audit, Subject};
use crate::compute::compute;
use crate::findings::Report;
use crate::layer::Next;
use crate::plan::Plan;
use crate::request::Labels;
use crate::run::Start;
use crate::{Code, Gateway, Problem, Result, worker};

/// By skill, tenant and rate.
pub(crate) struct RateLimiters(Cache<(String, String, NonZeroU32), Arc<DefaultDirectRateLimiter>>);

impl RateLimiters {
    pub(crate) fn new() -> Self {
        // A limiter that has rested for a minute is as good as new.
        Self(Cache::builder().time_to_idle(Duration::from_secs(60)).build())
    }
}

pub(super) async fn limit_rate(
    gateway: Arc<Gateway>,
    mut task: Admitted,
    next: Next<Admitted, String>,
) -> Result<String> {
    if let Some(rate) = task.terms.limits.as_ref().and_then(|limits| limits.per_minute) {
        let key = (task.lease.skill_id.clone(), task.lease.tenant_id.clone(), rate);
        let new_limiter = async { Arc::new(RateLimiter::direct(Quota::per_minute(rate))) };
        let limiter = gateway.rate_limiters.0.get_with(key, new_limiter).await;
        let checked = limiter.check();
        if checked.is_err() && task.terms.policy.limits.mode == Mode::Monitor {
            task.reports.push(Report::monitored_limit("rate_limited"));
        } else if let Err(too_soon) = checked {
            let problem = Code::RateLimited.because(format!("You are past your limit of {rate} tasks a minute."));
            return Err(problem.retry_after(too_soon.wait_time_from(limiter.clock().now()).as_secs() + 1));
        }
    }
    next.oneshot(task).await
}

fn contents(keyring: &Keyring, id: &str, plan: &Plan, labels: &Labels) -> Result<Vec<(Content, Ciphertext)>> {
    let mut contents = vec![(Content::Request, keyring.encrypt_json(&Plan::context(id), plan)?)];
    if labels.metadata.is_some() || labels.case_ids.is_some() || labels.asked.is_some() {
        contents.push((Content::Labels, keyring.encrypt_json(&Labels::context(id), labels)?));
    }
    Ok(contents)
}

pub(super) async fn reserve_and_store(gateway: Arc<Gateway>, task: Admitted) -> Result<String> {
    if task.needs_model() {
        gateway.require_model()?;
    }
    let lane = if task.operation().is_some() || !task.plan.files.is_empty() { Lane::Sandbox } else { Lane::Model };
    let millibits = task.operation().map_or(0, |operation| millibits(operation, task.plan.cases().len()));
    let Admitted { mut lease, terms, plan, labels, idempotency, announce_as, expires_in, batch, mut reports, .. } =
        task;
    let (keyring, id, stored) = (gateway.store.keyring.clone(), lease.id.clone(), plan.clone());
    let encode =
        move || Ok::<_, Problem>((contents(&keyring, &id, &stored, &labels)?, serde_json::to_vec(stored.cases())?));
    let (contents, json) = &compute(plan.is_short(), encode).await??;
    let (count, mut budget) = (plan.cases().len() as i64, terms.budget());
    let (admission, slot) = loop {
        let subject = Subject { lease: &lease, terms: &terms, is_task: false, may_hold: true };
        let mut audit = gateway.audit(subject, batch.as_ref()).await?;
        // With a worker free, the task is stored already leased, which saves the claim's commit.
        let slot = gateway.workers.slots(lane).try_take(&lease.tenant_id).filter(|_| !gateway.draining.is_cancelled());
        lease.attempt = slot.is_some().into();
        let new = NewTask {
            lease: &lease,
            lane,
            max_queued: gateway.workers.capacity.max_queued.into(),
            contents,
            cases: Cases { count, millibits, json, audited: audit.as_ref().map(|audit| &audit.batch) },
            vendor_may_read: terms.policy.vendor_reads_tasks,
            budget,
            idempotency: idempotency.as_ref(),
            price: terms.price.as_deref(),
            announce_as,
            expires_in,
        };
        let (admission, staged) = gateway.store.admit_task(new).await?;
        audit.iter_mut().filter(|_| admission == Admission::Accepted).for_each(Audit::let_the_next_begin);
        if let Err(error) = staged.commit().await {
            gateway.windows.forget(&lease).await;
            return Err(error.into());
        }
        match admission {
            Admission::Refused(Refusal::AuditOutdated) => {}
            Admission::Refused(refusal) if let Some(lifted) = terms.lifted_budget(refusal) => {
                reports.push(Report::monitored_limit("budget_exhausted"));
                budget = Some(lifted);
            }
            admission => {
                reports.extend(audit.into_iter().flat_map(|audit| audit.reports));
                break (admission, slot);
            }
        }
    };
    match slot {
        _ if admission != Admission::Accepted => {}
        Some(slot) => {
            worker::start(&gateway, Start { lease: lease.clone(), lane, admitted: Some((terms, plan)) }, slot)
        }
        None => {
            gateway.workers.slots(lane).note_queued(&lease.tenant_id);
            gateway.note_queued();
        }
    }
    for report in reports.into_iter().filter(|_| admission == Admission::Accepted) {
        // The task is accepted, and a defence that let it through must not change that. The failure is logged.
        gateway.report(&lease, true, report).await.map_err(Problem::from).ok();
    }
    task_id_of(admission, &lease.id)
}
