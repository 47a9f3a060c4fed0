//! The extraction-input detector.

use std::borrow::Cow;
use std::sync::Arc;

use skillkeep_store::NewFinding;
use tokio::task::spawn_blocking;
use tower::ServiceExt;

use super::Admitted;
use crate::layer::Next;
use crate::plan::Work;
use crate::{Code, Gateway, Problem, Result};

pub(super) async fn detect_extraction(
    gateway: Arc<Gateway>,
    task: Admitted,
    next: Next<Admitted, String>,
) -> Result<String> {
    let (plan, lease) = (task.plan.clone(), &task.lease);
    // No model reads a direct call, and a case such as a phishing mail may well hold such words.
    if matches!(plan.work, Work::Operation { .. }) {
        return next.oneshot(task).await;
    }
    let files = plan.read_files(&gateway.store, &lease.tenant_id).await?;
    let detect = move || {
        let attached = files.iter().map(|file| encoding_rs::UTF_8.decode(&file.content).0);
        let mut texts = plan.texts().into_iter().map(Cow::Borrowed).chain(attached);
        texts
            .find_map(|text| skillkeep_guard::detect_extraction(&text).transpose())
            .transpose()
            .map_err(Problem::internal)
    };
    let Some(evidence) = spawn_blocking(detect).await?? else { return next.oneshot(task).await };
    let finding = NewFinding {
        skill_id: &lease.skill_id,
        tenant_id: &lease.tenant_id,
        task_id: None,
        kind: "extraction_refused",
        detail: &format!("A request asked for the skill: \"{evidence}\"."),
    };
    gateway.store.add_finding(finding, task.terms.policy.hold_on_extraction()).await?;
    Err(Code::ExtractionRefused.because("This request asks for the skill itself. You can only ask for its results."))
}
