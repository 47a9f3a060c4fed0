//! Trace redaction. Steps are redacted as they happen, since the customer can watch them live.

use std::sync::Arc;

use skillkeep_guard::{RawStep, Trace};
use skillkeep_store::Tier;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tower::ServiceExt;

use super::execute::Steps;
use super::{Job, Ran};
use crate::findings::Report;
use crate::layer::Next;
use crate::{Gateway, Result};

pub(super) async fn redact_trace(
    gateway: Arc<Gateway>,
    job: Arc<Job>,
    next: Next<(Arc<Job>, Steps), Ran>,
) -> Result<(Ran, Trace)> {
    let (sender, receiver) = mpsc::unbounded_channel();
    let (mut ran, (raw_steps, trace)) =
        tokio::try_join!(next.oneshot((job.clone(), sender)), follow(&gateway, &job, receiver))?;
    ran.record.add_steps(&raw_steps);
    Ok((ran, trace))
}

async fn follow(
    gateway: &Gateway,
    job: &Arc<Job>,
    mut steps: mpsc::UnboundedReceiver<RawStep>,
) -> Result<(Vec<RawStep>, Trace)> {
    let (mut raw_steps, mut trace, mut has_counted) = (Vec::new(), Trace::default(), false);
    while let Some(mut raw) = steps.recv().await {
        // At the output tier no event is stored at all, or the events' numbers would count the steps.
        if job.lease.tier >= Tier::Trace {
            let owned = job.clone();
            let step;
            (step, trace, raw) = spawn_blocking(move || (trace.add(&raw, &owned.filter).cloned(), trace, raw)).await?;
            // Before the step is shown, so that cancelling the task cannot avoid the finding.
            if trace.leak.is_match && !has_counted {
                report(gateway, job, &mut trace).await?;
                has_counted = true;
            }
            if let Some(step) = step {
                gateway.store.add_step_event(&job.lease, &step.encrypt(&gateway.store.keyring, &job.lease.id)?).await?;
                gateway.signals.notify(&job.lease.id);
            }
        }
        raw_steps.push(raw);
    }
    // One task counts once towards a hold.
    trace.leak.is_match = false;
    report(gateway, job, &mut trace).await?;
    Ok((raw_steps, trace))
}

async fn report(gateway: &Gateway, job: &Job, trace: &mut Trace) -> Result<()> {
    let Some(report) = Report::trace(&job.terms, &std::mem::take(&mut trace.leak)) else { return Ok(()) };
    Ok(gateway.report(&job.lease, true, report).await?)
}
