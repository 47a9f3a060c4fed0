//! Keeps heavy work off the async threads.

use crate::Result;

/// Up to this, reading a text takes less time than waking another thread.
const SMALL_TEXT_BYTES: usize = 1 << 10;

/// `bytes` is how much text the work reads, or `usize::MAX` if that is not known.
pub(crate) async fn compute<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(if bytes <= SMALL_TEXT_BYTES { work() } else { tokio::task::spawn_blocking(work).await? })
}
