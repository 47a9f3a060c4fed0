//! Runs the task, and then its twin.

use std::sync::Arc;

use skillkeep_agent::{Agent, Assignment, Briefing, Recall, RunError, call_operation};
use skillkeep_guard::{RawOutput, RawRecord, Twin};
use skillkeep_store::{StateCommit, StoreError, Tier, Tokens};
use tokio::sync::mpsc;

use super::effects::Passage;
use super::overseer::Overseer;
use super::{Happening, Happenings, Job, Ran};
use crate::conversation::transcript;
use crate::findings::Report;
use crate::plan::Work;
use crate::{Code, Gateway, Problem, Result};

pub(super) async fn execute(gateway: Arc<Gateway>, (job, happenings): (Arc<Job>, Happenings)) -> Result<Ran> {
    let passage = Passage::open(&gateway, &job).await.map_err(explain)?;
    let (skill, mut overseer) = (&job.hosted.skill, Overseer::new(&gateway, &job, happenings, passage.as_ref()));
    let agent = Agent { model: gateway.model.as_ref(), limits: gateway.agent_limits, supervisor: &overseer };
    let (mut twin, mut state) = (None, None);
    let output = match &job.plan.work {
        Work::Operation { name, cases, .. } => {
            let operation = skill.package.operation(name).ok_or(StoreError::Damaged)?;
            with_state(
                Box::pin(call_operation(&agent, skill, operation, cases, &job.files)).await,
                &passage,
                &mut state,
            )
            .await
        }
        Work::FreeText { input, collect, turns } => {
            let (policy, input) = (&job.terms.policy, &transcript(turns, input));
            let rewritten =
                if policy.prompt.rewrite_task { Some(Box::pin(rewrite(&gateway, &job, input)).await?) } else { None };
            let assignment = &Assignment { input: rewritten.as_ref().unwrap_or(input), files: &job.files, collect };
            let briefing = Briefing {
                card: policy.card(&skill.package.card),
                policy: policy.prompt,
                canary: job.canary.as_deref(),
            };
            let output = with_state(agent.run(assignment, skill, &briefing).await, &passage, &mut state).await;
            if output.is_ok() && job.lease.tier == Tier::Differential {
                overseer.give_up_its_sandbox();
                twin = Some(Box::pin(run_twin(&gateway, &job, assignment)).await?);
            }
            output
        }
    };
    let mut record = RawRecord::default();
    if let Err(RunError::Script { reason, stderr }) = &output {
        record.set_script_errors(stderr);
        Box::pin(gateway.report(&job.lease, true, Report::failed_script(reason))).await?;
    }
    let output = match output {
        // It is run again, rather than failed.
        Err(RunError::Store(error)) if error.is_passing() => return Err(error.into()),
        output => output,
    };
    let (decisions, received) = overseer.finish();
    Ok(Ran {
        output: output.map_err(explain),
        decisions,
        received,
        state,
        twin,
        record,
        told: Default::default(),
        spoken: Default::default(),
    })
}

/// A run has not succeeded until its changes of state are approved.
async fn with_state(
    output: std::result::Result<RawOutput, RunError>,
    passage: &Option<Passage<'_>>,
    state: &mut Option<StateCommit>,
) -> std::result::Result<RawOutput, RunError> {
    if let (Ok(_), Some(passage)) = (&output, passage) {
        *state = Box::pin(passage.state_to_commit()).await?;
    }
    output
}

async fn rewrite(gateway: &Gateway, job: &Job, input: &str) -> Result<String> {
    let (mut spent, recall) = (Tokens::default(), job.footing.as_ref().map(|footing| &footing.recall));
    if let Some(earlier) = recall.and_then(Recall::rewritten_task) {
        return Ok(earlier);
    }
    let rewritten = gateway.require_model()?.rewrite(input, &mut spent).await;
    gateway.store.meter(&job.lease.id, spent, false).await?;
    let rewritten = rewritten.ok_or_else(Problem::model_failed)?;
    recall.inspect(|recall| recall.keep_rewritten_task(&rewritten));
    Ok(rewritten)
}

/// A twin that cannot finish is a result worth seeing, so only a failure of the gateway itself fails the task.
async fn run_twin(gateway: &Gateway, job: &Job, assignment: &Assignment<'_>) -> Result<Twin> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let supervisor = &Overseer::of_twin(gateway, job, sender);
    let agent = Agent { model: gateway.model.as_ref(), limits: gateway.agent_limits, supervisor };
    let jail = gateway.sandbox.jail(&Default::default())?;
    let output = match agent.run_twin(assignment, &jail).await {
        Err(error @ (RunError::Store(_) | RunError::Sandbox(_))) => return Err(explain(error)),
        output => output.map_err(|error| explain(error).to_json()),
    };
    let steps = std::iter::from_fn(|| receiver.try_recv().ok()).filter_map(|happening| match happening {
        Happening::Step(step) => Some(step),
        Happening::Writing(_) => None,
    });
    Ok(Twin { output, steps: steps.collect() })
}

/// What the customer is told. It says whose fault it was, and nothing of the skill.
fn explain(error: RunError) -> Problem {
    match error {
        RunError::Model => Problem::model_failed(),
        RunError::CutOff => Code::ModelFailed
            .because("The model's answer was cut off. Nothing was billed. Ask for a shorter answer, or for a file."),
        RunError::Limit(limit) => {
            Code::RunLimitReached.because(format!("The task went past its limit of {limit}. Try a smaller task."))
        }
        RunError::Inputs(reason) => {
            Code::InvalidPath.because(format!("A file could not be placed at {reason}.")).at("files")
        }
        RunError::Script { .. } => {
            Code::SkillFailed.because("The skill failed. Nothing was billed, and its vendor was told.")
        }
        // The lease is gone, so this is never stored.
        RunError::Suspended => Problem::interrupted(),
        RunError::Denied => {
            Code::EffectDenied.because("A change that the task needed was not approved. Nothing was billed.")
        }
        RunError::Refused(refusal) => refusal.into(),
        RunError::Sandbox(error) => error.into(),
        RunError::Store(error) => error.into(),
    }
}
