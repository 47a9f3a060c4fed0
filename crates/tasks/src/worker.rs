//! Takes tasks from the queue, holds their leases while they run, and settles them.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use skillkeep_store::{Ending, LEASE_SECONDS, Lease, Status};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::{Gateway, Problem, Result, run};

const IDLE_POLL: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(LEASE_SECONDS as u64 / 4);
/// A task that keeps taking its worker down must not be tried for ever.
const MAX_ATTEMPTS: i64 = 5;

pub(crate) struct Workers {
    pub slots: Arc<Semaphore>,
    pub queued: Notify,
    pub tracker: TaskTracker,
}

impl Workers {
    pub(crate) fn new(count: usize) -> Self {
        Self { slots: Arc::new(Semaphore::new(count)), queued: Notify::new(), tracker: TaskTracker::new() }
    }
}

pub(crate) async fn dispatch(gateway: Arc<Gateway>) {
    while let Some(Ok(slot)) = gateway.shutdown.run_until_cancelled(gateway.workers.slots.clone().acquire_owned()).await
    {
        // A store error is logged as it becomes a problem. The queue is tried again after the pause.
        if let Ok(Some(lease)) = gateway.store.claim_task().await.map_err(Problem::from) {
            gateway.signals.notify(&lease.id);
            start(&gateway, lease, slot);
            continue;
        }
        drop(slot);
        // The cache drops idle skills only when it is touched.
        gateway.catalog.loaded.run_pending_tasks().await;
        tokio::select! {
            () = gateway.workers.queued.notified() => {}
            () = gateway.shutdown.cancelled() => {}
            () = sleep(IDLE_POLL) => {}
        }
    }
}

pub(crate) fn start(gateway: &Arc<Gateway>, lease: Lease, slot: OwnedSemaphorePermit) {
    let (owned, span) = (gateway.clone(), tracing::info_span!("task", id = lease.id));
    let work = async move {
        // If even the ending cannot be stored, the lease runs out and the task is taken up again.
        work(&owned, &lease).await.ok();
        owned.signals.notify(&lease.id);
        drop(slot);
    };
    gateway.workers.tracker.spawn(work.instrument(span));
}

async fn work(gateway: &Arc<Gateway>, lease: &Lease) -> Result<()> {
    let job = OnceLock::new();
    let pauses = async { Ok::<_, Problem>(gateway.store.task(&lease.id).await?.map_or(0, |task| task.pauses)) };
    let ran = if lease.attempt > MAX_ATTEMPTS && lease.attempt - pauses.await? > MAX_ATTEMPTS {
        Err(Problem::internal("a task was interrupted too many times"))
    } else {
        // Dropping the run ends its model call and its sandboxes.
        tokio::select! {
            ran = run::run(gateway, lease, &job) => ran,
            lost = keep_lease(gateway, lease) => match lost {
                Ok(()) => return Ok(()),
                Err(problem) => Err(problem),
            },
            () = gateway.shutdown.cancelled() => return Ok(gateway.store.requeue_task(lease).await?),
        }
    };
    let ending =
        ran.unwrap_or_else(|problem| Ending { error: Some(problem.to_json().to_string()), ..Ending::default() });
    if !gateway.store.finish_task(lease, &ending).await? {
        for file in &ending.files {
            gateway.store.discard_blob(&file.id).await;
        }
        // It may be back in the queue.
        gateway.workers.queued.notify_one();
    } else if let Some(job) = job.get() {
        job.reconcile(gateway).await?;
    }
    Ok(())
}

/// Returns when the task is cancelled, or another worker has it.
async fn keep_lease(gateway: &Gateway, lease: &Lease) -> Result<()> {
    let (mut subscription, mut renewed) = (gateway.signals.subscribe(&lease.id), Instant::now());
    loop {
        subscription.changed().await;
        let is_held = if renewed.elapsed() >= RENEW_EVERY {
            renewed = Instant::now();
            gateway.store.renew_lease(lease).await?
        } else {
            gateway.store.task(&lease.id).await?.is_some_and(|task| task.status == Status::Running)
        };
        if !is_held {
            return Ok(());
        }
    }
}
