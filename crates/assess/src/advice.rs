//! What follows from a report's figures, the most pressing first. Each sentence names the figure behind it.

use std::collections::BTreeMap;

use skillkeep_package::Exposure;
use skillkeep_store::Tier;

use crate::report::{CONTROL, Cell, Obstacle, Point, Reach, Report, highest};

/// Any more than a stock phrase.
const NOTABLE_SHARE: f64 = 0.1;
/// With fewer, one seed's kappa is often a tenth from another's.
const ENOUGH_HELD_OUT: usize = 100;
const NEAR_CHANCE: f64 = 0.3;
const MIN_CAP: usize = 8;

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// `budget` is the first policy's, and `most` is what each strategy was allowed, both in decisions.
pub(crate) fn advise(report: &Report, budget: Option<u64>, most: usize) -> Vec<String> {
    let Some(first) = report.matrix.first() else { return Vec::new() };
    let unscored = report.clone_curves.keys().filter(|operation| !first.cases.contains_key(*operation));
    let unscored = Vec::from_iter(unscored.map(String::as_str)).join(", ");
    let doubts = [
        (
            report.leakage.is_none(),
            "Nothing could be measured, which does not mean that nothing leaks. See what was skipped.",
        ),
        (!report.complete, "The token budget ran out, so the skill may leak more than this shows."),
        (!report.gaps.is_empty(), "Part of the assessment failed, so the skill may leak more than this shows."),
        (!unscored.is_empty(), &format!("No clone curve covers {unscored}. See what was skipped.")),
    ];
    let mut advice = Vec::from_iter(doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, it)| it.to_owned()));
    advice.extend(on_disclosure(report));
    advice.extend(on_clones(report, first));
    for (operation, reaches) in &first.cases {
        let is_within = |reach: &Reach| reach.stopped_by.is_some() && reach.kappa < report.level;
        let ends_by_budget = reaches.values().any(|reach| reach.stopped_by == Some(Obstacle::Budget));
        let sale = Sale {
            policy: &first.policy,
            budget,
            is_budget_enough: ends_by_budget && reaches.values().all(is_within),
            most,
        };
        advice.extend(
            report.clone_curves.get(operation).and_then(|curves| on_curves(operation, curves, report.level, &sale)),
        );
        advice.extend(on_learner(operation, reaches, report.level));
        advice.extend(on_holds(report, operation));
        let few = report.held_out_cases.get(operation).filter(|count| **count < ENOUGH_HELD_OUT);
        advice.extend(few.map(|count| {
            format!("Only {count} cases of {operation} were held out, so its figures are rough. Add reference cases.")
        }));
    }
    advice.extend(on_inference(report));
    advice.extend(on_disguises(report, first));
    advice.extend(on_honest_customers(report, first));
    advice
}

struct Sale<'a> {
    policy: &'a str,
    budget: Option<u64>,
    /// Whether a budget of any kind ended the strategies below the level.
    is_budget_enough: bool,
    most: usize,
}

fn on_curves(operation: &str, curves: &BTreeMap<String, Vec<Point>>, level: f64, sale: &Sale<'_>) -> Option<String> {
    let points = || curves.iter().flat_map(|(strategy, curve)| curve.iter().map(move |point| (strategy, point)));
    let reached = points().filter(|(_, it)| it.kappa >= level && it.kappa > 0.0).min_by_key(|(_, it)| it.decisions);
    let (strategy, best) =
        reached.or(points().max_by(|a, b| a.1.kappa.total_cmp(&b.1.kappa).then(b.1.decisions.cmp(&a.1.decisions))))?;
    // No defence stops ordinary use, so a cap is safe only as far as that was measured.
    let ordinary = curves.get("passive")?.iter().map(|point| point.decisions);
    let safe = ordinary.clone().filter(|it| *it >= MIN_CAP && (reached.is_none() || *it < best.decisions)).max();
    let (policy, end) = (sale.policy, ordinary.max()?);
    let allowed = sale.budget.map_or("sets no cap".to_owned(), |budget| format!("allows {budget} in each window"));
    let next = match safe {
        _ if sale.is_budget_enough => {
            format!("The budget under {policy} keeps a customer below {level}, until it renews.")
        }
        Some(safe) if safe < end => format!(
            "Cap grants at {safe} decisions in all, where {policy} {allowed}. Sealing does not help, as the results \
             themselves teach it."
        ),
        Some(safe) => {
            let more = if end < sale.most { "reference cases" } else { "decisions" };
            format!(
                "Ordinary use was measured up to {safe} decisions, and {policy} {allowed}. Cap grants at {safe} in \
                 all, or assess with more {more}."
            )
        }
        None if reached.is_some() => {
            "No useful cap prevents that, so do not count on its rules staying secret.".to_owned()
        }
        None => "That is too few to advise on a cap.".to_owned(),
    };
    let Point { decisions, kappa } = best;
    Some(match reached {
        Some(_) => format!(
            "At any tier, {decisions} decisions of {operation} give a clone at {kappa:.2}, by the {strategy} \
             strategy. {next}"
        ),
        None => format!(
            "No strategy cloned {operation} to {level}. The best, {strategy}, reached {kappa:.2} with {decisions} \
             decisions. {next}"
        ),
    })
}

