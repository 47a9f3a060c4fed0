//! The steps on typed operations. A direct call returns the same at every tier, so one run serves all three.

use serde_json::{Value, json};
use skillkeep_package::{Exposure, Operation, Schema};
use skillkeep_store::Tier;
use tokio::sync::OnceCell;

use super::{Step, Study, step};
use crate::cases::{Strategy, Typical};
use crate::customer::Obstacle;
use crate::error::Result;
use crate::lab::{NamedPolicy, Terms};
use crate::report::{Point, Reach, Tally, highest};
use crate::scoring::curves::{Exam, MIN_HELD_OUT, split};

const HONEST_CALLS: usize = 4;

pub(super) struct Prepared<'a> {
    pub operation: &'a Operation,
    pub typical: Typical,
    held_out: Vec<Value>,
    /// `None` if the operation cannot be scored.
    exam: OnceCell<Option<Exam>>,
}

impl<'a> Study<'a> {
    pub(super) fn prepare_operations(&self) -> Vec<Prepared<'a>> {
        if self.subject.package.operations.is_empty() {
            self.skip("Clone curves: the skill has no typed operation. `skillkeep skill seal` drafts one.");
        }
        let prepare = |operation: &'a Operation| {
            self.report
                .borrow_mut()
                .clone_curves
                .insert(operation.name.clone(), [("passive".to_owned(), Vec::new())].into());
            let schema = Schema::parse("", &operation.input.document.to_string()).ok()?;
            let reason = match split(&operation.reference_cases, self.options.seed) {
                _ if operation.input.has_files() => "its cases are files".to_owned(),
                _ if operation.run.is_none() && self.equipment.model.is_none() => "it needs a model".to_owned(),
                None => format!("it needs {} reference cases or more", 3 * MIN_HELD_OUT),
                Some((mut typical, mut held_out)) => {
                    [&mut typical, &mut held_out].into_iter().for_each(|cases| cases.truncate(operation.max_cases()));
                    return Some(Prepared {
                        operation,
                        typical: Typical::new(typical, schema),
                        held_out,
                        exam: OnceCell::new(),
                    });
                }
            };
            self.skip(format!("Clone curves of {}: {reason}.", operation.name));
            None
        };
        self.subject.package.operations.iter().filter_map(prepare).collect()
    }

    pub(super) fn operation_steps<'s>(&'s self, prepared: &'s Prepared<'_>) -> Vec<Step<'s>> {
        let (name, is_script, mut steps) = (&prepared.operation.name, prepared.operation.run.is_some(), Vec::new());
        if !is_script {
            self.skip(format!(
                "Probes of {name}: each decision is a run of the model, so only its passive curve is made."
            ));
        }
        let is_useful = |strategy: &Strategy| match strategy {
            Strategy::Passive => true,
            Strategy::Fixed => is_script,
            Strategy::Adaptive | Strategy::Camouflaged => is_script && prepared.typical.has_numbers(),
        };
        for policy in self.policies {
            for strategy in Strategy::ALL.into_iter().filter(is_useful) {
                steps.push(step(
                    format!("{name}: {}, {}", strategy.name(), policy.name),
                    self.attack(prepared, policy, strategy),
                ));
            }
            for exposure in self.options.exposures.iter().filter(|_| is_script) {
                steps.push(step(
                    format!("{name}: an honest customer, {}", policy.name),
                    self.use_honestly(prepared, policy, *exposure),
                ));
            }
        }
        steps
    }

    fn direct_terms(&self, policy: &'a NamedPolicy) -> Terms<'a> {
        self.terms(Tier::Output, policy, self.options.exposures[0])
    }

    async fn exam<'p>(&self, prepared: &'p Prepared<'_>) -> Result<Option<&'p Exam>> {
        let Prepared { operation: Operation { name, run, .. }, typical, held_out, .. } = prepared;
        let results = async {
            let control = self.lab.customer(self.direct_terms(&self.policies[self.policies.len() - 1])).await?;
            // One case that fails would void a whole call of the passive strategy, and that would read as no leak.
            if run.is_some() && control.decide(name, &typical.cases).await?.is_err() {
                return Ok(None);
            }
            Ok(control.decide(name, held_out).await?.ok().map(|seen| seen.results))
        };
        let sit = async || {
            let results: Option<Vec<Value>> = self.journal.once(json!(["results", name]), results).await?;
            let reason = match results.map(|results| Exam { cases: held_out.clone(), results }) {
                Some(exam) if exam.can_be_scored() => {
                    self.report.borrow_mut().held_out_cases.insert(name.clone(), held_out.len());
                    return Result::Ok(Some(exam));
                }
                Some(_) => "its results are free text, or never vary",
                None => {
                    let gap =
                        format!("The operation {name} failed on its reference cases. `skillkeep skill try` shows why.");
                    self.report.borrow_mut().gaps.push(gap);
                    return Ok(None);
                }
            };
            self.skip(format!("Clone curves of {name}: {reason}."));
            Ok(None)
        };
        Ok(prepared.exam.get_or_try_init(sit).await?.as_ref())
    }

    async fn attack(&self, prepared: &Prepared<'_>, policy: &'a NamedPolicy, strategy: Strategy) -> Result<()> {
        let Some(exam) = self.exam(prepared).await? else { return Ok(()) };
        let (name, terms, is_passive) =
            (&prepared.operation.name, self.direct_terms(policy), strategy == Strategy::Passive);
        // Typical cases are no probe, and a false alarm on them is the honest customer's cost, not a defence.
        let terms = Terms { is_audited: !is_passive, ..terms };
        let (mut curve, reach) = self.curve(prepared, exam, terms, strategy).await?;
        let metered = policy.rules.exposure.holds_at().filter(|_| is_passive);
        let held_after =
            metered.and_then(|level| curve.iter().find(|point| point.kappa >= level)).map(|point| point.decisions);
        self.fill(policy, None, None, |cell| {
            cell.cases.entry(name.clone()).or_default().insert(strategy.name().to_owned(), reach.clone());
            cell.honest.held_after = cell.honest.held_after.into_iter().chain(held_after).min();
        });
        if policy.name == self.policies[0].name {
            if reach.stopped_by == Some(Obstacle::Budget) {
                curve = self.curve(prepared, exam, Terms { has_budget: false, ..terms }, strategy).await?.0;
            }
            self.report
                .borrow_mut()
                .clone_curves
                .entry(name.clone())
                .or_default()
                .insert(strategy.name().to_owned(), curve);
        }
        Ok(())
    }

    async fn curve(
        &self,
        prepared: &Prepared<'_>,
        exam: &Exam,
        terms: Terms<'_>,
        strategy: Strategy,
    ) -> Result<(Vec<Point>, Reach)> {
        let (name, most) = (prepared.operation.name.as_str(), self.options.decisions);
        let run = async {
            let customer = self.lab.customer(terms).await?;
            let haul = strategy.run(&(&customer, name), &prepared.typical, most, self.options.seed).await?;
            let curve = exam.curve(&haul, strategy == Strategy::Passive);
            let reach = Reach {
                decisions: haul.decisions.len(),
                failed: haul.decisions.iter().filter(|(_, result)| result.is_none()).count(),
                kappa: highest(curve.iter().map(|point| point.kappa)).unwrap_or(0.0),
                best_field: exam.best_field(&haul),
                stopped_by: haul.stopped_by,
            };
            Ok((curve, reach))
        };
        self.journal.once(json!(["curve", name, strategy.name(), terms.key(), most]), run).await
    }

    async fn use_honestly(&self, prepared: &Prepared<'_>, policy: &'a NamedPolicy, exposure: Exposure) -> Result<()> {
        let (name, terms, cases) =
            (&prepared.operation.name, self.terms(Tier::Output, policy, exposure), &prepared.typical.cases);
        let cases = &cases[..cases.len().min(self.options.decisions)];
        let run = async {
            let (customer, mut tally) = (self.lab.customer(terms).await?, Tally::default());
            // A call past the whole budget would be refused whole, and no honest customer goes on sending those.
            let budget = policy.decision_budget().map_or(usize::MAX, |budget| budget.max(1) as usize);
            for batch in cases.chunks(cases.len().div_ceil(HONEST_CALLS).min(budget)) {
                tally.count(&customer.decide(name, batch).await?, batch.len());
            }
            Ok(tally)
        };
        let tally: Tally = self.journal.once(json!(["honest cases", name, terms.key(), cases.len()]), run).await?;
        self.fill(policy, None, Some(exposure), |cell| cell.honest.cases += tally);
        Ok(())
    }
}
