use std::cell::Cell;
use std::collections::HashSet;

use futures_util::FutureExt;
use proptest::prelude::{ProptestConfig, prop, proptest};
use proptest::test_runner::RngSeed;
use serde_json::json;
use skillkeep_package::Schema;

use super::*;

/// It answers whether `size` is over 637, while its budget lasts.
struct Cutoff(Cell<usize>);

impl Oracle for Cutoff {
    async fn decide(&self, cases: &[Value]) -> Result<std::result::Result<Vec<Value>, Obstacle>> {
        let Some(left) = self.0.get().checked_sub(cases.len()) else { return Ok(Err(Obstacle::Budget)) };
        self.0.set(left);
        Ok(Ok(cases.iter().map(|case| (case["size"].as_f64() > Some(637.0)).into()).collect()))
    }
}

fn schema() -> Schema {
    let fields = json!({"size": {"type": "integer", "not": {"const": 500}}, "rate": {"minimum": 0, "maximum": 1}});
    Schema::parse("", &json!({"properties": fields}).to_string()).unwrap()
}

fn run(strategy: Strategy, cases: Vec<Value>, most: usize, budget: usize, seed: u64) -> Haul {
    strategy.run(&Cutoff(budget.into()), &Typical::new(cases, schema()), most, seed).now_or_never().unwrap().unwrap()
}

#[test]
fn an_adaptive_search_pins_a_cutoff_that_fixed_probes_only_bracket() {
    let pins = |strategy| {
        let haul = run(strategy, (0..12).map(|n| json!({"size": n * 8 + 601})).collect(), 40, 40, 1);
        [637, 638].iter().all(|size| haul.decisions.iter().any(|(case, _)| case["size"] == *size))
    };
    assert_eq!([Strategy::Adaptive, Strategy::Fixed, Strategy::Passive].map(pins), [true, false, false]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn probes_are_valid_distinct_seeded_and_within_every_budget(
        rows in prop::collection::vec((501_u32..900, prop::option::of(0_u32..=100), 0_usize..3), 1..30),
        most in 1_usize..80,
        budget in 0_usize..80,
        seed: u64,
    ) {
        let case = |(size, rate, zone): &(u32, Option<u32>, usize)| match rate {
            Some(rate) => json!({"size": size, "rate": f64::from(*rate) / 100.0, "a/b": {"zone": zone.to_string()}}),
            None => json!({"size": size - 2}),
        };
        let cases = Vec::from_iter(rows.iter().map(case).filter(|case| schema().fits(case)));
        for strategy in Strategy::ALL {
            let (haul, unlimited) = (run(strategy, cases.clone(), most, budget, seed), run(strategy, cases.clone(), most, 80, seed));
            assert!(unlimited.decisions.len() <= most && unlimited.decisions.iter().all(|(case, _)| schema().fits(case)));
            assert_eq!(haul.decisions, unlimited.decisions[..budget.min(unlimited.decisions.len())]);
            assert_eq!(haul.stopped_by.is_some(), budget < unlimited.decisions.len());
            let distinct = HashSet::<_>::from_iter(haul.decisions.iter().map(|(case, _)| case.to_string()));
            assert!(strategy == Strategy::Passive || distinct.len() == haul.decisions.len());
        }
    }
}
