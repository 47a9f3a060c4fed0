//! Charts as inline SVG. Places are percentages, so a chart fits any width and its text keeps its size.

use maud::{Markup, html};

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
