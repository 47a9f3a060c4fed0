//! Trace redaction. Steps are redacted as they happen, since the customer can watch them live.

use std::sync::Arc;

use skillkeep_guard::{RawStep, Trace};
use skillkeep_store::Tier;
use tokio::sync::mpsc;
use tower::ServiceExt;

use super::execute::Steps;
use super::{Job, Ran};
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
    job: &Job,
    mut steps: mpsc::UnboundedReceiver<RawStep>,
) -> Result<(Vec<RawStep>, Trace)> {
    let (mut raw_steps, mut trace, mut is_reported) = (Vec::new(), Trace::default(), false);
    while let Some(raw) = steps.recv().await {
        // At the output tier no event is stored at all, or the events' numbers would count the steps.
        if job.lease.tier >= Tier::Trace
            && let Some(step) = trace.add(&raw, &job.filter)
        {
            let step = step.encrypt(&gateway.store.keyring, &job.lease.id)?;
            // Before the step is shown, so that cancelling the task cannot avoid the finding.
            if let Some(detail) = trace.leak.finding().filter(|_| !is_reported) {
                job.report(gateway, "trace_redacted", &detail, job.terms.policy.hold_on_redaction()).await?;
                is_reported = true;
            }
            gateway.store.add_step_event(&job.lease, &step).await?;
            gateway.signals.notify(&job.lease.id);
        }
        raw_steps.push(raw);
    }
    Ok((raw_steps, trace))
}
