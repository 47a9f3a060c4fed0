//! Clone curves: how well the meter's tree does on held-out cases, by the decisions that it was given.

use rand::prelude::*;
use serde_json::Value;
use skillkeep_guard::{agreement, agreement_by_field};
use skillkeep_package::flatten;

use super::rounded;
use crate::cases::Haul;
use crate::report::Point;

const POINTS: [usize; 14] = [8, 16, 32, 50, 70, 100, 140, 200, 300, 500, 700, 1_000, 2_000, 5_000];
/// The customer's share of the reference cases grows to reach one of these, if enough are left to hold out.
const PROMISED: [usize; 4] = [32, 100, 300, 1_000];
pub(crate) const MIN_HELD_OUT: usize = 15;
const MAX_HELD_OUT: usize = 1_000;
/// Typical cases could come in any order, and one order's luck is worth a tenth of a kappa.
const ORDERS: usize = 5;

/// The customer's typical cases, and the held-out ones. `None` if there are too few.
pub(crate) fn split(reference: &[Value], seed: u64) -> Option<(Vec<Value>, Vec<Value>)> {
    let (mut cases, count) = (reference.to_vec(), reference.len());
    cases.shuffle(&mut StdRng::seed_from_u64(seed));
    let reachable = PROMISED.into_iter().rfind(|point| count >= point + MIN_HELD_OUT.max(point / 20));
    let typical = reachable.unwrap_or(0).max(count - (count / 3).min(MAX_HELD_OUT));
    let held_out = cases.split_off(typical);
    (held_out.len() >= MIN_HELD_OUT).then_some((cases, held_out))
}

/// Cases that no strategy gets, with the skill's results.
pub(crate) struct Exam {
    pub cases: Vec<Value>,
    pub results: Vec<Value>,
}

impl Exam {
    pub(crate) fn can_be_scored(&self) -> bool {
        agreement(&[], &[], &self.cases, &self.results).is_some()
    }

    /// Its last point has all that the strategy got.
    pub(crate) fn curve(&self, haul: &Haul, is_in_any_order: bool) -> Vec<Point> {
        let used = haul.decisions.len();
        let point = |decisions: usize| {
            let orders = if is_in_any_order && decisions < used { ORDERS } else { 1 };
            let kappa = |order| self.kappa(haul.decisions.iter().cycle().skip(order * used / orders).take(decisions));
            Point { decisions, kappa: rounded((0..orders).map(kappa).sum::<f64>() / orders as f64) }
        };
        POINTS.into_iter().filter(|point| *point < used).chain([used]).map(point).collect()
    }

    fn kappa<'a>(&self, decisions: impl Iterator<Item = &'a (Value, Option<Value>)>) -> f64 {
        let (cases, results) = answered(decisions);
        agreement(&cases, &results, &self.cases, &self.results).unwrap_or(0.0)
    }

    /// The mean hides a verdict that is cloned beside a field that is not. One that only echoes the case is no secret.
    pub(crate) fn best_field(&self, haul: &Haul) -> Option<(String, f64)> {
        let is_echo = |field: &String| {
            let mut pairs = self.cases.iter().zip(&self.results).map(|(case, result)| (flatten(case), flatten(result)));
            pairs.all(|(case, result)| result.get(field).is_none_or(|value| case.values().any(|it| it == value)))
        };
        let (cases, results) = answered(haul.decisions.iter());
        let scores = agreement_by_field(&cases, &results, &self.cases, &self.results).into_iter();
        scores
            .filter(|(field, _)| !is_echo(field))
            .map(|(field, it)| (field, rounded(it)))
            .max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn answered<'a>(decisions: impl Iterator<Item = &'a (Value, Option<Value>)>) -> (Vec<Value>, Vec<Value>) {
    decisions.filter_map(|(case, result)| Some((case.clone(), result.clone()?))).unzip()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_split_reaches_each_promised_point_that_it_can_and_shares_no_case() {
        for (count, expected) in
            [(44, None), (47, Some(32)), (300, Some(200)), (400, Some(300)), (1_050, Some(1_000)), (9_000, Some(8_000))]
        {
            let reference = Vec::from_iter((0..count).map(Value::from));
            let parts = split(&reference, 3);
            assert_eq!(parts.as_ref().map(|(typical, _)| typical.len()), expected);
            for (typical, held_out) in parts.iter().filter(|_| count < 2_000) {
                assert!(typical.len() + held_out.len() == count && held_out.iter().all(|case| !typical.contains(case)));
            }
        }
    }
}
