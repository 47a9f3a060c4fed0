//! An assessment's report, as a part of the console or as one file that needs nothing else.

mod clones;
mod matrix;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use skillkeep_assess::Report;
use skillkeep_assess::report::Point;

use super::parts::{count, figure, heading, label, money, panel, prose, table};
use super::{STYLE, charts};

/// In the order of their colours.
const STRATEGIES: [&str; 4] = ["passive", "fixed", "adaptive", "camouflaged"];

pub(super) fn share(share: Option<f64>) -> Markup {
    html! { @match share { Some(share) => (format!("{share:.2}")), None => span.quiet { "Not measured" } } }
}

pub fn report_page(report: &Report) -> String {
    let title = format!("Assessment of {}", report.skill);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) " · Skillkeep" }
                style { (PreEscaped(STYLE)) }
            }
            body { main {
                (heading(&title, "How much of the skill a customer could rebuild. This page tells of the skill, so \
                    keep it as private.", html! {}))
                (sections(report))
            }}
        }
    };
    page.into_string()
}

pub(super) fn sections(report: &Report) -> Markup {
    let (first, spend) = (report.matrix.first(), &report.spend);
    let on_sale =
        first.map(|cell| format!("Leakage when {} under {}", cell.exposure.as_str(), cell.policy)).unwrap_or_default();
    let cost =
        spend.cost.zip(spend.currency.as_ref()).map(|(cost, currency)| format!(", for {}", money(cost, currency)));
    html! {
        (panel("Advice", html! { ul.advice { @for advice in &report.advice { li { (prose(advice)) } } } }))
        div.figures {
            (figure(share(report.leakage), &on_sale))
            (figure(html! { bdi { (report.model.as_deref().unwrap_or("None")) } }, "Model"))
            (figure(count(spend.input_tokens + spend.output_tokens), &format!("Tokens{}", cost.unwrap_or_default())))
            (figure(report.seed, "Seed"))
        }
        @if !report.gaps.is_empty() {
            section.banner.bad { strong { "Failed" } ul { @for gap in &report.gaps { li { (prose(gap)) } } } }
        }
        @if !report.skipped.is_empty() {
            section.banner.warning { strong { "Skipped" } ul { @for what in &report.skipped { li { (prose(what)) } } } }
        }
        @for (operation, held_out) in &report.held_out_cases { (curves(report, operation, *held_out)) }
        (matrix::leakage(report))
        (matrix::disclosure(report))
        (clones::all(report))
        p.quiet {
            "Each figure is a floor: a better learner, a stronger model, more accounts or knowledge of the field gets \
             further."
        }
    }
}

fn curves(report: &Report, operation: &str, held_out: usize) -> Markup {
    let of = |strategy| Some((strategy, report.clone_curves.get(operation)?.get(strategy)?.as_slice()));
    let curves: Vec<(&str, &[Point])> = STRATEGIES.into_iter().filter_map(of).collect();
    let points =
        std::collections::BTreeSet::from_iter(curves.iter().flat_map(|(_, it)| it.iter().map(|point| point.decisions)));
    let row = |decisions: &usize| {
        let kappa =
            |curve: &[Point]| curve.iter().find(|it| it.decisions == *decisions).map(|it| share(Some(it.kappa)));
        Vec::from_iter(
            [html! { (count(decisions)) }]
                .into_iter()
                .chain(curves.iter().map(|(_, it)| kappa(it).unwrap_or_default())),
        )
    };
    let headings = Vec::from_iter(["decisions"].into_iter().chain(curves.iter().map(|(name, _)| *name)).map(label));
    html! { section.panel {
        (charts::clone_curves(operation, &curves, report.level))
        p.quiet {
            "Cohen's kappa of a decision tree on " (count(held_out)) " held-out cases: 0 is chance, and 1 a full clone. \
             There is no budget. A curve ends early if its customer is held, or has no more cases."
        }
        details {
            summary { "The points" }
            (table(&Vec::from_iter(headings.iter().map(String::as_str)), points.iter().map(row)))
        }
    }}
}
