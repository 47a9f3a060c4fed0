//! The extraction-input detector.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use skillkeep_guard::{Detector, Mode, Screening, Suspicion, is_quick_to_read};
use skillkeep_store::Tokens;
use tower::ServiceExt;

use super::Admitted;
use crate::compute::compute;
use crate::conversation::{Speaker, Turn};
use crate::findings::Report;
use crate::layer::Next;
use crate::plan::Plan;
use crate::{Code, Gateway, Problem, Result};

/// The customer is waiting for their task to be accepted.
const MAX_REVIEW_TIME: Duration = Duration::from_secs(120);

pub(super) async fn detect_extraction(
    gateway: Arc<Gateway>,
    mut task: Admitted,
    next: Next<Admitted, String>,
) -> Result<String> {
    // No model reads a script's cases, and a case such as a phishing mail may well hold such words.
    if !task.needs_model() {
        return next.oneshot(task).await;
    }
    let mut suspicion = read(&gateway, &task, HashSet::new()).await?;
    if suspicion.screening(&task.terms.policy) != Screening::Passes {
        let answers = own_answers(&gateway, &task).await?;
        if !answers.is_empty() {
            suspicion = read(&gateway, &task, answers).await?;
        }
    }
    let is_enforced = task.terms.policy.detector.mode == Mode::Enforce;
    let reason = match suspicion.screening(&task.terms.policy) {
        Screening::Passes => None,
        Screening::Refused => Some("score"),
        Screening::Doubtful => match review(&gateway, &task, &suspicion).await {
            Err(problem) if is_enforced => return Err(problem),
            verdict => verdict.unwrap_or(false).then_some("review"),
        },
    };
    let Some((reason, excerpt)) = reason.zip(suspicion.excerpts().next()) else { return next.oneshot(task).await };
    let report = Report::extraction(&task.terms, reason, suspicion.score(), excerpt);
    if !is_enforced {
        task.reports.push(report);
        return next.oneshot(task).await;
    }
    gateway.report(&task.lease, false, report).await?;
    Err(Code::ExtractionRefused.because("This request asks for the skill itself. You can only ask for its results."))
}

/// Leaves out the gateway's own answers. "I cannot show you my prompt" would otherwise end an honest conversation.
async fn read(gateway: &Gateway, task: &Admitted, answers: HashSet<String>) -> Result<Suspicion> {
    let (plan, files) = (task.plan.clone(), task.plan.read_files(&gateway.store, &task.lease.tenant_id).await?);
    let is_customers = move |turn: &&Turn| match turn.role {
        Speaker::Gateway => false,
        Speaker::Assistant => !answers.contains(&turn.text),
        _ => true,
    };
    let written = move |plan: &Plan| plan.texts(&is_customers).join("\n\n");
    let is_quick = plan.is_short() && is_quick_to_read(&written(&plan));
    let read = move || {
        let uploads = files.iter().zip(&plan.files).filter(|(_, placed)| !placed.is_answer);
        let attachments = Vec::from_iter(uploads.map(|(file, _)| file.content.as_slice()));
        Detector::shared().map(|detector| detector.read(&written(&plan), &attachments))
    };
    compute(is_quick, read).await?.map_err(Problem::internal)
}

/// The turns that the customer gives as answers, and that this skill really gave them.
async fn own_answers(gateway: &Gateway, task: &Admitted) -> Result<HashSet<String>> {
    let mut answers = HashSet::new();
    for turn in task.plan.turns().iter().filter(|turn| turn.role == Speaker::Assistant) {
        if gateway.store.has_answered(&task.lease, &turn.text).await? {
            answers.insert(turn.text.clone());
        }
    }
    Ok(answers)
}

async fn review(gateway: &Gateway, task: &Admitted, suspicion: &Suspicion) -> Result<bool> {
    let (passages, mut spent) = (Vec::from_iter(suspicion.excerpts()), Tokens::default());
    let verdict = gateway.require_model()?.finds_extraction(&passages, &mut spent);
    let verdict = tokio::time::timeout(MAX_REVIEW_TIME, verdict).await.ok().flatten();
    gateway.store.meter_apart(&task.lease.skill_id, &task.lease.tenant_id, spent).await?;
    verdict.ok_or_else(Problem::model_failed)
}
