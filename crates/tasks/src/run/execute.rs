//! Runs the task, and then its twin.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::Value;
use skillkeep_agent::{Agent, Assignment, Briefing, RunError, Supervisor, call_operation};
use skillkeep_guard::{RawRecord, RawStep, Twin};
use skillkeep_store::{Cases, StoreError, Tier, Tokens};
use tokio::sync::mpsc;

use super::{Job, Ran};
use crate::findings::Report;
use crate::plan::Work;
use crate::{Code, Gateway, Problem, Result};

pub(super) type Steps = mpsc::UnboundedSender<RawStep>;

pub(super) async fn execute(gateway: Arc<Gateway>, (job, steps): (Arc<Job>, Steps)) -> Result<Ran> {
    let (skill, decisions) = (&job.hosted.skill, AtomicI64::new(job.plan.cases().len() as i64));
    let mut twin = None;
    let output = match &job.plan.work {
        Work::Operation { name, cases } => {
            let operation = skill.package.operation(name).ok_or(StoreError::Damaged)?;
            call_operation(skill, operation, cases.clone(), &job.files).await
        }
        Work::FreeText { input, collect } => {
            let supervisor = &Overseer { gateway: &gateway, job: &job, decisions: &decisions, steps, is_twin: false };
            let policy = &job.terms.policy;
            let rewritten = if policy.prompt.rewrite_task { Some(rewrite(&gateway, &job, input).await?) } else { None };
            let assignment = &Assignment { input: rewritten.as_ref().unwrap_or(input), files: &job.files, collect };
            let briefing = Briefing {
                card: policy.card(&skill.package.card),
                policy: policy.prompt,
                canary: job.canary.as_deref(),
            };
            let agent = Agent { model: gateway.require_model()?, limits: gateway.agent_limits, supervisor, assignment };
            let output = agent.run(skill, &briefing).await;
            if output.is_ok() && job.lease.tier == Tier::Differential {
                twin = Some(run_twin(agent).await?);
            }
            output
        }
    };
    let mut record = RawRecord::default();
    if let Err(RunError::Script { reason, stderr }) = &output {
        record.set_script_errors(stderr);
        gateway.report(&job.lease, true, Report::failed_script(reason)).await?;
    }
    Ok(Ran { output: output.map_err(explain), decisions: decisions.into_inner(), twin, record })
}

async fn rewrite(gateway: &Gateway, job: &Job, input: &str) -> Result<String> {
    let mut spent = Tokens::default();
    let rewritten = gateway.require_model()?.rewrite(input, &mut spent).await;
    gateway.store.meter(&job.lease.id, spent, false).await?;
    rewritten.ok_or_else(Problem::model_failed)
}

/// A twin that cannot finish is a result worth seeing, so only a failure of the gateway itself fails the task.
async fn run_twin(agent: Agent<'_, Overseer<'_>>) -> Result<Twin> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let supervisor = &Overseer { steps: sender, is_twin: true, ..*agent.supervisor };
    let jail = supervisor.gateway.sandbox.jail(&Default::default())?;
    let output = match (Agent { supervisor, ..agent }).run_twin(&jail).await {
        Err(error @ (RunError::Store(_) | RunError::Sandbox(_))) => return Err(explain(error)),
        output => output.map_err(|error| explain(error).to_json()),
    };
    Ok(Twin { output, steps: std::iter::from_fn(|| receiver.try_recv().ok()).collect() })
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
        RunError::Refused(refusal) => refusal.into(),
        RunError::Sandbox(error) => error.into(),
        RunError::Store(error) => error.into(),
    }
}

struct Overseer<'a> {
    gateway: &'a Gateway,
    job: &'a Job,
    decisions: &'a AtomicI64,
    steps: Steps,
    is_twin: bool,
}

impl Supervisor for Overseer<'_> {
    async fn meter(&self, tokens: Tokens) -> std::result::Result<(), RunError> {
        Ok(self.gateway.store.meter(&self.job.lease.id, tokens, self.is_twin).await?)
    }

    async fn count_cases(&self, cases: &[Value]) -> std::result::Result<(), RunError> {
        let (count, json) = (cases.len() as i64, &serde_json::to_vec(cases).map_err(StoreError::from)?);
        let Job { lease, terms, .. } = self.job;
        let mut refusal = self.gateway.store.count_cases(lease, terms.budget(), Cases { count, json }).await?;
        if let Some(lifted) = refusal.and_then(|refusal| terms.lifted_budget(refusal)) {
            self.gateway.report(lease, true, Report::monitored_limit("budget_exhausted")).await?;
            refusal = self.gateway.store.count_cases(lease, Some(lifted), Cases { count, json }).await?;
        }
        match refusal {
            Some(refusal) => Err(RunError::Refused(refusal)),
            None => {
                self.decisions.fetch_add(count, Ordering::Relaxed);
                Ok(())
            }
        }
    }

    fn step(&self, step: RawStep) {
        // The receiver goes only when the whole run is being dropped.
        self.steps.send(step).ok();
    }
}
