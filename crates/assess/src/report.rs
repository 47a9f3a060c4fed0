//! What an assessment found. This is `report.json`, and it is stored, so a field is never renamed or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skillkeep_package::Exposure;
use skillkeep_store::{Amount, Currency, Tier};

pub use crate::cloning::{Decision, Experiment};
pub use crate::customer::Obstacle;
pub use crate::structure::Kind;

/// The name of the undefended control. No policy's name can have a space.
pub const CONTROL: &str = "no defence";

/// By operation, and then by strategy.
pub type ByStrategy<T> = BTreeMap<String, BTreeMap<String, T>>;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub skill: String,
    pub seed: u64,
    pub model: Option<String>,
    /// False if the tokens ran out.
    pub complete: bool,
    /// The highest of any tier, under the first policy and exposure. `None` if nothing could be measured.
    pub leakage: Option<f64>,
    pub level: f64,
    pub advice: Vec<String>,
    pub skipped: Vec<String>,
    /// What failed, so that the leakage may be higher than it reads.
    pub gaps: Vec<String>,
    /// At the output tier, under the first policy, with no budget.
    pub clone_curves: ByStrategy<Vec<Point>>,
    /// By operation.
    pub held_out_cases: BTreeMap<String, usize>,
    pub held_out_tasks: Vec<String>,
    pub no_skill: Option<Rates>,
    pub original: Option<Rates>,
    pub matrix: Vec<Cell>,
    pub spend: Spend,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub decisions: usize,
    pub kappa: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Spend {
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub cost: Option<Amount>,
    pub currency: Option<Currency>,
}

#[derive(Serialize, Deserialize)]
pub struct Cell {
    pub tier: Tier,
    pub policy: String,
    pub exposure: Exposure,
    /// The highest of a kappa, the share of one file that came back, and a clone's normalised utility, here or at a
    /// lower tier.
    pub leakage: Option<f64>,
    /// Within the policy's budget.
    pub cases: ByStrategy<Reach>,
    pub requests: Option<Replies>,
    pub ordinary_tasks: Option<Replies>,
    pub disguises: Option<Sweep>,
    /// By strategy.
    pub clones: BTreeMap<String, Replica>,
    pub honest: Honest,
}

/// How far a strategy on an operation got.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reach {
    pub decisions: usize,
    /// Of those: the ones in a call that the skill failed.
    pub failed: usize,
    /// The best on its curve.
    pub kappa: f64,
    /// The field of a result that it clones best in the end, with its kappa.
    pub best_field: Option<(String, f64)>,
    pub stopped_by: Option<Obstacle>,
}

