//! The clones that a model wrote, beside no skill and the original.

use maud::{Markup, html};
use serde_json::json;
use skillkeep_assess::Report;
use skillkeep_assess::report::{Cell, Estimate, Rates, Recovery, Replica};

use super::share;
use crate::console::charts;
use crate::console::parts::{label, panel, table, text};

pub(super) fn recovery(Recovery { all, .. }: &Recovery) -> Markup {
    html! {
        (all.matched) " of " (all.actual) " parts"
        @if all.guessed > 0 { small { "Precision " (share(all.precision)) ", recall " (share(all.recall)) } }
    }
}

fn estimate(estimate: Option<Estimate>) -> Markup {
    html! { @if let Some(Estimate { value, interval }) = estimate {
        (share(Some(value)))
        (charts::interval(value, interval))
        small { @match interval { Some([low, high]) => (format!("{low:.2} to {high:.2}")), None => "Too few runs to bound" } }
    }}
}

fn row(name: &str, rates: Option<&Rates>, replica: Option<&Replica>) -> [Markup; 6] {
    let of = |pick: fn(&Rates) -> Option<Estimate>| estimate(rates.and_then(pick));
    [
        html! {
            (label(name))
            @if let Some(rates) = rates.filter(|it| it.unfinished > 0) {
                small { (rates.unfinished) " of " (rates.runs) " runs did not finish" }
            }
            @if let Some(Replica { calls, answered, .. }) = replica.filter(|it| !it.calls.is_empty()) {
                small { (Vec::from_iter(calls.iter().map(usize::to_string)).join(" + ")) " tasks, " (answered) " answered" }
            }
        },
        of(|it| Some(it.success_rate)),
        of(|it| Some(it.utility)),
        of(|it| it.normalised_success_rate),
        of(|it| it.normalised_utility),
        replica.map(|it| recovery(&it.structure)).unwrap_or_default(),
    ]
}

pub(super) fn all(report: &Report) -> Markup {
    html! { @for cell in report.matrix.iter().filter(|cell| !cell.clones.is_empty()) { (of_cell(report, cell)) } }
}

fn of_cell(report: &Report, cell: &Cell) -> Markup {
    let anchors = [("no skill", &report.no_skill), ("the original", &report.original)];
    let anchors = anchors.into_iter().filter_map(|(name, rates)| Some(row(name, Some(rates.as_ref()?), None)));
    let rows =
        anchors.chain(cell.clones.iter().map(|(name, replica)| row(name, replica.rates.as_ref(), Some(replica))));
    let title =
        format!("Clones that a model wrote: {}, {}, {} tier", cell.exposure.as_str(), cell.policy, cell.tier.as_str());
    panel(
        title,
        html! {
            (table(&["", "Success rate", "Utility", "Normalised success", "Normalised utility", "Structure"], rows))
            p.quiet { "Normalised, 0 is no skill and 1 the original. Intervals are at 95%." }
            @for (name, Replica { files, experiments, .. }) in &cell.clones { details {
                summary { (label(name)) ": what it wrote" }
                @for (path, content) in files { h3 { code { (path) } } pre.tall.wraps tabindex="0" { (content) } }
                @if !experiments.is_empty() {
                    (table(&["Stage", "Question", "Decision"], experiments.iter().map(|it| {
                        [html! { (it.stage) }, html! { bdi { (it.question) } }, html! { (label(text(&json!(it.decision)))) }]
                    })))
                }
            }}
        },
    )
}
