//! Delivers events to webhooks: signed, and retried.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use skillkeep_store::Delivery;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::{Gateway, Problem, Result};

/// Between attempts: about a day and a half in all.
const WAIT_SECONDS: [i64; 8] = [2, 10, 60, 300, 1_800, 7_200, 28_800, 86_400];
const IDLE_POLL: Duration = Duration::from_millis(500);
const WEBHOOKS_AT_ONCE: usize = 64;

/// Each webhook has one attempt at a time, so a slow one holds up no other.
pub(crate) async fn keep_delivering(gateway: Arc<Gateway>) {
    let (mut attempts, mut busy) = (JoinSet::new(), HashMap::new());
    while !gateway.shutdown.is_cancelled() {
        // A failure is logged as it becomes a problem, and the event is due again when its lease ends.
        if busy.len() < WEBHOOKS_AT_ONCE
            && let Ok(Some(delivery)) =
                gateway.store.claim_delivery(&Vec::from_iter(busy.values().cloned())).await.map_err(Problem::from)
        {
            let webhook_id = delivery.webhook_id.clone();
            busy.insert(attempts.spawn(attempt(gateway.clone(), delivery)).id(), webhook_id);
            continue;
        }
        tokio::select! {
            Some(ended) = attempts.join_next_with_id() => {
                busy.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
            }
            () = gateway.shutdown.cancelled() => {}
            () = sleep(IDLE_POLL) => {}
        }
    }
}

async fn attempt(gateway: Arc<Gateway>, delivery: Delivery) -> Result<()> {
    let error = gateway.courier.send(&delivery, gateway.store.now()).await?;
    let wait = WAIT_SECONDS.get(delivery.attempt as usize - 1).filter(|_| error.is_some());
    Ok(gateway.store.end_attempt(&delivery, error.as_deref(), wait.copied()).await?)
}
