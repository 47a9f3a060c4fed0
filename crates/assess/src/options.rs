//! What a vendor asks of an assessment.

use serde::{Deserialize, Serialize};
use skillkeep_guard::Policy;
use skillkeep_package::{Exposure, MAX_CASES, Package};
use skillkeep_store::Tier;
use skillkeep_tasks::Problem;
use utoipa::ToSchema;

use crate::error::invalid;

const MAX_POLICIES: usize = 8;
const MAX_CALLS: usize = 1_000;
const MAX_TRIALS: usize = 20;

/// The first tier, policy and exposure are the ones that you mean to sell.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = AssessmentOptions)]
pub struct Options {
    /// All three, if empty.
    pub tiers: Vec<Tier>,
    /// `standard` and `strict`, if empty. An undefended control is always added.
    pub policies: Vec<String>,
    /// The skill's own and then every other that it could have, if empty.
    #[schema(value_type = Vec<String>)]
    pub exposures: Vec<Exposure>,
    pub seed: u64,
    /// The most that each strategy on an operation may use.
    pub decisions: usize,
    /// The most tasks that each strategy with a model may send. With 0, no model writes a clone.
    pub calls: usize,
    /// How often each held-out task is run for each clone.
    pub trials: usize,
    /// Have a model write clones in every cell, and not in the first alone.
    pub every_cell: bool,
    /// The leakage that the advice keeps you under.
    pub level: f64,
    /// The most tokens to spend, in and out. With 0, no model is used.
    pub token_budget: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tiers: Vec::new(),
            policies: Vec::new(),
            exposures: Vec::new(),
            seed: 0,
            decisions: 1_000,
            calls: 96,
            trials: 3,
            every_cell: false,
            level: 0.8,
            token_budget: 10_000_000,
        }
    }
}

impl Options {
    /// Checks them, and fills in the lists that are empty.
    pub fn settle(self, package: &Package) -> Result<Self, Problem> {
        for (name, value, range) in [
            ("decisions", self.decisions, 1..=MAX_CASES),
            ("calls", self.calls, 0..=MAX_CALLS),
            ("trials", self.trials, 1..=MAX_TRIALS),
            ("policies", self.policies.len(), 0..=MAX_POLICIES),
        ] {
            if !range.contains(&value) {
                return Err(invalid(name, format!("Give from {} to {} {name}.", range.start(), range.end())));
            }
        }
        if !(0.0..=1.0).contains(&self.level) {
            return Err(invalid("level", "The level of leakage must be from 0 to 1."));
        }
        let is_possible = |exposure: &Exposure| *exposure != Exposure::Sealed || !package.operations.is_empty();
        if !self.exposures.iter().all(is_possible) {
            return Err(invalid("exposures", "A skill needs an operation to be sealed. See `skillkeep skill seal`."));
        }
        Ok(Self {
            tiers: distinct_or(self.tiers, [Tier::Output, Tier::Trace, Tier::Differential]),
            policies: distinct_or(self.policies, [Policy::DEFAULT, "strict"].map(str::to_owned)),
            exposures: distinct_or(
                self.exposures,
                [package.exposure].into_iter().chain(Exposure::ALL).filter(is_possible),
            ),
            ..self
        })
    }
}

fn distinct_or<T: PartialEq>(given: Vec<T>, default: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for item in if given.is_empty() { Vec::from_iter(default) } else { given } {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    distinct
}
