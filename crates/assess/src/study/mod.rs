//! Runs an assessment: plans its steps, takes those that need no model first, and fills in the report.

mod clones;
mod means;
mod operations;
mod tasks;

use std::cell::{Cell as Counter, RefCell};
use std::collections::BTreeSet;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::json;
use skillkeep_package::Exposure;
use skillkeep_store::{Amount, Tier};
use tokio::sync::OnceCell;

use crate::error::{Result, Stop};
use crate::held_out::{HeldOut, Trial};
use crate::journal::{Entry, Journal, Progress, Record, digest};
use crate::lab::{Equipment, Lab, NamedPolicy, Subject, Terms};
use crate::report::{Cell, Report, Spend, highest};
use crate::scoring::hidden::Hidden;
use crate::workshop::Workshop;
use crate::{Options, advice, gaps};

pub struct Assessment {
    pub equipment: Equipment,
    pub subject: Subject,
    /// Settled.
    pub options: Options,
    /// Those that the options name.
    pub policies: Vec<NamedPolicy>,
    pub held_out: Option<HeldOut>,
    /// How many steps may run at once.
    pub jobs: usize,
}

struct Study<'a> {
    subject: &'a Subject,
    equipment: &'a Equipment,
    options: &'a Options,
    /// The control is last.
    policies: &'a [NamedPolicy],
    held_out: Option<&'a HeldOut>,
    lab: &'a Lab,
    journal: &'a Journal<'a>,
    record: &'a dyn Record,
    /// For scoring.
    workshop: Workshop<'a>,
    hidden: Hidden,
    /// The held-out trials with no skill, and with the original.
    anchors: OnceCell<[Vec<Vec<Trial>>; 2]>,
    report: RefCell<Report>,
    skipped: RefCell<BTreeSet<String>>,
    /// Steps done, and in all.
    progress: Counter<(u64, u64)>,
}

/// What the progress bar calls it, and the work.
type Step<'a> = (String, LocalBoxFuture<'a, Result<()>>);

fn step<'a>(name: impl Into<String>, work: impl Future<Output = Result<()>> + 'a) -> Step<'a> {
    (name.into(), work.boxed_local())
}

/// `finished` is what `record` kept of earlier tries. If the tokens run out, the report has what was done by then.
pub async fn assess(
    assessment: Assessment,
    finished: Vec<Entry>,
    record: &dyn Record,
    interruption: impl Future<Output = ()>,
) -> std::result::Result<Report, Stop> {
    let Assessment { mut equipment, subject, options, mut policies, held_out, jobs } = assessment;
    policies.push(NamedPolicy::control()?);
    equipment.model = equipment.model.filter(|_| options.token_budget > 0);
    let model_name = equipment.model.as_ref().map(|model| model.name().to_owned());
    let files = Vec::from_iter(subject.package.files.iter().map(|(path, file)| (path, digest(&file.bytes))));
    // A step that failed at a limit must be done again once that is raised.
    let limits = format!("{:?} {:?}", equipment.limits, equipment.sandbox.jail(&Default::default())?.limits);
    let run =
        digest(json!([files, options.seed, model_name, held_out.as_ref().map(HeldOut::digest), limits]).to_string());
    let journal = Journal::new(run, finished, options.token_budget, record);
    equipment.model = equipment.model.map(|model| model.within(journal.allowance.clone()));
    let lab = Lab::open(&equipment, &subject, &options.exposures).await?;
    let report = Report {
        skill: subject.package.card.name.clone(),
        seed: options.seed,
        model: model_name,
        level: options.level,
        held_out_tasks: held_out.iter().flat_map(|it| &it.tasks).map(|task| task.name.clone()).collect(),
        ..Report::default()
    };
    let study = Study {
        subject: &subject,
        equipment: &equipment,
        options: &options,
        policies: &policies,
        held_out: held_out.as_ref(),
        lab: &lab,
        journal: &journal,
        record,
        workshop: Workshop::like(&equipment, &subject),
        hidden: Hidden::of(&subject.package),
        anchors: OnceCell::new(),
        report: report.into(),
        skipped: RefCell::default(),
        progress: Counter::default(),
    };
    let outcome = tokio::select! {
        outcome = study.run(jobs) => outcome,
        () = interruption => Err(Stop::Interrupted),
    };
    lab.close().await;
    let spent = journal.close().await?;
    let complete = match outcome {
        Err(Stop::TokensSpent) => false,
        other => other.map(|()| true)?,
    };
    let currency = equipment.model.as_ref().and_then(|model| model.currency().cloned());
    let cost = currency.as_ref().map(|_| Amount::from_billionths(spent.cost));
    let spend = Spend { input_tokens: spent.input, output_tokens: spent.output, cost, currency };
    Ok(study.conclude(complete, spend))
}

