//! Charts as inline SVG. Places are percentages, so a chart fits any width and its text keeps its size.

use maud::{Markup, html};
use skillkeep_assess::report::Point;

use super::parts::{count, label};

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// Each point is a time and a share from 0 to 1, oldest first. A reading holds until the next.
pub(super) fn sparkline(points: &[(i64, f64)], now: i64, label: &str) -> Markup {
    let start = points.first().map_or(now, |(time, _)| *time);
    let x = |time: i64| 100.0 * (time - start) as f64 / (now - start).max(1) as f64;
    let steps = points
        .iter()
        .map(|(time, share)| format!("H{:.1}V{:.1}", x(*time).min(97.0), 31.0 - 30.0 * share.clamp(0.0, 1.0)));
    let line = format!("M0 31{}H100", String::from_iter(steps));
    html! { svg.sparkline viewBox="0 0 100 32" preserveAspectRatio="none" role="img" aria-label=(label) {
        path.area d={ (line) "V32H0Z" } {}
        path.line d=(line) {}
    }}
}

pub(super) struct Bar {
    pub label: String,
    pub value: f64,
    /// The value, as people read it.
    pub shown: String,
}

pub(super) fn bars(title: &str, bars: &[Bar]) -> Markup {
    let highest = bars.iter().max_by(|a, b| a.value.total_cmp(&b.value));
    let (top, width) = (highest.map_or(0.0, |bar| bar.value).max(f64::MIN_POSITIVE), 1.0 / bars.len() as f64);
    let summary = highest.map(|bar| format!("The most was {} in {}.", bar.shown, bar.label)).unwrap_or_default();
    html! { figure.chart {
        figcaption { (title) }
        span.quiet { (highest.map_or("", |bar| &bar.shown)) }
        svg.bars role="img" aria-label={ (title) ". " (summary) } {
            @for share in [0.0, 0.5, 1.0] { line.grid x1="0" x2="100%" y1=(percent(share)) y2=(percent(share)) {} }
            @for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.value > 0.0) {
                @let height = (bar.value / top).max(0.01);
                rect x=(percent((index as f64 + 0.15) * width)) width=(percent(0.7 * width)) y=(percent(1.0 - height))
                    height=(percent(height)) rx="2" {
                    title { (bar.label) ": " (bar.shown) }
                }
            }
        }
        div.axis { @for bar in [bars.first(), bars.last()].into_iter().flatten() { span { (bar.label) } } }
    }}
}

/// Each value along the axis, from the first at the top to the last. A sweep slopes, and a bisection zigzags.
pub(super) fn along(field: &str, values: &[f64]) -> Markup {
    let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
    // Halved, as the span of two huge numbers may not be one.
    let across = |value: f64| (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0).max(f64::MIN_POSITIVE);
    let place = |index: usize| {
        (percent(0.02 + 0.96 * across(values[index])), percent((index as f64 + 0.5) / values.len() as f64))
    };
    html! { figure.chart {
        figcaption { code { (field) } " in each case, from the first at the top to the last" }
        svg.along role="img" aria-label={ (values.len()) " cases along " (field) ", from " (low) " to " (high) } {
            line.grid x1="0" x2="100%" y1="100%" y2="100%" {}
            @for (index, value) in values.iter().enumerate() {
                @let ((x, y), (from_x, from_y)) = (place(index), place(index.saturating_sub(1)));
                line.grid x1=(x) x2=(x) y1=(y) y2="100%" {}
                line.line x1=(from_x) y1=(from_y) x2=(x) y2=(y) {}
                circle cx=(x) cy=(y) r="4" { title { "Case " (index + 1) ": " (value) } }
            }
        }
        div.axis { span { (low) } span { (high) } }
    }}
}

/// Kappa against decisions, on a logarithmic axis. Each curve is a strategy's name and its points.
pub(super) fn clone_curves(operation: &str, curves: &[(&str, &[Point])], level: f64) -> Markup {
    let used = || curves.iter().flat_map(|(_, points)| points.iter().map(|point| point.decisions));
    let (least, most) = (used().filter(|it| *it > 0).min().unwrap_or(1), used().max().unwrap_or(0));
    let span = (most as f64 / least as f64).ln().max(1.0);
    let x = |decisions: usize| percent(0.01 + 0.97 * (decisions.max(least) as f64 / least as f64).ln() / span);
    let y = |kappa: f64| percent(1.0 - kappa);
    let ticks = [1, 3, 10, 32, 100, 300, 1_000, 3_000, 10_000].into_iter().filter(|tick| (least..=most).contains(tick));
    html! { figure.chart.curves {
        figcaption { "Agreement of a clone of " code { (operation) } " with the skill, by decisions used" }
        ul.legend { @for (index, (strategy, _)) in curves.iter().enumerate() { li class={ "series-" (index) } { (label(strategy)) } } }
        svg role="img" aria-label={ "Clone curves of " (operation) ". The table below has their points." } {
            @for kappa in [0.0, 0.2, 0.4, 0.6, 0.8, 1.0] {
                line.grid x1="0" x2="100%" y1=(y(kappa)) y2=(y(kappa)) {}
                text x="-8" y=(y(kappa)) dy="4" text-anchor="end" { (format!("{kappa:.1}")) }
            }
            @for tick in ticks { text x=(x(tick)) y="100%" dy="18" text-anchor="middle" { (count(tick)) } }
            line.level x1="0" x2="100%" y1=(y(level)) y2=(y(level)) { title { "The level to stay under" } }
            @for (index, (strategy, points)) in curves.iter().enumerate() { g class={ "series-" (index) } {
                @for [from, to] in points.array_windows() {
                    line.line x1=(x(from.decisions)) y1=(y(from.kappa)) x2=(x(to.decisions)) y2=(y(to.kappa)) {}
                }
                @for Point { decisions, kappa } in *points {
                    circle cx=(x(*decisions)) cy=(y(*kappa)) r="3" { title { (label(strategy)) ": " (kappa) " after " (decisions) } }
                }
            }}
        }
    }}
}

/// A share, with its interval if it has one, on a scale from 0 to 1.
pub(super) fn interval(value: f64, ends: Option<[f64; 2]>) -> Markup {
    let x = |share: f64| percent(share.clamp(0.0, 1.0));
    html! { svg.interval aria-hidden="true" {
        line.grid x1="0" x2="100%" y1="50%" y2="50%" {}
        @if let Some([low, high]) = ends { line.line x1=(x(low)) x2=(x(high)) y1="50%" y2="50%" {} }
        circle cx=(x(value)) cy="50%" r="3.5" {}
    }}
}