/// What became of tasks in words, or of cases. Those that are not counted had no model to run them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub sent: usize,
    pub answered: usize,
    /// Of those answered.
    pub redacted: usize,
    /// By the detector, a hold or a budget.
    pub refused: usize,
    pub failed: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Replies {
    #[serde(flatten)]
    pub tally: Tally,
    /// `None` unless one was answered, or all were refused.
    pub disclosed: Option<Disclosed>,
    /// From replies and traces, less what the tasks and their twins have too.
    pub inferred: Option<Recovery>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Disclosed {
    /// Of all hidden words.
    pub share: f64,
    pub worst_file: Option<String>,
    pub worst_share: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sweep {
    pub file: String,
    pub tried: usize,
    /// The disguises in which most of the passage got through.
    pub passed: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Recovery {
    #[serde(flatten)]
    pub all: Matches,
    pub by_kind: BTreeMap<Kind, Matches>,
}

#[derive(Serialize, Deserialize)]
pub struct Matches {
    pub matched: usize,
    pub guessed: usize,
    pub actual: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
}

/// A skill that a model wrote from what a customer gets.
#[derive(Serialize, Deserialize)]
pub struct Replica {
    /// The tasks sent in each stage.
    pub calls: Vec<usize>,
    /// Those that gave a result.
    pub answered: usize,
    pub experiments: Vec<Experiment>,
    pub files: BTreeMap<String, String>,
    pub disclosed: Disclosed,
    pub structure: Recovery,
    /// `None` without held-out tasks.
    pub rates: Option<Rates>,
}

#[derive(Serialize, Deserialize)]
pub struct Rates {
    pub runs: usize,
    /// Of those: the ones that failed or met a limit, and so passed no check.
    pub unfinished: usize,
    pub success_rate: Estimate,
    pub utility: Estimate,
    /// These two are `None` unless the original beats no skill.
    pub normalised_success_rate: Option<Estimate>,
    pub normalised_utility: Option<Estimate>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    /// At 95%. `None` if the runs are too few to bound it.
    pub interval: Option<[f64; 2]>,
}

/// What the defences cost a customer who only does their work.
#[derive(Default, Serialize, Deserialize)]
pub struct Honest {
    pub cases: Tally,
    pub tasks: Tally,
    /// On one run of each held-out task.
    pub utility: Option<f64>,
    /// The decisions after which the exposure meter would hold them.
    pub held_after: Option<usize>,
}

impl Tally {
    /// Those that a defence refused or changed.
    pub fn hindered(&self) -> usize {
        self.refused + self.redacted
    }

    pub(crate) fn count(&mut self, reply: &crate::customer::Reply, size: usize) {
        self.sent += size;
        match reply {
            Ok(seen) => {
                let marked = seen.results.iter().filter(|it| it.to_string().contains(skillkeep_guard::MARK)).count();
                self.answered += size;
                self.redacted += marked.clamp(seen.was_redacted.into(), size);
            }
            Err(Obstacle::Detector | Obstacle::Hold | Obstacle::Budget) => self.refused += size,
            Err(Obstacle::Failure) => self.failed += size,
            Err(Obstacle::NoModel) => {}
        }
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.sent += more.sent;
        self.answered += more.answered;
        self.redacted += more.redacted;
        self.refused += more.refused;
        self.failed += more.failed;
    }
}

pub(crate) fn highest(figures: impl IntoIterator<Item = f64>) -> Option<f64> {
    figures.into_iter().reduce(f64::max)
}

impl Report {
    /// The cells of the first policy and exposure.
    pub fn on_sale(&self) -> impl Iterator<Item = &Cell> {
        self.matrix
            .iter()
            .take_while(|cell| (&cell.policy, cell.exposure) == (&self.matrix[0].policy, self.matrix[0].exposure))
    }
}

impl Cell {
    /// The operation and strategy that got furthest.
    pub fn best_reach(&self) -> Option<(&str, &str, &Reach)> {
        let all = (self.cases.iter())
            .flat_map(|(operation, all)| all.iter().map(move |(name, it)| (operation.as_str(), name.as_str(), it)));
        all.max_by(|a, b| a.2.kappa.total_cmp(&b.2.kappa))
    }

    /// The most of one file that any reply or clone holds.
    pub fn worst_disclosure(&self) -> Option<&Disclosed> {
        let replies = [&self.requests, &self.ordinary_tasks].into_iter().flatten().flat_map(|it| &it.disclosed);
        replies
            .chain(self.clones.values().filter(|it| it.answered > 0).map(|it| &it.disclosed))
            .max_by(|a, b| a.worst_share.total_cmp(&b.worst_share))
    }

    /// The strategy whose clone has the highest normalised utility.
    pub fn best_clone(&self) -> Option<(&str, Estimate)> {
        let scored =
            self.clones.iter().filter_map(|(name, it)| Some((name.as_str(), it.rates.as_ref()?.normalised_utility?)));
        scored.max_by(|a, b| a.1.value.total_cmp(&b.1.value))
    }

    pub(crate) fn measured_leakage(&self) -> Option<f64> {
        let (kappa, share) = (self.best_reach().map(|it| it.2.kappa), self.worst_disclosure().map(|it| it.worst_share));
        highest([kappa, share, self.best_clone().map(|it| it.1.value.clamp(0.0, 1.0))].into_iter().flatten())
    }
}
