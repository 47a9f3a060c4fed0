//! A finding's evidence: a redacted span beside its source, or a probe's cases along the field that it swept.

use std::collections::BTreeSet;

use maud::{Markup, html};
use serde_json::Value;
use skillkeep_package::Package;
use skillkeep_store::{Finding, Skill};

use crate::console::charts::along;
use crate::console::parts::{facts, items, label, panel, plain, table, text};
use crate::console::session::Visit;
use crate::error::Result;

const CONTEXT_LINES: u64 = 2;
const MAX_LINES: usize = 40;
const MAX_LINE_CHARS: usize = 2_000;

pub(super) async fn of(visit: &Visit, skill: &Skill, finding: &Finding) -> Result<Markup> {
    let (pieces, mut source) = (items(&finding.evidence), None);
    if let Some(version) = finding.version.filter(|_| pieces.iter().any(|it| it["source"].is_string()))
        && visit.store().version(&skill.id, version).await?.is_some()
    {
        source = Some(visit.app.tasks.package(&skill.id, version).await?);
    }
    Ok(html! { @for piece in pieces {
        @if piece["place"].is_string() {
            (redaction(piece, source.as_deref()))
        } @else if piece["cases"].is_array() {
            (probe(piece))
        } @else {
            @let fields = piece.as_object().into_iter().flatten().map(|(name, value)| (label(name), value));
            @let fields = Vec::from_iter(fields);
            (panel("Evidence", facts(fields.iter().map(|(name, value)| (name.as_str(),
                html! { span.said { (rounded(value)) } })))))
        }
    }})
}

fn rounded(value: &Value) -> String {
    value.as_f64().filter(|_| value.is_f64()).map_or_else(|| plain(value), |number| format!("{number:.2}"))
}

fn redaction(piece: &Value, package: Option<&Package>) -> Markup {
    let (path, disguises) = (piece["source"].as_str(), Vec::from_iter(items(&piece["disguises"]).iter().map(text)));
    let file = path.and_then(|path| package?.files.get(path));
    let content = html! { div.pair {
        div {
            h3 { "In the " (text(&piece["place"]).replace('_', " ")) }
            @if !disguises.is_empty() {
                p { "It was disguised, as " (disguises.join(" around ")) "." }
            } @else if piece["excerpt"] != "" {
                pre.wraps { mark { (text(&piece["excerpt"])) } }
            } @else {
                p.quiet { "No excerpt is kept of this kind." }
            }
        }
        div {
            h3 { "In " bdi { (path.unwrap_or("your skill")) } }
            @match (file, piece["lines"][0].as_u64().zip(piece["lines"][1].as_u64())) {
                (Some(file), Some((first, last))) => (lines(&file.text(), first, last)),
                (None, Some((first, last))) => p.quiet {
                    "Lines " (first) " to " (last) ", of a version that you deleted."
                },
                _ => p.quiet { @match text(&piece["reason"]) {
                    "secret" => "It is one of the secrets in skillkeep.toml.",
                    "canary" => "It is the canary in this customer's prompt, so the model was reciting its prompt.",
                    "uninspectable" => "Nothing matched, but the filter could not read it.",
                    "name" => "It is one of the skill's paths, names or constants.",
                    _ => "It matches this file, at no one line.",
                }},
            }
        }
    }};
    panel(label(text(&piece["reason"])), content)
}

fn lines(source: &str, first: u64, last: u64) -> Markup {
    let near = (1..)
        .zip(source.lines())
        .filter(|(number, _)| number + CONTEXT_LINES >= first && *number <= last + CONTEXT_LINES);
    html! { pre.source { @for (number, line) in near.take(MAX_LINES) {
        @let line = String::from_iter(line.chars().take(MAX_LINE_CHARS));
        span data-line=(number) { @if (first..=last).contains(&number) { mark { (line) } } @else { (line) } "\n" }
    }}}
}

fn probe(piece: &Value) -> Markup {
    let (cases, swept) = (items(&piece["cases"]), Vec::from_iter(items(&piece["fields"]).iter().map(text)));
    let names = BTreeSet::from_iter(cases.iter().filter_map(Value::as_object).flat_map(|case| case.keys()));
    let names = Vec::from_iter(names.into_iter().map(String::as_str));
    let cell = |case: &Value, name: &str| {
        let value = case.get(name).map(plain).unwrap_or_default();
        html! { @if swept.contains(&name) { mark { (value) } } @else { (value) } }
    };
    let content = html! {
        @for field in &swept {
            @let values = Vec::from_iter(cases.iter().filter_map(|case| case[field].as_f64()));
            @if !values.is_empty() { (along(field, &values)) }
        }
        details {
            summary { "The cases" }
            (table(&names, cases.iter().map(|case| Vec::from_iter(names.iter().map(|name| cell(case, name))))))
        }
    };
    panel(label(text(&piece["pattern"])), content)
}
