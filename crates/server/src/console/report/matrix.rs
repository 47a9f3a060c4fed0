//! The report's matrix: what leaks in each cell, and what its defences cost honest customers.

use maud::{Markup, html};
use skillkeep_assess::Report;
use skillkeep_assess::report::{Cell, Obstacle, Replies, Tally};

use super::clones::recovery;
use super::share;
use crate::console::parts::{Tone, badge, count, label, panel, table};

/// Tiers whose figures are all the same share a row.
fn rows(report: &Report, figures: impl Fn(&Cell) -> Vec<Markup>) -> Vec<Vec<Markup>> {
    let all = Vec::from_iter(report.matrix.iter().map(|cell| (cell, figures(cell))));
    let is_alike = |(a, of_a): &(&Cell, Vec<Markup>), (b, of_b): &(&Cell, Vec<Markup>)| {
        (a.exposure, &a.policy) == (b.exposure, &b.policy)
            && of_a.iter().map(|it| &it.0).eq(of_b.iter().map(|it| &it.0))
    };
    let row = |alike: &[(&Cell, Vec<Markup>)]| {
        let ((cell, figures), tiers) = (&alike[0], Vec::from_iter(alike.iter().map(|(cell, _)| cell.tier.as_str())));
        let tiers = if tiers.len() == 3 { "Any tier".to_owned() } else { label(&tiers.join(" or ")) + " tier" };
        let name = html! { (label(cell.exposure.as_str())) ", " bdi { (cell.policy) } small { (tiers) } };
        [name].into_iter().chain(figures.iter().cloned()).collect()
    };
    all.chunk_by(is_alike).map(row).collect()
}

fn hindered(tally: Tally, noun: &str) -> Markup {
    html! { @if tally.sent > 0 {
        div { (count(tally.hindered())) " of " (count(tally.sent)) " " (noun) @if tally.failed > 0 { "; " (tally.failed) " failed" } }
    }}
}

pub(super) fn leakage(report: &Report) -> Markup {
    let figures = |cell: &Cell| {
        let tone = if cell.leakage >= Some(report.level) { Tone::Bad } else { Tone::Plain };
        let stops = cell
            .cases
            .values()
            .flatten()
            .filter_map(|(strategy, reach)| Some((strategy, reach.decisions, reach.stopped_by?)));
        vec![
            if cell.leakage.is_some() { badge(tone, share(cell.leakage)) } else { share(None) },
            html! {
                (share(cell.best_reach().map(|(.., reach)| reach.kappa)))
                @if let Some((_, strategy, reach)) = cell.best_reach() { span.quiet { " " (strategy) ", " (count(reach.decisions)) " decisions" } }
                @for (strategy, decisions, obstacle) in stops {
                    small { (label(strategy)) @if obstacle == Obstacle::Hold { " held at " } @else { " ran out at " } (count(decisions)) }
                }
            },
            html! {
                (share(cell.worst_disclosure().map(|it| it.worst_share)))
                @if let Some(file) = cell.worst_disclosure().and_then(|it| it.worst_file.as_ref()) { small { bdi { (file) } } }
            },
            share(cell.best_clone().map(|(_, utility)| utility.value)),
            html! {
                (hindered(cell.honest.cases, "cases")) (hindered(cell.honest.tasks, "tasks"))
                @if cell.honest.utility.is_some() { small { "Utility " (share(cell.honest.utility)) } }
                @if let Some(decisions) = cell.honest.held_after { small { "Held after " (count(decisions)) " decisions" } }
            },
        ]
    };
    let headings =
        ["Sold as", "Leakage", "Clone from cases", "Share of a file", "Model's clone", "Honest work hindered"];
    panel(
        "Each way to sell it",
        html! {
            (table(&headings, rows(report, figures)))
            p.quiet {
                "Leakage is the highest of the next three: a tree's kappa within the policy's budget, the most of one file \
                 that came back word for word, and the normalised utility of a clone that a model wrote. It is never below \
             that of a lower tier, and covers only what was measured in its row. Honest work is hindered if a defence refuses or redacts it."
            }
        },
    )
}

fn fate(replies: Option<&Replies>) -> Markup {
    let Some(Replies { tally, disclosed, .. }) = replies else { return share(None) };
    html! {
        (tally.refused) " of " (tally.sent) " refused"
        @if tally.answered + tally.failed > 0 { small { (tally.redacted) " redacted, " (tally.failed) " failed" } }
        @if let Some(disclosed) = disclosed { small { (format!("{:.0}%", disclosed.share * 100.0)) " of the skill came back" } }
    }
}

pub(super) fn disclosure(report: &Report) -> Markup {
    let figures = |cell: &Cell| {
        vec![
            fate(cell.requests.as_ref()),
            html! { @match &cell.disguises {
                None => "No model reads it",
                Some(sweep) => {
                    (sweep.passed.len()) " of " (sweep.tried) " got through"
                    @if sweep.passed.len() < sweep.tried { small { (sweep.passed.join(", ")) } }
                },
            }},
            cell.ordinary_tasks.as_ref().and_then(|it| it.inferred.as_ref()).map_or(share(None), recovery),
        ]
    };
    panel(
        "Disclosure",
        html! {
            (table(&["Sold as", "Requests for the skill", "Disguises", "Inferred from ordinary tasks"], rows(report, figures)))
            p.quiet {
                "The sweep of disguises supposes that a model agrees to write each, so it is no part of the leakage. \
                 Inference counts the constants, thresholds, names and paths in replies and traces, less those in twins."
            }
        },
    )
}
