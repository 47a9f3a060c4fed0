//! Removes what has expired and sums the ledger, in the background.

use std::sync::Arc;
use std::time::Duration;

use crate::{Gateway, Problem};

const IDLE_POLL: Duration = Duration::from_secs(5);

pub(crate) async fn keep_up(gateway: Arc<Gateway>) {
    let forever = async {
        loop {
            // A failure is logged as it becomes a problem, and the same rows are due at the next try.
            let done = [gateway.store.expire().await, gateway.store.sum_ledger().await];
            if !done.map(|it| it.map_err(Problem::from).unwrap_or(false)).contains(&true) {
                tokio::time::sleep(IDLE_POLL).await;
            }
        }
    };
    gateway.shutdown.run_until_cancelled(forever).await;
}
