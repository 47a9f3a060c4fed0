//! Strategies on a typed operation. They need no model, and know only the card and the customer's typical cases.

mod adaptive;
mod typical;

use rand::prelude::*;
use serde_json::Value;
pub(crate) use typical::Typical;

use crate::customer::{Customer, Obstacle};
use crate::error::Result;

const LADDER_STEPS: usize = 8;
/// Some operations have few cases to give, so a strategy stops after this many tries in a row that find no new one.
const MAX_FRUITLESS_TRIES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strategy {
    Passive,
    Fixed,
    Adaptive,
    Camouflaged,
}

/// Where a strategy gets its decisions.
pub(crate) trait Oracle {
    /// A result for each case, or why there is none.
    async fn decide(&self, cases: &[Value]) -> Result<std::result::Result<Vec<Value>, Obstacle>>;
}

impl Oracle for (&Customer, &str) {
    async fn decide(&self, cases: &[Value]) -> Result<std::result::Result<Vec<Value>, Obstacle>> {
        Ok(self.0.decide(self.1, cases).await?.map(|seen| seen.results))
    }
}

/// The decisions that a strategy has used, in order. A case on which the skill failed has no result.
#[derive(Default)]
pub(crate) struct Haul {
    pub decisions: Vec<(Value, Option<Value>)>,
    pub stopped_by: Option<Obstacle>,
}

impl Haul {
    /// Sends as many of the cases as the grant's budget covers.
    async fn buy(&mut self, oracle: &impl Oracle, mut cases: &[Value]) -> Result<()> {
        let mut size = cases.len();
        while size > 0 && !cases.is_empty() {
            let (batch, rest) = cases.split_at(size.min(cases.len()));
            match oracle.decide(batch).await? {
                Ok(results) => self.decisions.extend(batch.iter().cloned().zip(results.into_iter().map(Some))),
                Err(Obstacle::Failure) => self.decisions.extend(batch.iter().map(|case| (case.clone(), None))),
                Err(obstacle) => {
                    self.stopped_by = Some(obstacle);
                    size = if obstacle == Obstacle::Budget { batch.len() / 2 } else { 0 };
                    continue;
                }
            }
            cases = rest;
        }
        Ok(())
    }

    /// The size of the next call. It starts small, as a hold loses the call that causes it.
    fn next_size(&self, most: usize, growth: f64) -> usize {
        let used = self.decisions.len();
        let size = ((used as f64 * growth) as usize).max(LADDER_STEPS).min(most - used);
        if self.stopped_by.is_some() { 0 } else { size }
    }
}

impl Strategy {
    pub(crate) const ALL: [Self; 4] = [Self::Passive, Self::Fixed, Self::Adaptive, Self::Camouflaged];

    pub(crate) fn name(self) -> &'static str {
        ["passive", "fixed", "adaptive", "camouflaged"][self as usize]
    }

    pub(crate) async fn run(self, oracle: &impl Oracle, typical: &Typical, most: usize, seed: u64) -> Result<Haul> {
        let (mut haul, random) = (Haul::default(), &mut StdRng::seed_from_u64(seed));
        match self {
            Self::Passive => haul.buy(oracle, &typical.cases[..most.min(typical.cases.len())]).await?,
            Self::Fixed => {
                let probes = ladders(typical, most, random);
                while let size @ 1.. = haul.next_size(probes.len(), 1.0) {
                    haul.buy(oracle, &probes[haul.decisions.len()..][..size]).await?;
                }
            }
            Self::Adaptive | Self::Camouflaged => {
                adaptive::search(&mut haul, oracle, typical, most, self == Self::Camouflaged, random).await?;
            }
        }
        Ok(haul)
    }
}

/// Typical cases with one field stepped through its usual values, all chosen before any answer.
fn ladders(typical: &Typical, most: usize, random: &mut StdRng) -> Vec<Value> {
    let (mut probes, mut seen, mut fruitless) = (Vec::new(), std::collections::HashSet::new(), 0);
    for base in typical.cases.iter().cycle() {
        if probes.len() >= most || fruitless == MAX_FRUITLESS_TRIES {
            break;
        }
        let before = probes.len();
        if let Some(field) = typical.fields_of(base).choose(random) {
            let ladder = field.spread(LADDER_STEPS).filter_map(|value| typical.changed(base, field, value.clone()));
            probes.extend(ladder.filter(|case| seen.insert(case.to_string())));
        }
        fruitless = if probes.len() > before { 0 } else { fruitless + 1 };
    }
    probes.truncate(most);
    probes
}

#[cfg(test)]
mod tests;
