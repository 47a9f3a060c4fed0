//! How many tasks a process runs at once, and how many of those one tenant may have.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

#[derive(Clone, Copy)]
pub struct Capacity {
    /// Tasks that may have sandboxes at once.
    pub workers: usize,
    /// Tasks that start with the model, and may be running at once.
    pub model_tasks: usize,
    /// For each tenant.
    pub max_queued: u32,
}

/// Those of one lane.
pub(crate) struct Slots {
    all: Arc<Semaphore>,
    size: usize,
    tenants: Mutex<Tenants>,
    /// There may be a task to claim.
    pub wake: Notify,
}

#[derive(Default)]
struct Tenants {
    shares: HashMap<String, Arc<Semaphore>>,
    /// The part of each share that running tasks may wait for. The rest is for the tenant's queue.
    waiting_rooms: HashMap<String, Arc<Semaphore>>,
    /// Their new tasks must not overtake those in the queue.
    queueing: HashSet<String>,
}

/// One that is not yet any tenant's.
pub(crate) struct FreeSlot {
    _permit: OwnedSemaphorePermit,
}

pub(crate) struct Slot {
    _free: FreeSlot,
    share: Option<OwnedSemaphorePermit>,
    slots: Arc<Slots>,
}

pub(crate) struct LateSlot {
    _slot: Slot,
    _place: OwnedSemaphorePermit,
}

impl Slots {
    pub(crate) fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { all: Arc::new(Semaphore::new(size)), size, tenants: Mutex::default(), wake: Notify::new() })
    }

    fn tenants(&self) -> MutexGuard<'_, Tenants> {
        self.tenants.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A quarter is kept from each tenant, so that its long tasks cannot make all others wait.
    fn share_of(&self, tenant_id: &str) -> Arc<Semaphore> {
        let new = || Arc::new(Semaphore::new(self.size - self.size / 4));
        self.tenants().shares.entry(tenant_id.to_owned()).or_insert_with(new).clone()
    }

    /// For a new task.
    pub(crate) fn try_take(self: &Arc<Self>, tenant_id: &str) -> Option<Slot> {
        if self.tenants().queueing.contains(tenant_id) {
            return None;
        }
        let share = self.share_of(tenant_id).try_acquire_owned().ok()?;
        Some(Slot {
            _free: FreeSlot { _permit: self.all.clone().try_acquire_owned().ok()? },
            share: Some(share),
            slots: self.clone(),
        })
    }

    /// For a running task that now needs one.
    pub(crate) async fn take(self: &Arc<Self>, tenant_id: &str) -> Option<LateSlot> {
        let new = || Arc::new(Semaphore::new((self.size * 5 / 8).max(1)));
        let room = self.tenants().waiting_rooms.entry(tenant_id.to_owned()).or_insert_with(new).clone();
        let (place, share) = (room.acquire_owned().await.ok()?, self.share_of(tenant_id).acquire_owned().await.ok());
        Some(LateSlot { _slot: Slot { _free: self.free().await?, share, slots: self.clone() }, _place: place })
    }

    pub(crate) async fn free(&self) -> Option<FreeSlot> {
        self.all.clone().acquire_owned().await.ok().map(|permit| FreeSlot { _permit: permit })
    }

    /// The task is claimed already, so it runs even if its tenant's share has filled meanwhile.
    pub(crate) fn assign(self: &Arc<Self>, free: FreeSlot, tenant_id: &str) -> Slot {
        Slot { _free: free, share: self.share_of(tenant_id).try_acquire_owned().ok(), slots: self.clone() }
    }

    pub(crate) fn note_queued(&self, tenant_id: &str) {
        self.tenants().queueing.insert(tenant_id.to_owned());
    }

    /// Those who have all of their share.
    pub(crate) fn busy_tenants(&self) -> Vec<String> {
        let Tenants { shares, waiting_rooms, .. } = &mut *self.tenants();
        waiting_rooms.retain(|_, room| Arc::strong_count(room) > 1);
        shares.retain(|_, share| Arc::strong_count(share) > 1);
        shares.iter().filter(|(_, share)| share.available_permits() == 0).map(|(id, _)| id.clone()).collect()
    }

    /// Nothing was queued, but for the `busy` tenants.
    pub(crate) fn note_empty(&self, busy: &[String]) {
        self.tenants().queueing.retain(|id| busy.contains(id));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let was_full = self.share.take().is_some_and(|share| share.semaphore().available_permits() == 0);
        if was_full {
            self.slots.wake.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_tenants_running_tasks_leave_part_of_its_share_to_its_queue_and_a_quarter_to_others() {
        let slots = Slots::new(16);
        let late = Vec::from_iter((0..16).filter_map(|_| slots.take("a").now_or_never()));
        let [own, others] = ["a", "b"].map(|tenant| Vec::from_iter((0..16).filter_map(|_| slots.try_take(tenant))));
        assert_eq!([late.len(), own.len(), others.len()], [10, 2, 4]);
        assert_eq!(slots.busy_tenants(), ["a"]);
    }
}
