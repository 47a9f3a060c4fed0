//! Keeps CPU-heavy work off the async threads.

use crate::Result;

/// Work that takes less time than waking another thread runs here.
pub(crate) async fn compute<T: Send + 'static>(is_quick: bool, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(if is_quick { work() } else { tokio::task::spawn_blocking(work).await? })
}