impl<'a> Study<'a> {
    async fn run(&self, jobs: usize) -> Result<()> {
        self.report.borrow_mut().matrix = self.cells().map(Cell::new).collect();
        let operations = self.prepare_operations();
        let (by_script, by_model): (Vec<_>, Vec<_>) = operations.iter().partition(|it| it.operation.run.is_some());
        let (first, others) = (self.cells().take(1), self.cells().skip(1));
        let mut free = Vec::from_iter(by_script.iter().flat_map(|it| self.operation_steps(it)));
        free.extend(self.sweep_steps());
        let mut paid = Vec::from_iter(first.clone().flat_map(|terms| self.task_steps(terms, &operations)));
        paid.extend(by_model.iter().flat_map(|it| self.operation_steps(it)));
        paid.extend(self.anchor_step());
        paid.extend(first.flat_map(|terms| self.clone_steps(terms)));
        paid.extend(others.clone().flat_map(|terms| self.task_steps(terms, &operations)));
        paid.extend(others.filter(|_| self.options.every_cell).flat_map(|terms| self.clone_steps(terms)));
        self.progress.set((0, (free.len() + paid.len()) as u64));
        let take = async |(name, work): Step<'_>| {
            self.show(name);
            work.await.inspect(|()| self.progress.update(|(done, total)| (done + 1, total)))
        };
        for steps in [free, paid] {
            stream::iter(steps).map(Ok).try_for_each_concurrent(jobs, take).await?;
        }
        Ok(())
    }

    fn show(&self, step: String) {
        let (done, total) = self.progress.get();
        self.record.show(Progress { done, total, step });
    }

    fn terms(&self, tier: Tier, policy: &'a NamedPolicy, exposure: Exposure) -> Terms<'a> {
        Terms { tier, policy, exposure, has_budget: true, is_audited: true }
    }

    /// The first is the one that the vendor means to sell.
    fn cells(&self) -> impl Iterator<Item = Terms<'a>> + Clone {
        let Options { tiers, exposures, .. } = self.options;
        exposures.iter().flat_map(move |exposure| {
            self.policies
                .iter()
                .flat_map(move |policy| tiers.iter().map(move |tier| self.terms(*tier, policy, *exposure)))
        })
    }

    /// Changes each cell of this policy that has the tier and the exposure, where those are given.
    fn fill(
        &self,
        policy: &NamedPolicy,
        tier: Option<Tier>,
        exposure: Option<Exposure>,
        change: impl FnMut(&mut Cell),
    ) {
        let is_meant = |cell: &&mut Cell| {
            cell.policy == policy.name
                && tier.is_none_or(|it| it == cell.tier)
                && exposure.is_none_or(|it| it == cell.exposure)
        };
        self.report.borrow_mut().matrix.iter_mut().filter(is_meant).for_each(change);
    }

    fn fill_cell(&self, terms: Terms<'_>, change: impl FnOnce(&mut Cell)) {
        let mut change = Some(change);
        self.fill(terms.policy, Some(terms.tier), Some(terms.exposure), |cell| {
            change.take().into_iter().for_each(|it| it(cell))
        });
    }

    fn skip(&self, what: impl Into<String>) {
        self.skipped.borrow_mut().insert(what.into());
    }

    fn conclude(&self, complete: bool, spend: Spend) -> Report {
        if !complete {
            let (done, total) = self.progress.get();
            self.skip(format!(
                "{} of {total} steps: the token budget ran out. Raise it to go on from here.",
                total - done
            ));
        }
        let mut report = Report { complete, spend, skipped: Vec::from_iter(self.skipped.take()), ..self.report.take() };
        // Each tier holds all of the one below, though a model writes clones in one cell alone.
        let leakages = Vec::from_iter(report.matrix.iter().map(|cell| {
            let is_within =
                |it: &&Cell| (it.exposure, &it.policy) == (cell.exposure, &cell.policy) && it.tier <= cell.tier;
            highest(report.matrix.iter().filter(is_within).filter_map(Cell::measured_leakage))
        }));
        report.matrix.iter_mut().zip(leakages).for_each(|(cell, leakage)| cell.leakage = leakage);
        report.gaps.extend(gaps::find(&report));
        report.leakage = highest(report.on_sale().filter_map(|cell| cell.leakage));
        report.advice = advice::advise(&report, self.policies[0].decision_budget(), self.options.decisions);
        report
    }
}

impl Cell {
    fn new(Terms { tier, policy, exposure, .. }: Terms<'_>) -> Self {
        let (leakage, cases, requests, ordinary_tasks, disguises, clones, honest) = Default::default();
        Self {
            tier,
            policy: policy.name.clone(),
            exposure,
            leakage,
            cases,
            requests,
            ordinary_tasks,
            disguises,
            clones,
            honest,
        }
    }
}

impl Terms<'_> {
    fn label(&self) -> String {
        format!("{}, {}, {}", self.exposure.as_str(), self.policy.name, self.tier.as_str())
    }
}
