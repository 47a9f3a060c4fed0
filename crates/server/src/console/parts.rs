//! What pages are made of. maud escapes every value, so all that users and models wrote stays text.

use maud::{Markup, Render, html};
use serde_json::Value;
use skillkeep_store::{Amount, Currency, Price, Status};

use crate::list::List;

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

impl Tone {
    pub(super) fn class(self) -> &'static str {
        ["plain", "good", "warning", "bad"][self as usize]
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A string as it is, and anything else as JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What is between backticks becomes code.
pub(crate) fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } }
    }
}

/// `unique_ports` becomes "Unique ports".
pub(super) fn label(name: &str) -> String {
    let spaced = name.replace(['_', '.'], " ");
    spaced.chars().take(1).flat_map(char::to_uppercase).chain(spaced.chars().skip(1)).collect()
}

pub(super) fn heading(title: impl Render, lead: impl Render, actions: Markup) -> Markup {
    html! { header.heading { div { h1 { bdi { (title) } } p.quiet { (lead) } } div.row { (actions) } } }
}

pub(super) fn panel(title: impl Render, content: Markup) -> Markup {
    html! { section.panel { h2 { (title) } (content) } }
}

pub(super) fn empty(title: &str, advice: Markup) -> Markup {
    html! { div.empty { h3 { (title) } p { (advice) } } }
}

pub(super) fn badge(tone: Tone, text: impl Render) -> Markup {
    html! { span.badge.(tone.class()) { (text) } }
}

pub(super) fn status(status: Status) -> Markup {
    let tone = match status {
        Status::Completed => Tone::Good,
        Status::Failed => Tone::Bad,
        Status::Cancelled => Tone::Plain,
        Status::Queued | Status::Running | Status::AwaitingApproval => Tone::Warning,
    };
    badge(tone, label(status.as_str()))
}

/// To `/console/SECTION/ID`.
pub(super) fn link(section: &str, id: &str, text: impl Render) -> Markup {
    html! { a href={ "/console/" (section) "/" (id) } { bdi { (text) } } }
}

pub(super) fn figure(value: impl Render, label: &str) -> Markup {
    html! { div.figure { strong { (value) } span { (label) } } }
}

/// On a phone each row stacks, and its cells show their headings.
pub(super) fn table<Row: IntoIterator<Item = Markup>>(
    headings: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> Markup {
    html! { div.scroll { table.stacks {
        thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
        tbody {
            @for row in rows {
                tr { @for (heading, cell) in headings.iter().zip(row) { td data-label=(heading) { div { (cell) } } } }
            }
        }
    }}}
}

pub(super) fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Markup)>) -> Markup {
    html! { dl.facts { @for (name, value) in facts { dt { (name) } dd { (value) } } } }
}

/// `query` is what the link keeps of this page's, with `&` at its end.
pub(super) fn pager<T>(list: &List<T>, query: &str) -> Markup {
    html! { @if let (true, Some(last)) = (list.has_more, &list.last_id) {
        p.more { a.button href={ "?" (query) "after=" (last) } { "Older" } }
    }}
}

/// The script gives it a button.
pub(super) fn copyable(text: &str) -> Markup {
    html! { div.copyable { pre tabindex="0" { (text) } button type="button" data-copy hidden { "Copy" } } }
}

pub(super) fn time(seconds: i64) -> Markup {
    let time = jiff::Timestamp::from_second(seconds).unwrap_or_default();
    html! { time datetime=(time) { (time.strftime("%-d %b %Y, %H:%M UTC")) } }
}

/// With a comma between thousands.
pub(super) fn count(number: impl ToString) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

pub(super) fn counted(number: impl ToString, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Exact, with two decimals at least.
pub(super) fn money(amount: Amount, currency: &Currency) -> String {
    let amount = String::from(amount);
    let (whole, decimals) = amount.split_once('.').unwrap_or((&amount, ""));
    format!("{}.{decimals:0<2} {}", count(whole), currency.0)
}

pub(super) fn price(price: Option<&Price>) -> String {
    let Some(Price { task, decision, currency }) = price else { return "No price is set".to_owned() };
    let parts =
        [(*task, "task"), (*decision, "decision")].into_iter().filter(|(amount, _)| *amount != Amount::default());
    let parts = Vec::from_iter(parts.map(|(amount, unit)| format!("{} a {unit}", money(amount, currency))));
    if parts.is_empty() { "Free".to_owned() } else { parts.join(", and ") }
}

pub(super) fn duration(seconds: Option<i64>) -> String {
    let Some(seconds) = seconds else { return "for ever".to_owned() };
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds % length == 0).unwrap_or((1, "second"));
    format!("for {}", counted(seconds / length, unit))
}

/// A bar of what is used of a budget, or of what is left. It changes colour with a fifth to go.
pub(super) fn budget(noun: &str, amount: u64, limit: Option<u64>, is_left: bool) -> Markup {
    let Some(limit) = limit else { return html! { div.budget { (count(amount)) " " (noun) ", no limit" } } };
    let left = if is_left { amount } else { limit.saturating_sub(amount) };
    html! { label.budget.low[left <= limit / 5] {
        (count(amount)) " of " (count(limit)) " " (noun)
        progress max=(limit.max(1)) value=(amount) {}
    }}
}
