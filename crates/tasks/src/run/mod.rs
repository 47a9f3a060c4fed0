//! The way out: from a stored task to what its customer is sent.
//!
//! Thousands of tasks can wait on the model at once, so what runs before or after that wait is boxed, here and in the worker.

mod effects;
mod execute;
mod filtering;
mod overseer;
mod redact;
mod release;

use std::sync::{Arc, OnceLock};

use skillkeep_agent::InputFile;
use skillkeep_guard::{Filter, RawOutput, RawRecord, RawStep, Twin, Writing, is_quick_to_read};
use skillkeep_store::{Decision, Ending, Lane, Lease, Refusal, StateCommit, Store, StoreError, Tier};
use tokio::sync::mpsc;
use tower::{ServiceBuilder, ServiceExt};

use self::effects::Footing;
use self::filtering::Told;
use crate::catalog::{Guarded, Hosted};
use crate::compute::compute;
use crate::layer::{last, stage};
use crate::plan::Plan;
use crate::{Gateway, Result, Spoken, Terms, canary};

pub(crate) struct Start {
    pub lease: Lease,
    pub lane: Lane,
    /// For a task that starts as it is admitted.
    pub admitted: Option<(Terms, Arc<Plan>)>,
}

pub(crate) struct Job {
    lease: Lease,
    lane: Lane,
    terms: Terms,
    hosted: Arc<Hosted>,
    plan: Arc<Plan>,
    files: Vec<InputFile>,
    canary: Option<String>,
    filter: Filter,
    action_filter: Filter,
    /// For a skill with actions or state.
    footing: Option<Footing>,
}

impl Job {
    /// After its ending is stored.
    pub(crate) async fn reconcile(&self, gateway: &Gateway) -> Result<()> {
        let Some(footing) = &self.footing else { return Ok(()) };
        // Another may have been waiting for its state folder.
        gateway.note_queued();
        footing.reconcile(gateway, &self.lease, &self.hosted.skill.package).await.map(drop)
    }

    /// The output tier gets no text from a turn that ends in a tool call, and nobody knows that until the turn ends.
    fn streams_text(&self) -> bool {
        self.plan.streams_text && self.lease.tier >= Tier::Trace && self.terms.policy.trace.allows_live_text()
    }
}

enum Happening {
    Step(RawStep),
    Writing(Writing),
}

type Happenings = mpsc::UnboundedSender<Happening>;

/// A run that has ended, well or not. None of it can be sent yet.
struct Ran {
    output: Result<RawOutput>,
    decisions: i64,
    received: Vec<Decision>,
    state: Option<StateCommit>,
    twin: Option<Twin>,
    record: RawRecord,
    told: Told,
    spoken: Spoken,
}

/// The filter is outermost: it alone makes the task's ending, so nothing is stored for a customer without it.
pub(crate) async fn run(gateway: &Arc<Gateway>, start: Start, prepared: &OnceLock<Arc<Job>>) -> Result<Ending> {
    let job = Arc::new(Box::pin(prepare(gateway, start)).await?);
    let stack = ServiceBuilder::new()
        .layer(stage(gateway, release::filter_and_project))
        .layer(stage(gateway, redact::redact_progress))
        .service(last(gateway, execute::execute));
    stack.oneshot(prepared.get_or_init(|| job).clone()).await
}

/// The grant is read again, as it may have been held or revoked while the task was queued.
async fn read_again(store: &Store, lease: &Lease) -> Result<(Terms, Arc<Plan>)> {
    let skill = store.skill(&lease.skill_id).await?.ok_or(Refusal::NoGrant)?;
    let terms = Terms::of(store, &skill, &lease.tenant_id).await?;
    Ok((terms, Arc::new(Plan::read(store, &lease.id).await?.ok_or(StoreError::Damaged)?)))
}

async fn prepare(gateway: &Gateway, Start { lease, lane, admitted }: Start) -> Result<Job> {
    let store = &gateway.store;
    let (terms, plan) = match admitted {
        Some(admitted) => admitted,
        None => read_again(store, &lease).await?,
    };
    let hosted = gateway.load(&lease.skill_id, lease.version).await?;
    let files = plan.read_files(store, &lease.tenant_id).await?;
    let canary =
        hosted.guarded.in_output.as_ref().map(|_| canary(store, &lease.skill_id, &lease.tenant_id)).transpose()?;
    let footing = match &hosted.skill.package {
        package if package.reaches_out() => Some(Footing::read(gateway, &lease, &terms, package).await?),
        _ => None,
    };
    let written = |plan: &Plan| plan.texts(|_| true).join("\n");
    let is_simple = footing.is_none() && hosted.guarded.in_output.as_ref().is_none_or(|it| it.is_quick);
    let is_quick = is_simple && plan.is_short() && is_quick_to_read(&written(&plan));
    let with_filter = move || {
        let with_state = footing.as_ref().map(|footing| footing.guarded(&hosted.skill.package)).transpose()?.flatten();
        let Guarded { in_output, in_actions } = with_state.unwrap_or_else(|| hosted.guarded.clone());
        let written = written(&plan);
        let sent: Vec<&[u8]> = files.iter().map(|file| file.content.as_slice()).chain([written.as_bytes()]).collect();
        let [filter, action_filter] =
            [in_output, in_actions].map(|it| Filter::new(it, terms.policy.clone(), canary.as_deref(), &sent));
        Ok(Job { lease, lane, terms, hosted, plan, files, canary, filter, action_filter, footing })
    };
    compute(is_quick, with_filter).await?
}