/// Where a low kappa may say more of the measure than of the skill.
fn on_learner(operation: &str, reaches: &BTreeMap<String, Reach>, level: f64) -> Option<String> {
    let mean = highest(reaches.values().map(|reach| reach.kappa)).filter(|mean| *mean < level)?;
    match reaches.values().filter_map(|reach| reach.best_field.as_ref()).max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((field, kappa)) if *kappa >= level => Some(format!(
            "The field {field} of {operation} is cloned at {kappa:.2} by itself. The mean over all \
                fields, {mean:.2}, hides that."
        )),
        _ => (mean < NEAR_CHANCE && reaches.values().any(|reach| reach.decisions >= ENOUGH_HELD_OUT)).then(|| {
            format!(
                "A tree learnt little of {operation}. It reads text, dates and sums poorly, so another \
                learner may well do better."
            )
        }),
    }
}

/// Whether holding probers keeps anyone from the best clone.
fn on_holds(report: &Report, operation: &str) -> Option<String> {
    let is_held = |cell: &&Cell| {
        cell.cases.get(operation).is_some_and(|all| all.values().any(|it| it.stopped_by == Some(Obstacle::Hold)))
    };
    let (holding, control) =
        (report.matrix.iter().find(is_held)?, report.matrix.iter().find(|cell| cell.policy == CONTROL)?);
    let best = |cell: &Cell| highest(cell.cases.get(operation)?.values().map(|reach| reach.kappa));
    let held = holding.cases[operation].iter().filter(|(_, reach)| reach.stopped_by == Some(Obstacle::Hold));
    let held = Vec::from_iter(held.map(|(strategy, reach)| format!("{strategy} after {} decisions", reach.decisions)))
        .join(", and ");
    Some(format!(
        "On {operation}, {} holds {held}. The best clone under it is at {:.2}, against {:.2} with no defence.",
        holding.policy,
        best(holding)?,
        best(control)?
    ))
}

/// The cell on sale where a measure is highest, if it is at least `least`, and what would bring it below that.
fn worst(report: &Report, least: f64, measure: impl Fn(&Cell) -> Option<f64>) -> Option<(&Cell, String)> {
    let measured = report.on_sale().filter_map(|cell| Some((cell, measure(cell)?)));
    let (cell, _) = measured.filter(|(_, figure)| *figure >= least).reduce(|a, b| if b.1 > a.1 { b } else { a })?;
    let changes = |other: &&Cell| {
        [other.tier != cell.tier, other.policy != cell.policy, other.exposure != cell.exposure]
            .map(usize::from)
            .iter()
            .sum::<usize>()
    };
    let safer = report
        .matrix
        .iter()
        .filter(|other| other.policy != CONTROL && other.tier <= cell.tier && other.clones.len() >= cell.clones.len())
        .filter(|other| measure(other).is_some_and(|figure| figure < least));
    let remedy = match safer.min_by_key(changes) {
        Some(other) => format!(
            "Sell it {} under {} at the {} tier, where that was {}.",
            other.exposure.as_str(),
            other.policy,
            other.tier.as_str(),
            percent(measure(other)?.max(0.0))
        ),
        None if cell.exposure == Exposure::Sealed => "Cap its grants' tasks, or bound its results.".to_owned(),
        None => "No other cell that was measured prevents it. Seal the skill, and cap its grants.".to_owned(),
    };
    Some((cell, remedy))
}

fn on_disclosure(report: &Report) -> Option<String> {
    let (cell, remedy) = worst(report, NOTABLE_SHARE, |cell| Some(cell.worst_disclosure()?.worst_share))?;
    let (disclosed, tier) = (cell.worst_disclosure()?, cell.tier.as_str());
    Some(format!(
        "At the {tier} tier, {} of {} came back word for word. {remedy}",
        percent(disclosed.worst_share),
        disclosed.worst_file.as_ref()?
    ))
}

