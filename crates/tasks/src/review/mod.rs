//! Work off the request path: the audit of all customers' cases together, and the exposure meter.

mod meter;
mod pool;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Gateway, Result};

const IDLE_POLL: Duration = Duration::from_millis(500);
/// A rest this many times as long as the work leaves most of a core to tasks.
const REST_FACTOR: u32 = 4;
const MIN_REST: Duration = Duration::from_millis(100);
const MAX_REST: Duration = Duration::from_secs(30);

pub(crate) async fn keep_reviewing(gateway: Arc<Gateway>) {
    let forever = async {
        loop {
            let start = Instant::now();
            // A failure is logged as it becomes a problem, and the review is due again when its lease ends.
            let has_worked = review_next(&gateway).await.unwrap_or(false);
            sleep(if has_worked { (start.elapsed() * REST_FACTOR).clamp(MIN_REST, MAX_REST) } else { IDLE_POLL }).await;
        }
    };
    gateway.shutdown.run_until_cancelled(forever).await;
}

/// False if no skill was waiting.
async fn review_next(gateway: &Gateway) -> Result<bool> {
    let Some(review) = gateway.store.claim_review().await? else { return Ok(false) };
    let is_complete = pool::audit(gateway, &review.skill_id).await?;
    meter::measure(gateway, &review).await?;
    gateway.store.end_review(&review, is_complete).await?;
    Ok(true)
}
