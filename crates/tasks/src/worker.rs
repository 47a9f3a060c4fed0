//! Takes tasks from the queue, holds their leases while they run, and settles them.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use skillkeep_store::{Ending, LEASE_SECONDS, Lane, Lease, Status};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::run::{self, Start};
use crate::signals::Subscription;
use crate::slots::{Capacity, Slot, Slots};
use crate::{Code, Gateway, Problem, Result};

const IDLE_POLL: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(LEASE_SECONDS as u64 / 4);
/// A task that keeps taking its worker down must not be tried for ever.
const MAX_ATTEMPTS: i64 = 10;
/// A second apart, while the store is out. The run's result is worth keeping that long.
const SETTLING_TRIES: u32 = 60;

pub(crate) struct Workers {
    sandbox_slots: Arc<Slots>,
    model_slots: Arc<Slots>,
    pub capacity: Capacity,
    pub running: TaskTracker,
    pub background: TaskTracker,
}

impl Workers {
    pub(crate) fn new(capacity: Capacity) -> Self {
        let (sandbox_slots, model_slots) = (Slots::new(capacity.workers), Slots::new(capacity.model_tasks));
        Self { sandbox_slots, model_slots, capacity, running: TaskTracker::new(), background: TaskTracker::new() }
    }

    pub(crate) fn slots(&self, lane: Lane) -> &Arc<Slots> {
        match lane {
            Lane::Sandbox => &self.sandbox_slots,
            Lane::Model => &self.model_slots,
        }
    }

    pub(crate) fn wake(&self) {
        self.sandbox_slots.wake.notify_one();
        self.model_slots.wake.notify_one();
    }
}

pub(crate) async fn dispatch(gateway: Arc<Gateway>, lane: Lane) {
    let slots = gateway.workers.slots(lane);
    while let Some(Some(free)) = gateway.draining.run_until_cancelled(slots.free()).await {
        let busy = slots.busy_tenants();
        // A store error is logged as it becomes a problem.
        let Ok(claimed) = gateway.store.claim_task(lane, &busy).await.map_err(Problem::from) else {
            drop(free);
            gateway.draining.run_until_cancelled(sit_out_an_outage(&gateway)).await;
            continue;
        };
        if let Some(lease) = claimed {
            gateway.signals.notify(&lease.id);
            let slot = slots.assign(free, &lease.tenant_id);
            start(&gateway, Start { lease, lane, admitted: None }, slot);
            continue;
        }
        slots.note_empty(&busy);
        drop(free);
        // The cache drops idle skills only when it is touched.
        gateway.catalog.loaded.run_pending_tasks().await;
        tokio::select! {
            () = slots.wake.notified() => {}
            () = gateway.draining.cancelled() => {}
            () = sleep(IDLE_POLL) => {}
        }
    }
}

/// Leases have run out meanwhile, and workers that are alive must have time to renew theirs.
async fn sit_out_an_outage(gateway: &Gateway) {
    while gateway.store.ping().await.is_err() {
        sleep(IDLE_POLL).await;
    }
    sleep(RENEW_EVERY + IDLE_POLL).await;
}

pub(crate) fn start(gateway: &Arc<Gateway>, start: Start, slot: Slot) {
    let (owned, lease) = (gateway.clone(), start.lease.clone());
    let span = tracing::info_span!("task", id = lease.id, attempt = lease.attempt);
    // Before its submitter can cancel it.
    let subscription = gateway.signals.subscribe(&lease.id);
    let work = async move {
        let running = metrics::gauge!("skillkeep_tasks_running");
        running.increment(1);
        // If even the ending cannot be stored, the lease runs out and the task is taken up again.
        work(&owned, start, subscription).await.ok();
        owned.signals.notify(&lease.id);
        running.decrement(1);
        drop(slot);
    };
    gateway.workers.running.spawn(work.instrument(span));
}

async fn work(gateway: &Arc<Gateway>, start: Start, subscription: Subscription) -> Result<()> {
    let (job, lease, began) = (OnceLock::new(), &start.lease.clone(), Instant::now());
    let pauses = async { Ok::<_, Problem>(gateway.store.task(&lease.id).await?.map_or(0, |task| task.pauses)) };
    let ran = if lease.attempt > MAX_ATTEMPTS && lease.attempt - pauses.await? > MAX_ATTEMPTS {
        Err(Problem::internal("a task was interrupted too many times"))
    } else {
        // Dropping the run ends its model call and its sandboxes.
        tokio::select! {
            ran = run::run(gateway, start, &job) => ran,
            () = keep_lease(gateway, lease, subscription) => return Ok(()),
            () = gateway.shutdown.cancelled() => {
                Box::pin(gateway.store.requeue_task(lease, None)).await?;
                gateway.note_queued();
                return Ok(());
            }
        }
    };
    let ending = match ran {
        // An outage is no fault of the task, and nor is a wait for its state folder.
        Err(problem) if problem.code == Code::Unavailable => {
            // Each try may call the model again, so they grow rarer, up to some ten minutes apart.
            return Ok(Box::pin(gateway.store.requeue_task(lease, Some(5 << lease.attempt.min(7)))).await?);
        }
        ran => ran.unwrap_or_else(|problem| Ending { error: Some(problem.to_json().to_string()), ..Ending::default() }),
    };
    if !Box::pin(settle(gateway, lease, &ending)).await? {
        // It may be back in the queue.
        gateway.note_queued();
        return Ok(());
    }
    let problem = ending.error.as_deref().map(serde_json::from_str::<serde_json::Value>).transpose()?;
    let outcome = problem.as_ref().and_then(|it| it["code"].as_str()).unwrap_or(Status::Completed.as_str());
    metrics::counter!("skillkeep_tasks_total", "outcome" => outcome.to_owned()).increment(1);
    metrics::histogram!("skillkeep_task_duration_seconds").record(began.elapsed());
    match job.get() {
        Some(job) => Box::pin(job.reconcile(gateway)).await,
        None => Ok(()),
    }
}

/// False if the task is not this worker's to end.
async fn settle(gateway: &Gateway, lease: &Lease, ending: &Ending) -> Result<bool> {
    let mut failures = 0;
    loop {
        match gateway.store.finish_task(lease, ending).await.map_err(Problem::from) {
            Err(problem) if problem.code == Code::Unavailable && failures < SETTLING_TRIES => {
                failures += 1;
                gateway.shutdown.run_until_cancelled(sleep(Duration::from_secs(1))).await.ok_or(problem)?;
            }
            // A try that failed may have been committed all the same, and its files are then in use.
            Ok(false) if failures == 0 => {
                for file in &ending.files {
                    gateway.store.discard_blob(&file.id).await;
                }
                return Ok(false);
            }
            settled => return settled,
        }
    }
}

/// Returns when the task is cancelled, or another worker has it. An outage does not end it, as every write is fenced.
async fn keep_lease(gateway: &Gateway, lease: &Lease, mut subscription: Subscription) {
    let mut due = Instant::now() + RENEW_EVERY;
    loop {
        let is_held = if timeout_at(due, subscription.changed()).await.is_ok() && Instant::now() < due {
            gateway.store.task(&lease.id).await.map(|task| task.is_some_and(|task| task.status == Status::Running))
        } else {
            due = Instant::now() + RENEW_EVERY;
            Box::pin(gateway.store.renew_lease(lease)).await
        };
        if !is_held.map_err(Problem::from).unwrap_or(true) {
            return;
        }
    }
}