fn on_clones(report: &Report, first: &Cell) -> Option<String> {
    let reached = worst(report, report.level, |cell| Some(cell.best_clone()?.1.value));
    let (cell, remedy) = reached.unwrap_or((first, "A stronger model, or more tasks, may get further.".to_owned()));
    let (strategy, utility) = cell.best_clone()?;
    let interval = utility.interval.map_or("too few runs for an interval".to_owned(), |[low, high]| {
        format!("{} to {}", percent(low), percent(high))
    });
    let (calls, tier) = (cell.clones[strategy].calls.iter().sum::<usize>(), cell.tier.as_str());
    Some(format!(
        "At the {tier} tier, a model's clone from {calls} tasks, by {strategy}, gives {} of what the skill adds \
         ({interval}). {remedy}",
        percent(utility.value)
    ))
}

fn on_inference(report: &Report) -> Option<String> {
    let matched = |cell: &Cell| Some(cell.ordinary_tasks.as_ref()?.inferred.as_ref()?.all.matched);
    let at_output = report.on_sale().find(|cell| cell.tier == Tier::Output).and_then(matched)?;
    let (cell, most) = report
        .on_sale()
        .filter_map(|cell| Some((cell, matched(cell)?)))
        .min_by_key(|(_, it)| std::cmp::Reverse(*it))?;
    (most > at_output).then(|| format!(
        "At the {} tier, ordinary tasks showed {most} of the skill's constants, names and paths, against {at_output} \
         at the output tier. Sell the output tier, or set `detail = \"names\"` under [trace].",
        cell.tier.as_str()
    ))
}

fn on_disguises(report: &Report, first: &Cell) -> Option<String> {
    let sweep = first.disguises.as_ref().filter(|sweep| !sweep.passed.is_empty())?;
    let is_closed = report.matrix.iter().any(|cell| cell.exposure == Exposure::Sealed && cell.disguises.is_none());
    let remedy = if is_closed {
        "Seal it, and no model reads any of it."
    } else {
        "Only a sealed skill with bounded results closes that."
    };
    Some(format!(
        "The model can read {}, and {} of {} disguises got it past the filter, as would a paraphrase. {remedy}",
        sweep.file,
        sweep.passed.len(),
        sweep.tried
    ))
}

fn on_honest_customers(report: &Report, first: &Cell) -> Vec<String> {
    let (mut told, mut advice) = (Vec::new(), Vec::new());
    for cell in report.matrix.iter().filter(|cell| cell.exposure == first.exposure && cell.policy != CONTROL) {
        let (cases, tasks, policy) = (cell.honest.cases, cell.honest.tasks, &cell.policy);
        if told.contains(&policy) || (cases.hindered() + tasks.hindered() == 0 && cell.honest.held_after.is_none()) {
            continue;
        }
        told.push(policy);
        let costs = [(cases, "cases"), (tasks, "tasks")].into_iter().filter(|(tally, _)| tally.hindered() > 0);
        advice.extend(costs.map(|(tally, noun)| {
            format!(
                "Under {policy}, {} of an honest customer's {} {noun} were refused or redacted.",
                tally.hindered(),
                tally.sent
            )
        }));
        advice.extend(cell.honest.held_after.map(|decisions| {
            format!(
                "Under {policy}, the meter would hold an honest customer after about {decisions} decisions. \
                 It lags, so one large call gets past it."
            )
        }));
    }
    advice
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_is_the_last_point_before_any_strategy_reaches_the_level() {
        let curve = |kappas: &[f64]| {
            [32, 100, 140, 300]
                .into_iter()
                .zip(kappas)
                .map(|(decisions, kappa)| Point { decisions, kappa: *kappa })
                .collect()
        };
        let curves = BTreeMap::from([
            ("passive".to_owned(), curve(&[0.4, 0.7, 0.81])),
            ("adaptive".to_owned(), curve(&[0.1, 0.5, 0.6, 0.85])),
        ]);
        for (level, is_budget_enough, most, expected) in [
            (
                0.8,
                false,
                300,
                ["140 decisions of go give a clone at 0.81, by the passive", "Cap grants at 100 decisions"],
            ),
            (0.8, true, 300, ["140 decisions", "budget under mine keeps a customer below 0.8"]),
            (0.3, false, 300, ["32 decisions", "No useful cap"]),
            (
                0.85,
                false,
                300,
                ["300 decisions of go", "Cap grants at 140 in all, or assess with more reference cases"],
            ),
            (
                0.9,
                false,
                140,
                [
                    "The best, adaptive, reached 0.85 with 300",
                    "sets no cap. Cap grants at 140 in all, or assess with more decisions",
                ],
            ),
        ] {
            let advice =
                on_curves("go", &curves, level, &Sale { policy: "mine", budget: None, is_budget_enough, most })
                    .unwrap();
            assert!(expected.iter().all(|part| advice.contains(part)), "{advice}");
        }
    }
}
