//! Gathers what the probe auditor reads of a request.

use std::sync::Arc;

use skillkeep_guard::{Batch, method_request};
use skillkeep_package::Exposure;
use tokio::task::spawn_blocking;
use tower::ServiceExt;

use super::Admitted;
use crate::findings::Report;
use crate::layer::Next;
use crate::plan::Work;
use crate::{Gateway, Result};

/// Up to this, looking for cases takes less time than waking another thread. It unpacks nothing, unlike the filter.
const SMALL_TEXT_BYTES: usize = 1 << 10;

pub(super) async fn find_cases(
    gateway: Arc<Gateway>,
    mut task: Admitted,
    next: Next<Admitted, String>,
) -> Result<String> {
    // A sealed skill is reached only through its operations, whose cases are audited as the agent sends them.
    if !task.terms.is_audited || (task.operation().is_none() && task.package.exposure == Exposure::Sealed) {
        return next.oneshot(task).await;
    }
    let files = match task.operation() {
        Some(_) => Vec::new(),
        None => task.plan.read_files(&gateway.store, &task.lease.tenant_id).await?,
    };
    let is_small = files.is_empty() && task.operation().is_none() && task.plan.text_bytes() <= SMALL_TEXT_BYTES;
    let find = move || {
        let batch = match &task.plan.work {
            Work::Operation { cases, .. } => task.operation().map(|operation| Batch::of_cases(operation, cases)),
            Work::FreeText { input, turns, .. } => {
                task.reports.extend(method_request(input).map(|excerpt| Report::method_request(&task.terms, excerpt)));
                let batch = Batch::of_task(input, &Vec::from_iter(files.iter().map(|file| file.content.as_slice())));
                Some(batch.after_turns(turns.iter().map(|turn| turn.text.as_str())))
            }
        };
        Admitted { batch: batch.map(Arc::new), ..task }
    };
    next.oneshot(if is_small { find() } else { spawn_blocking(find).await? }).await
}
