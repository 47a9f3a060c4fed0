//! Wakes those who wait on a task when this process changes it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

/// Another process's changes send no signal, so waiters also look this often.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct Signals(Arc<Mutex<HashMap<String, watch::Sender<()>>>>);

pub(crate) struct Subscription {
    receiver: watch::Receiver<()>,
    /// Dropped after the receiver, so that it sees the true count of those left.
    _cleanup: Cleanup,
}

struct Cleanup(Signals, String);

impl Signals {
    fn senders(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Subscribe before reading the task, or a change in between is missed.
    pub(crate) fn subscribe(&self, task_id: &str) -> Subscription {
        let receiver = self.senders().entry(task_id.to_owned()).or_default().subscribe();
        Subscription { receiver, _cleanup: Cleanup(self.clone(), task_id.to_owned()) }
    }

    pub(crate) fn notify(&self, task_id: &str) {
        if let Some(sender) = self.senders().get(task_id) {
            sender.send_replace(());
        }
    }
}

impl Subscription {
    /// Returns when the task may have changed.
    pub(crate) async fn changed(&mut self) {
        tokio::time::timeout(POLL_INTERVAL, self.receiver.changed()).await.ok();
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let mut senders = self.0.senders();
        if senders.get(&self.1).is_some_and(watch::Sender::is_closed) {
            senders.remove(&self.1);
        }
    }
}
