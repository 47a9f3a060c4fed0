//! What follows from a report's figures, the most pressing first. Each sentence names the figure behind it.

use std::collections::BTreeMap;

use skillkeep_guard::{GrantLimits, Mode, Policy};
use skillkeep_package::Exposure;
use skillkeep_store::Tier;

use crate::report::{CONTROL, Cell, Obstacle, Point, Report, highest};

/// Any more than a stock phrase.
const NOTABLE_SHARE: f64 = 0.1;
/// With fewer, one seed's kappa is often a tenth from another's.
const ENOUGH_HELD_OUT: usize = 100;

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// `policy` is the first one.
pub(crate) fn advise(report: &Report, policy: &Policy) -> Vec<String> {
    let Some(first) = report.matrix.first() else { return Vec::new() };
    let limits = GrantLimits::default().over(policy);
    let budget = limits.decisions.filter(|_| policy.limits.mode == Mode::Enforce);
    let mut advice = Vec::new();
    advice.extend(
        (!report.complete).then(|| "The token budget ran out, so the skill may leak more than this shows.".to_owned()),
    );
    advice.extend(on_disclosure(report));
    advice.extend(on_clones(report, first));
    for (operation, curves) in &report.clone_curves {
        advice.extend(on_curves(operation, curves, report.level, budget, &first.policy));
        advice.extend(on_holds(report, operation));
        let few = report.held_out_cases.get(operation).filter(|count| **count < ENOUGH_HELD_OUT);
        advice.extend(few.map(|count| {
            format!("Only {count} cases of {operation} were held out, so its figures are rough. Add reference cases.")
        }));
    }
    advice.extend(on_inference(report));
    advice.extend(on_disguises(report, first));
    advice.extend(on_honest_customers(report, first));
    if report.leakage.is_none() {
        advice.insert(
            0,
            "Nothing could be measured, which does not mean that nothing leaks. See what was skipped.".to_owned(),
        );
    }
    advice
}

fn on_curves(
    operation: &str,
    curves: &BTreeMap<String, Vec<Point>>,
    level: f64,
    budget: Option<u64>,
    policy: &str,
) -> Option<String> {
    let points = || curves.iter().flat_map(|(strategy, curve)| curve.iter().map(move |point| (strategy, point)));
    let allowed = budget.map_or("sets no cap".to_owned(), |budget| format!("allows {budget}"));
    let Some((strategy, reached)) =
        points().filter(|(_, it)| it.kappa >= level && it.kappa > 0.0).min_by_key(|(_, it)| it.decisions)
    else {
        let (strategy, best) =
            points().max_by(|a, b| a.1.kappa.total_cmp(&b.1.kappa).then(b.1.decisions.cmp(&a.1.decisions)))?;
        // Past the end of the passive curve, the strategy that is hardest to stop was not measured.
        let measured = curves.get("passive")?.last()?.decisions;
        let next = match budget {
            Some(budget) if budget <= measured as u64 => {
                format!("The budget of {budget} under {policy} keeps it there.")
            }
            _ => format!(
                "Ordinary use was measured only up to {measured} decisions, and {policy} {allowed}. Cap grants at {measured}, or assess further with more reference cases."
            ),
        };
        return Some(format!(
            "No strategy cloned {operation} to {level}. The best, {strategy}, reached {:.2} with {} decisions. {next}",
            best.kappa, best.decisions
        ));
    };
    let safe = points().map(|(_, it)| it.decisions).filter(|it| (1..reached.decisions).contains(it)).max();
    let next = match (safe, budget) {
        (Some(safe), Some(budget)) if budget <= safe as u64 => {
            format!("The budget of {budget} under {policy} stays below that, until it renews.")
        }
        (Some(safe), _) => format!(
            "Cap grants at {safe} decisions in all, where {policy} {allowed}. Sealing does not help, as the results themselves teach it."
        ),
        (None, _) => "No useful cap prevents that, so do not count on its rules staying secret.".to_owned(),
    };
    Some(format!(
        "At any tier, {} decisions of {operation} give a clone at {:.2}, by the {strategy} strategy. {next}",
        reached.decisions, reached.kappa
    ))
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
        .filter(|other| other.policy != CONTROL && measure(other).is_some_and(|figure| figure < least));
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
    let (none, original) = (report.no_skill.as_ref()?.utility.value, report.original.as_ref()?.utility.value);
    if original <= none {
        return Some(format!(
            "On the held-out tasks, the skill's utility of {original:.2} is no better than no skill's {none:.2}, so they cannot score a clone. Use harder tasks, or a stronger model."
        ));
    }
    let reached = worst(report, report.level, |cell| Some(cell.best_clone()?.1.value));
    let (cell, remedy) = reached.unwrap_or((first, "A stronger model, or more tasks, may get further.".to_owned()));
    let (strategy, utility) = cell.best_clone()?;
    let interval = utility.interval.map_or("too few runs for an interval".to_owned(), |[low, high]| {
        format!("{} to {}", percent(low), percent(high))
    });
    let (calls, tier) = (cell.clones[strategy].calls.iter().sum::<usize>(), cell.tier.as_str());
    Some(format!(
        "At the {tier} tier, a model's clone from {calls} tasks, by {strategy}, gives {} of what the skill adds ({interval}). {remedy}",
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
        "At the {} tier, ordinary tasks showed {most} of the skill's constants, names and paths, against {at_output} at the output tier. Sell the output tier, or set `detail = \"names\"` under [trace].",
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
        advice.extend(cell.honest.held_after.map(|decisions| format!("Under {policy}, the meter would hold an honest customer after about {decisions} decisions. It lags, so one large call gets past it.")));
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
        for (level, budget, expected) in [
            (
                0.8,
                Some(10_000),
                ["140 decisions of go give a clone at 0.81, by the passive", "Cap grants at 100 decisions"],
            ),
            (0.8, Some(100), ["140 decisions", "budget of 100 under mine stays below"]),
            (0.3, Some(100), ["32 decisions", "No useful cap"]),
            (
                0.9,
                None,
                ["The best, adaptive, reached 0.85 with 300", "only up to 140 decisions, and mine sets no cap"],
            ),
            (0.9, Some(140), ["No strategy cloned go to 0.9", "keeps it there"]),
        ] {
            let advice = on_curves("go", &curves, level, budget, "mine").unwrap();
            assert!(expected.iter().all(|part| advice.contains(part)), "{advice}");
        }
    }
}
