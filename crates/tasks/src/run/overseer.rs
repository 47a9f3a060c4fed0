//! Meters a run, and audits and counts what its agent sends to the skill.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;
use skillkeep_agent::{Outside, RunError, Supervisor};
use skillkeep_guard::{Batch, RawDecisions, RawStep, Writing, millibits};
use skillkeep_package::{Exposure, Operation};
use skillkeep_store::{Cases, Decision, Lane, Refusal, StoreError, Tier, Tokens};

use tokio::sync::OnceCell;

use super::effects::Passage;
use super::{Happening, Happenings, Job};
use crate::audit::Subject;
use crate::findings::Report;
use crate::plan::Work;
use crate::problem::as_store_error;
use crate::slots::LateSlot;
use crate::{Code, Gateway};

type Result<T> = std::result::Result<T, RunError>;

pub(super) struct Overseer<'a> {
    gateway: &'a Gateway,
    job: &'a Job,
    happenings: Happenings,
    is_twin: bool,
    passage: Option<&'a Passage<'a>>,
    count: AtomicI64,
    /// Decisions that the customer gets only if the task completes.
    pending: Mutex<Vec<Decision>>,
    /// For a task that started without one.
    sandbox_slot: OnceCell<Option<LateSlot>>,
}

impl<'a> Overseer<'a> {
    pub(super) fn new(
        gateway: &'a Gateway,
        job: &'a Job,
        happenings: Happenings,
        passage: Option<&'a Passage<'a>>,
    ) -> Self {
        let count = AtomicI64::new(job.plan.cases().len() as i64);
        Self {
            gateway,
            job,
            happenings,
            is_twin: false,
            passage,
            count,
            pending: Mutex::default(),
            sandbox_slot: OnceCell::new(),
        }
    }

    /// It has no actions and no state.
    pub(super) fn of_twin(gateway: &'a Gateway, job: &'a Job, happenings: Happenings) -> Self {
        Self { is_twin: true, ..Self::new(gateway, job, happenings, None) }
    }

    /// Before the twin runs, which waits for one of its own.
    pub(super) fn give_up_its_sandbox(&mut self) {
        self.sandbox_slot.take();
    }

    /// Whether an attempt that ended in a wait has counted this already.
    fn is_repeat(&self, what: &[u8]) -> bool {
        self.passage.is_some_and(|passage| passage.recall().is_repeat(what))
    }

    /// How many decisions to bill, and those yet to be recorded.
    pub(super) fn finish(self) -> (i64, Vec<Decision>) {
        (self.count.into_inner(), self.pending.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    async fn count(&self, cases: Cases<'_>, batch: Option<Arc<Batch>>) -> Result<()> {
        let (Job { lease, terms, hosted, .. }, gateway) = (self.job, self.gateway);
        if self.is_repeat(cases.json) {
            self.count.fetch_add(cases.count, Ordering::Relaxed);
            return Ok(());
        }
        // A model that has read the skill may choose cases by its rules, so a hold on them could tell of those.
        let may_hold = hosted.skill.package.exposure == Exposure::Sealed;
        let (mut budget, mut reports) = (terms.budget(), Vec::new());
        loop {
            let audit = gateway.audit(Subject { lease, terms, is_task: true, may_hold }, batch.as_ref()).await;
            let audit = audit.map_err(|problem| match problem.code {
                Code::GrantHeld => RunError::Refused(Refusal::Held),
                _ => as_store_error(&problem).into(),
            })?;
            let audited = audit.as_ref().map(|audit| &audit.batch);
            match gateway.store.count_cases(lease, budget, Cases { audited, ..cases }).await? {
                Some(Refusal::AuditOutdated) => {}
                Some(refusal) => {
                    budget = Some(terms.lifted_budget(refusal).ok_or(RunError::Refused(refusal))?);
                    reports.push(Report::monitored_limit("budget_exhausted"));
                }
                None => break reports.extend(audit.into_iter().flat_map(|audit| audit.reports)),
            }
        }
        self.count.fetch_add(cases.count, Ordering::Relaxed);
        for report in reports {
            gateway.report(lease, true, report).await?;
        }
        Ok(())
    }
}

impl Supervisor for Overseer<'_> {
    async fn meter(&self, tokens: Tokens) -> Result<()> {
        metrics::counter!("skillkeep_model_tokens_total", "direction" => "input")
            .increment(tokens.input.unsigned_abs());
        metrics::counter!("skillkeep_model_tokens_total", "direction" => "output")
            .increment(tokens.output.unsigned_abs());
        Ok(self.gateway.store.meter(&self.job.lease.id, tokens, self.is_twin).await?)
    }

    async fn wait_for_a_sandbox(&self) {
        if self.job.lane == Lane::Model {
            self.sandbox_slot
                .get_or_init(|| self.gateway.workers.slots(Lane::Sandbox).take(&self.job.lease.tenant_id))
                .await;
        }
    }

    async fn count_cases(&self, operation: &Operation, cases: &[Value]) -> Result<()> {
        let batch = self.job.terms.is_audited.then(|| Arc::new(Batch::of_cases(operation, cases)));
        let (count, json) = (cases.len() as i64, &serde_json::to_vec(cases).map_err(StoreError::from)?);
        self.count(Cases { count, millibits: millibits(operation, cases.len()), json, audited: None }, batch).await
    }

    async fn count_script(&self, argv: &[String]) -> Result<()> {
        let json = &serde_json::to_vec(argv).map_err(StoreError::from)?;
        self.count(Cases { count: 1, json, ..Cases::default() }, None).await
    }

    async fn decided(&self, decided: RawDecisions) -> Result<()> {
        let (Job { lease, terms, plan, .. }, store) = (self.job, &self.gateway.store);
        // The owner has the skill already.
        if terms.limits.is_none() {
            return Ok(());
        }
        let (keyring, skill_id) = (store.keyring.clone(), lease.skill_id.clone());
        let sealing = tokio::task::spawn_blocking(move || decided.seal(&keyring, &skill_id));
        let decisions = sealing.await.map_err(|_| StoreError::Damaged)??;
        // A trace shows them at once, however the task ends.
        if lease.tier >= Tier::Trace && matches!(plan.work, Work::FreeText { .. }) {
            return if self.is_repeat(b"decisions") {
                Ok(())
            } else {
                Ok(store.add_decisions(lease, &decisions).await?)
            };
        }
        self.pending.lock().unwrap_or_else(PoisonError::into_inner).extend(decisions);
        Ok(())
    }

    fn outside(&self) -> Option<&dyn Outside> {
        self.passage.map(|passage| passage as _)
    }

    fn step(&self, step: RawStep) {
        // The receiver goes only when the whole run is being dropped.
        self.happenings.send(Happening::Step(step)).ok();
    }

    fn wrote(&self, writing: Writing) {
        if self.job.streams_text() && !self.is_twin {
            self.happenings.send(Happening::Writing(writing)).ok();
        }
    }
}
