//! Wakes those who wait on a task when it changes, in this process and in the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use skillkeep_store::{Presence, new_id};
use tokio::sync::{mpsc, watch};

use crate::{Gateway, Problem};

/// News can be lost with the process that had it, so waiters also look this often.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// In place of a task's id: something was queued.
const QUEUE: &str = "queue";
const IDS_IN_A_MESSAGE: usize = 150;
const RECONNECTION_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub(crate) struct Signals(Arc<Shared>);

#[derive(Default)]
struct Shared {
    senders: Mutex<HashMap<String, watch::Sender<()>>>,
    /// What the other processes are yet to be told. It is unset if there is no telling them.
    outbox: OnceLock<mpsc::UnboundedSender<String>>,
}

pub(crate) struct Subscription {
    receiver: watch::Receiver<()>,
    /// Dropped after the receiver, so that it sees the true count of those left.
    _cleanup: Cleanup,
}

struct Cleanup(Signals, String);

impl Signals {
    fn senders(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<()>>> {
        self.0.senders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Subscribe before reading the task, or a change in between is missed.
    pub(crate) fn subscribe(&self, task_id: &str) -> Subscription {
        let receiver = self.senders().entry(task_id.to_owned()).or_default().subscribe();
        Subscription { receiver, _cleanup: Cleanup(self.clone(), task_id.to_owned()) }
    }

    pub(crate) fn notify(&self, task_id: &str) {
        self.0.outbox.get().map(|outbox| outbox.send(task_id.to_owned()));
        self.notify_here(task_id);
    }

    fn notify_here(&self, task_id: &str) {
        if let Some(sender) = self.senders().get(task_id) {
            sender.send_replace(());
        }
    }
}

impl Gateway {
    pub(crate) fn note_queued(&self) {
        self.workers.wake();
        self.signals.notify(QUEUE);
    }
}

/// Carries signals between processes. Each message starts with its sender's name, so that it can ignore its own.
pub(crate) async fn keep_in_touch(gateway: Arc<Gateway>, mut presence: Presence) {
    let (name, signals, (outbox, mut untold)) = (new_id("node"), &gateway.signals, mpsc::unbounded_channel());
    if gateway.store.carries_news() {
        signals.0.outbox.get_or_init(|| outbox);
    }
    let tell = async {
        let mut ids = Vec::new();
        while untold.recv_many(&mut ids, IDS_IN_A_MESSAGE).await > 0 {
            // A failure is logged as it becomes a problem, and what was waiting is left to be found by looking.
            if gateway.store.tell_all(&format!("{name} {}", ids.join(" "))).await.map_err(Problem::from).is_err() {
                while untold.try_recv().is_ok() {}
            }
            ids.clear();
        }
    };
    let listen = async {
        loop {
            match presence.next_news(&gateway.store).await.map_err(Problem::from) {
                Ok(Some(news)) if news.starts_with(&name) => {}
                Ok(Some(news)) => news
                    .split(' ')
                    .for_each(|id| if id == QUEUE { gateway.workers.wake() } else { signals.notify_here(id) }),
                Ok(None) => signals.senders().values().for_each(|sender| sender.send_replace(())),
                Err(_) => tokio::time::sleep(RECONNECTION_WAIT).await,
            }
        }
    };
    tokio::join!(tell, listen);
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
