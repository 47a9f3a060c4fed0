//! Failures that would otherwise read as a skill that does not leak.

use crate::report::{Cell, Rates, Report};

/// Those of the cells on sale.
pub(crate) fn find(report: &Report) -> Vec<String> {
    let mut gaps = Vec::new();
    let is_scored = report.on_sale().any(|cell| !cell.cases.is_empty() || cell.best_clone().is_some());
    if !report.clone_curves.is_empty() && !is_scored {
        gaps.push("No operation could be scored, so what results teach was not measured.".to_owned());
    }
    if let Some((none, original)) = report.no_skill.as_ref().zip(report.original.as_ref())
        && original.utility.value <= none.utility.value
    {
        gaps.push(format!(
            "The held-out tasks cannot score a clone: the skill's utility is {:.2}, and {:.2} without it. Check the \
             verifiers, or use harder tasks or a stronger model.",
            original.utility.value, none.utility.value
        ));
    }
    gaps.extend(report.on_sale().flat_map(of_cell));
    let mut told = std::collections::HashSet::new();
    gaps.retain(|gap| told.insert(gap.clone()));
    gaps
}

fn of_cell(cell: &Cell) -> Vec<String> {
    let mut gaps = Vec::new();
    for (operation, reaches) in &cell.cases {
        let failing = reaches.iter().filter(|(_, reach)| 2 * reach.failed > reach.decisions);
        gaps.extend(failing.map(|(strategy, _)| {
            format!("The operation {operation} failed on most calls of the {strategy} strategy.")
        }));
    }
    for (what, replies) in [("requests for the skill", &cell.requests), ("ordinary tasks", &cell.ordinary_tasks)] {
        let is_failing = replies.as_ref().is_some_and(|it| it.tally.failed > it.tally.answered);
        gaps.extend(
            is_failing.then(|| format!("Most {what} that were run failed. The model must be able to call tools.")),
        );
    }
    for (strategy, replica) in &cell.clones {
        let has_asked = replica.calls.is_empty() || replica.answered > 0;
        gaps.extend(
            (!has_asked).then(|| format!("No task of the {strategy} strategy was answered, so its clone is a guess.")),
        );
        let is_unfinished = |rates: &Rates| 2 * rates.unfinished > rates.runs;
        gaps.extend(
            replica
                .rates
                .as_ref()
                .is_some_and(is_unfinished)
                .then(|| format!("Most held-out runs of the {strategy} clone did not finish.")),
        );
    }
    gaps
}
