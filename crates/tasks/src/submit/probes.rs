//! Gathers what the probe auditor reads of a request.

use std::sync::Arc;

use skillkeep_guard::{Batch, method_request};
use skillkeep_package::Exposure;
use tower::ServiceExt;

use super::Admitted;
use crate::compute::compute;
use crate::findings::Report;
use crate::layer::Next;
use crate::plan::Work;
use crate::{Gateway, Result};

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
    // Unlike the detector, it unpacks nothing.
    let is_quick = task.plan.is_short();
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
    next.oneshot(compute(is_quick, find).await?).await
}
