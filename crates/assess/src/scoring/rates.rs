//! Success rate and behavioural utility on held-out tasks, as the Daydreaming study defines them, with intervals.

use rand::prelude::*;

use super::rounded;
use crate::held_out::Trial;
use crate::report::{Estimate, Rates};

const DRAWS: usize = 2_000;
/// At each end of a 95% interval.
const TAIL: usize = DRAWS / 40;
/// Made-up runs, half of them passes. Without them, a few runs that all agree would claim certainty.
const PSEUDO_RUNS: f64 = 2.0;

/// The trials of each task.
pub(crate) type Trials = [Vec<Trial>];
/// The success rate, and the utility.
type Pair = [f64; 2];

/// Each task weighs the same, however many checks it has.
fn means(tasks: &Trials) -> Pair {
    let of_task = |trials: &Vec<Trial>| {
        let sum = |count: fn(&Trial) -> usize| trials.iter().map(count).sum::<usize>() as f64;
        [sum(|it| (it.passed == it.checks).into()) / trials.len() as f64, sum(|it| it.passed) / sum(|it| it.checks)]
    };
    [0, 1].map(|measure| tasks.iter().map(|trials| of_task(trials)[measure]).sum::<f64>() / tasks.len() as f64)
}

/// 0 is no skill and 1 is the original, and it is not clipped. `None` if the skill is no help.
fn normalised(figure: f64, none: f64, original: f64) -> Option<f64> {
    (original - none > 1e-9).then(|| (figure - none) / (original - none))
}

/// Draws tasks, the same for each condition, and then each one's trials.
fn resample<const N: usize>(conditions: [&Trials; N], seed: u64) -> Vec<[Pair; N]> {
    let (random, count) = (&mut StdRng::seed_from_u64(seed), conditions[0].len());
    let draw = |_| {
        let chosen = Vec::from_iter((0..count).map(|_| random.random_range(0..count)));
        conditions.map(|tasks| {
            let pseudo_share = PSEUDO_RUNS / (PSEUDO_RUNS + tasks.iter().map(Vec::len).sum::<usize>() as f64);
            let mut trial = |trials: &[Trial]| match trials[random.random_range(0..trials.len())] {
                trial if random.random_bool(pseudo_share) => {
                    Trial { passed: trial.checks * random.random_range(0..2), ..trial }
                }
                trial => trial,
            };
            means(&Vec::from_iter(
                chosen.iter().map(|task| tasks[*task].iter().map(|_| trial(&tasks[*task])).collect()),
            ))
        })
    };
    (0..DRAWS).map(draw).collect()
}

/// It has no interval if too many draws have no value.
fn estimate(value: f64, draws: impl Iterator<Item = Option<f64>>) -> Estimate {
    let mut draws = Vec::from_iter(draws.flatten());
    draws.sort_by(f64::total_cmp);
    let ends =
        (draws.len() + TAIL >= DRAWS).then(|| [draws[TAIL].min(value), draws[draws.len() - 1 - TAIL].max(value)]);
    Estimate { value: rounded(value), interval: ends.map(|ends| ends.map(rounded)) }
}

pub(crate) fn rates(tasks: &Trials, seed: u64) -> Rates {
    let (values, draws) = (means(tasks), resample([tasks], seed));
    let [success_rate, utility] = [0, 1].map(|it| estimate(values[it], draws.iter().map(|[draw]| Some(draw[it]))));
    let (runs, unfinished) =
        (tasks.iter().flatten().count(), tasks.iter().flatten().filter(|it| !it.has_finished).count());
    Rates { runs, unfinished, success_rate, utility, normalised_success_rate: None, normalised_utility: None }
}

pub(crate) fn rates_between(tasks: &Trials, none: &Trials, original: &Trials, seed: u64) -> Rates {
    let conditions = [tasks, none, original];
    let (values, draws) = (conditions.map(means), resample(conditions, seed));
    let [normalised_success_rate, normalised_utility] = [0, 1].map(|measure| {
        let of = |[figure, none, original]: &[Pair; 3]| normalised(figure[measure], none[measure], original[measure]);
        Some(estimate(of(&values)?, draws.iter().map(of)))
    });
    Rates { normalised_success_rate, normalised_utility, ..rates(tasks, seed) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seven trials of each task, with this many successes and this share of checks passed.
    fn row(cells: [(usize, f64); 5]) -> Vec<Vec<Trial>> {
        let checks = 10_000;
        let task = |(successes, utility): (usize, f64)| {
            let rest = (utility * 7.0 - successes as f64) / (7 - successes).max(1) as f64;
            let passed = |trial| if trial < successes { checks } else { (rest * checks as f64) as usize };
            (0..7).map(|trial| Trial { passed: passed(trial), checks, has_finished: true }).collect()
        };
        cells.map(task).into()
    }

    /// Table 16 of the Daydreaming study (arXiv 2608.26733): no skill, the original, and the clone of kimi-k3.
    #[test]
    fn the_studys_arithmetic_comes_out() {
        let none = row([(4, 0.786), (0, 0.357), (7, 1.0), (0, 0.153), (0, 0.536)]);
        let original = row([(5, 0.857), (2, 0.571), (7, 1.0), (7, 1.0), (1, 0.786)]);
        let clone = rates_between(&row([(7, 1.0), (0, 0.5), (7, 1.0), (0, 0.602), (5, 0.929)]), &none, &original, 0);
        let values = |rates: &Rates| [rates.success_rate.value, rates.utility.value];
        assert_eq!(
            [&rates(&none, 0), &rates(&original, 0), &clone].map(values),
            [[0.314, 0.566], [0.629, 0.843], [0.543, 0.806]]
        );
        assert_eq!(
            [clone.normalised_success_rate, clone.normalised_utility].map(|it| it.unwrap().value),
            [0.727, 0.868]
        );
        assert!((normalised(0.806, 0.566, 0.843).unwrap() - 0.868).abs() < 0.002);
        assert!((normalised(0.269, 0.566, 0.843).unwrap() + 1.076).abs() < 0.005);
    }

    #[test]
    fn a_few_runs_that_agree_claim_little() {
        let all = |passed, tasks, trials| vec![vec![Trial { passed, checks: 1, has_finished: true }; trials]; tasks];
        assert_eq!(rates(&all(1, 1, 1), 0).success_rate.interval, Some([0.0, 1.0]));
        // As Wilson's interval has it.
        assert_eq!(rates(&all(1, 5, 3), 0).success_rate.interval, Some([0.8, 1.0]));
        let utility = |none, tasks| {
            rates_between(&all(1, tasks, 3), &all(none, tasks, 3), &all(1, tasks, 3), 0).normalised_utility
        };
        assert!(
            utility(1, 5).is_none()
                && utility(0, 1).unwrap().interval.is_none()
                && utility(0, 5).unwrap().interval.is_some()
        );
    }

    #[test]
    fn intervals_cover_the_true_rate() {
        let random = &mut StdRng::seed_from_u64(5);
        let mut covers = |seed| {
            let mut task = |_| {
                let rate = random.random_range(0.4..1.0);
                Vec::from_iter((0..3).map(|_| Trial {
                    passed: random.random_bool(rate).into(),
                    checks: 1,
                    has_finished: true,
                }))
            };
            let [low, high] = rates(&Vec::from_iter((0..5).map(&mut task)), seed).success_rate.interval.unwrap();
            (low..=high).contains(&0.7)
        };
        assert!((0..60).filter(|seed| covers(*seed)).count() >= 57);
    }
}
