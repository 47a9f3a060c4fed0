//! Query budgets. They live in the database; governor only smooths one process's bursts.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use moka::future::Cache;
use skillkeep_guard::Mode;
use skillkeep_store::{Admission, Cases, Content, NewTask};
use tower::ServiceExt;

use super::{Admitted, task_id_of};
use crate::findings::Report;
use crate::layer::Next;
use crate::plan::{Plan, Work};
use crate::request::Labels;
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
            task.monitored.push(Report::monitored_limit("rate_limited"));
        } else if let Err(too_soon) = checked {
            let mut problem = Code::RateLimited.because(format!("You are past your limit of {rate} tasks a minute."));
            problem.retry_after_seconds = Some(too_soon.wait_time_from(limiter.clock().now()).as_secs() + 1);
            return Err(problem);
        }
    }
    next.oneshot(task).await
}

pub(super) async fn reserve_and_store(gateway: Arc<Gateway>, task: Admitted) -> Result<String> {
    let (Admitted { mut lease, terms, plan, labels, idempotency, mut monitored }, keyring) =
        (task, &gateway.store.keyring);
    if matches!(plan.work, Work::FreeText { .. }) {
        gateway.require_model()?;
    }
    let mut contents = vec![(Content::Request, keyring.encrypt_json(&Plan::context(&lease.id), &*plan)?)];
    if labels.metadata.is_some() || labels.case_ids.is_some() {
        contents.push((Content::Labels, keyring.encrypt_json(&Labels::context(&lease.id), &labels)?));
    }
    // With a worker free, the task is stored already leased, which saves the claim's commit.
    let slot = gateway.workers.slots.clone().try_acquire_owned().ok();
    lease.attempt = slot.is_some().into();
    let cases = serde_json::to_vec(plan.cases())?;
    let new = |budget| NewTask {
        lease: &lease,
        contents: &contents,
        cases: Cases { count: plan.cases().len() as i64, json: &cases },
        vendor_may_read: terms.policy.vendor_reads_tasks,
        budget,
        idempotency: idempotency.as_ref(),
    };
    let mut admission = gateway.store.admit_task(new(terms.budget())).await?;
    if let Admission::Refused(refusal) = admission
        && let Some(lifted) = terms.lifted_budget(refusal)
    {
        monitored.push(Report::monitored_limit("budget_exhausted"));
        admission = gateway.store.admit_task(new(Some(lifted))).await?;
    }
    match slot {
        _ if admission != Admission::Accepted => {}
        Some(slot) => worker::start(&gateway, lease.clone(), slot),
        None => gateway.workers.queued.notify_one(),
    }
    for report in monitored.into_iter().filter(|_| admission == Admission::Accepted) {
        // The task is accepted, and a defence that only monitors must not change that. The failure is logged.
        gateway.report(&lease, true, report).await.map_err(Problem::from).ok();
    }
    task_id_of(admission, &lease.id)
}
