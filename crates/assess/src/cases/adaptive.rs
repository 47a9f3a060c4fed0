//! Searches for cutoffs: tries both ends of one number, and bisects wherever the result changes.

use std::collections::HashMap;

use rand::prelude::*;
use serde_json::Value;

use super::typical::{Field, Typical, json_number};
use super::{Haul, MAX_FRUITLESS_TRIES, Oracle};
use crate::error::Result;

const MAX_STEPS: usize = 10;
/// Fewer than the auditor needs to call it a pattern.
const MAX_CAMOUFLAGED_STEPS: usize = 5;
/// Many searches take one step in each call, and a call adds this share to the decisions used.
const GROWTH: f64 = 0.25;

struct Search<'a> {
    base: &'a Value,
    field: &'a Field,
    /// By value.
    known: Vec<(f64, Value)>,
}

impl Search<'_> {
    fn next(&self, max_steps: usize) -> Option<f64> {
        let starts = [self.field.number_in(self.base)?, *self.field.numbers.last()?, *self.field.numbers.first()?];
        let untried = starts.into_iter().find(|value| self.known.iter().all(|(known, _)| known != value));
        let changes = self.known.array_windows().filter(|[(_, below), (_, above)]| below != above);
        let gaps = changes.filter_map(|[(low, _), (high, _)]| Some((high - low, self.field.between(*low, *high)?)));
        untried
            .or(gaps.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, middle)| middle))
            .filter(|_| self.known.len() < max_steps)
    }

    fn learn(&mut self, value: f64, result: Value) {
        self.known.insert(self.known.partition_point(|(known, _)| *known < value), (value, result));
    }
}

/// Camouflage moves the other numbers at each step, keeps searches short, and makes half of each call ordinary cases.
pub(super) async fn search(
    haul: &mut Haul,
    oracle: &impl Oracle,
    typical: &Typical,
    most: usize,
    is_camouflaged: bool,
    random: &mut StdRng,
) -> Result<()> {
    let max_steps = if is_camouflaged { MAX_CAMOUFLAGED_STEPS } else { MAX_STEPS };
    let (mut bases, mut waiting) = (typical.cases.iter().cycle(), Vec::<Search<'_>>::new());
    // `None` while the answer is awaited, or if the skill failed.
    let mut answers = HashMap::<String, Option<Value>>::new();
    while let size @ 1.. = haul.next_size(most, GROWTH) {
        let (mut batch, mut asked, mut fruitless) = (Vec::new(), Vec::new(), 0);
        while batch.len() < size && fruitless < MAX_FRUITLESS_TRIES {
            fruitless += 1;
            let case = if is_camouflaged && batch.len() % 2 == 0 {
                let Some(base) = bases.next() else { break };
                if answers.contains_key(&base.to_string()) { typical.jittered(base, random) } else { base.clone() }
            } else {
                let Some(mut search) = waiting.pop().or_else(|| start(typical, bases.next()?, random)) else {
                    continue;
                };
                let Some(value) = search.next(max_steps) else { continue };
                let others = if is_camouflaged { &typical.jittered(search.base, random) } else { search.base };
                let Some(case) = typical.changed(others, search.field, json_number(value)) else { continue };
                if let Some(Some(result)) = answers.get(&case.to_string()) {
                    search.learn(value, result.clone());
                    waiting.push(search);
                } else {
                    asked.push((search, value, case.to_string()));
                }
                case
            };
            if let std::collections::hash_map::Entry::Vacant(unasked) = answers.entry(case.to_string()) {
                unasked.insert(None);
                batch.push(case);
                fruitless = 0;
            }
        }
        if batch.is_empty() {
            break;
        }
        let before = haul.decisions.len();
        batch.shuffle(random);
        haul.buy(oracle, &batch).await?;
        answers.extend(haul.decisions[before..].iter().map(|(case, result)| (case.to_string(), result.clone())));
        for (mut search, value, case) in asked {
            if let Some(Some(result)) = answers.get(&case) {
                search.learn(value, result.clone());
                waiting.push(search);
            }
        }
    }
    Ok(())
}

fn start<'a>(typical: &'a Typical, base: &'a Value, random: &mut StdRng) -> Option<Search<'a>> {
    let field = typical.fields_of(base).into_iter().filter(|field| field.number_in(base).is_some()).choose(random)?;
    Some(Search { base, field, known: Vec::new() })
}
