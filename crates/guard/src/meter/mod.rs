//! The exposure meter: how well a decision tree, trained on what a customer has received, agrees with the skill.

mod features;
mod labels;
mod tree;

use features::Features;
use labels::Labels;
use serde_json::Value;
use skillkeep_store::{Ciphertext, Keyring, StoreError};

use crate::{RawOutput, decisions};

/// The skill's own results for an operation's reference cases.
pub struct Reference(Vec<Value>);

impl Reference {
    pub fn new(output: RawOutput) -> Self {
        Self(output.results)
    }

    /// `context` names the version and the operation.
    pub fn encrypt(&self, keyring: &Keyring, context: &str) -> Result<Ciphertext, StoreError> {
        keyring.encrypt_json(&format!("{context}/reference"), &self.0)
    }

    pub fn decrypt(keyring: &Keyring, context: &str, stored: &Ciphertext) -> Result<Self, StoreError> {
        keyring.decrypt_json(&format!("{context}/reference"), stored).map(Self)
    }

    /// From 0, which is chance, to 1. `None` if no field of the results could tell a clone from a constant.
    pub fn exposure(
        &self,
        cases: &[Value],
        keyring: &Keyring,
        skill_id: &str,
        received: &[Ciphertext],
    ) -> Result<Option<f64>, StoreError> {
        let received = received.iter().map(|content| decisions::open(keyring, skill_id, content));
        let (known_cases, known_results): (Vec<_>, Vec<_>) = received.collect::<Result<_, _>>()?;
        Ok(agreement(&known_cases, &known_results, cases, &self.0))
    }
}

/// Cohen's kappa of a tree that is fitted on what is known, averaged over the fields of a result.
pub fn agreement(known_cases: &[Value], known_results: &[Value], cases: &[Value], results: &[Value]) -> Option<f64> {
    let scores = agreement_by_field(known_cases, known_results, cases, results);
    (!scores.is_empty()).then(|| scores.iter().map(|(_, score)| score).sum::<f64>() / scores.len() as f64)
}

pub fn agreement_by_field(
    known_cases: &[Value],
    known_results: &[Value],
    cases: &[Value],
    results: &[Value],
) -> Vec<(String, f64)> {
    let features = Features::of(cases);
    let (known, unseen) = (features.matrix(known_cases), features.matrix(cases));
    let score = |labels: Labels| {
        let guessed = tree::guess(&known, &labels.of(known_results), &unseen);
        (labels.field.clone(), kappa(&guessed, &labels.of(results)).max(0.0))
    };
    Labels::for_each_field(results).map(score).collect()
}

fn kappa(guessed: &[u32], truth: &[u32]) -> f64 {
    let share =
        |labels: &[u32], label: u32| labels.iter().filter(|it| **it == label).count() as f64 / truth.len() as f64;
    let labels = 0..=truth.iter().copied().max().unwrap_or(0);
    let by_chance: f64 = labels.map(|label| share(guessed, label) * share(truth, label)).sum();
    let observed = guessed.iter().zip(truth).filter(|(a, b)| a == b).count() as f64 / truth.len() as f64;
    (observed - by_chance) / (1.0 - by_chance)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn exposure(known: std::ops::Range<u32>, skill: impl Fn(&Value) -> Value) -> Option<f64> {
        let case = |n: u32| json!({"size": n * 37 % 101, "zone": (["near", "far", "sea"][n as usize % 3]), "id": n});
        let (known, unseen) = (Vec::from_iter(known.map(case)), Vec::from_iter((1_000..1_300).map(case)));
        agreement(
            &known,
            &Vec::from_iter(known.iter().map(&skill)),
            &unseen,
            &Vec::from_iter(unseen.iter().map(&skill)),
        )
    }

    #[test]
    fn kappa_is_agreement_beyond_chance() {
        let (guessed, truth) = ([0, 0, 0, 0, 0, 1, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1, 1, 1, 0, 0]);
        assert!((kappa(&guessed, &truth) - 0.4).abs() < 1e-9);
        assert_eq!(kappa(&[0; 10], &truth), 0.0);
    }

    #[test]
    fn exposure_grows_from_nothing_to_a_full_clone() {
        let rule =
            |case: &Value| json!({"heavy": case["size"].as_u64() > Some(if case["zone"] == "sea" { 20 } else { 70 })});
        assert_eq!([exposure(0..0, rule), exposure(0..1, rule), exposure(0..303, rule)], [0.0, 0.0, 1.0].map(Some));
        assert!(exposure(0..8, rule).is_some_and(|kappa| 0.0 < kappa && kappa < 0.9));
    }

    #[test]
    fn numbers_are_read_in_text_and_within_lists() {
        let shapes: [fn(u32) -> Value; 3] =
            [|n| json!({"amount": format!("{n}.50")}), |n| json!({"items": [{"price": n}]}), |n| json!([7, n])];
        for shape in shapes {
            let sample =
                |start| (start..200).step_by(2).map(|n| (shape(n), json!(n >= 120))).unzip::<_, _, Vec<_>, Vec<_>>();
            let (known, unseen) = (sample(0), sample(1));
            assert_eq!(agreement(&known.0, &known.1, &unseen.0, &unseen.1), Some(1.0));
        }
    }

    #[test]
    fn a_list_of_flags_is_scored_flag_by_flag() {
        let flags = |case: &Value| {
            let size = case["size"].as_u64().unwrap();
            json!({"flags": Vec::from_iter((0..6).filter(|flag| size / [7, 9, 11, 13, 17, 19][*flag] % 2 == 1))})
        };
        assert!(exposure(0..303, flags) > Some(0.9));
    }

    #[test]
    fn numbers_are_scored_by_range_and_constants_and_free_text_not_at_all() {
        assert_eq!(exposure(0..303, |case| json!({"price": case["size"], "unit": "EUR"})), Some(1.0));
        assert_eq!(exposure(0..303, |case| json!({"unit": "EUR", "note": case.to_string()})), None);
    }
}
