//! Passes of the output filter, with the customer's ledger kept and the vendor told before anything is released.

use std::sync::Arc;

use skillkeep_guard::{Filter, Leak, Pass, Received};
use skillkeep_store::Lease;

use super::Job;
use crate::compute::compute;
use crate::findings::Report;
use crate::{Gateway, Result};

/// What this task's passes have reported. Text that is sent as it is written passes again at the end.
#[derive(Default)]
pub(super) struct Told(Vec<Leak>);

/// What a pass is over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Matter {
    Output,
    /// See [`skillkeep_guard::is_quick_to_read`].
    QuickOutput,
    ActionArguments,
}

impl Matter {
    fn filter(self, job: &Job) -> &Filter {
        if self == Self::ActionArguments { &job.action_filter } else { &job.filter }
    }
}

/// Tasks that run at once must not each get the whole allowance, so a pass on an outdated ledger is made again.
pub(super) async fn filtered<T: Send + 'static>(
    matter: Matter,
    gateway: &Gateway,
    job: &Arc<Job>,
    told: &mut Told,
    work: impl Fn(&mut Pass<'_>) -> T + Send + Sync + 'static,
) -> Result<T> {
    if !matter.filter(job).is_watching() {
        return Ok(work(&mut matter.filter(job).pass(None)));
    }
    let (store, Lease { skill_id, tenant_id, .. }, work) = (&gateway.store, &job.lease, Arc::new(work));
    loop {
        let (revision, stored) = store.received_pieces(skill_id, tenant_id).await?;
        let received =
            stored.map(|stored| Received::decrypt(&store.keyring, skill_id, tenant_id, &stored)).transpose()?;
        let (owned, work, received) = (job.clone(), work.clone(), received.unwrap_or_default());
        let is_quick = matter == Matter::QuickOutput && job.filter.is_quick(&received);
        let (released, (leak, grown)) = compute(is_quick, move || {
            // The owner has the skill already.
            let mut pass = matter.filter(&owned).pass(owned.terms.limits.as_ref().map(|_| &received));
            (work(&mut pass), pass.finish())
        })
        .await?;
        if let Some(grown) = grown.map(|grown| grown.encrypt(&store.keyring, skill_id, tenant_id)).transpose()?
            && !store.replace_received_pieces(skill_id, tenant_id, revision, &grown).await?
        {
            continue;
        }
        return told.tell(gateway, job, leak).await.map(|()| released);
    }
}

impl Told {
    async fn tell(&mut self, gateway: &Gateway, job: &Job, mut leak: Leak) -> Result<()> {
        // One task counts once towards a hold.
        leak.is_match &= !self.0.iter().any(|earlier| earlier.is_match);
        if (leak.is_match || self.0.iter().all(|earlier| leak.adds_to(earlier)))
            && let Some(report) = Report::output(&job.terms, &leak)
        {
            gateway.report(&job.lease, true, report).await?;
            self.0.push(leak);
        }
        Ok(())
    }
}
