use std::collections::BTreeMap;

use axum::Extension;
use jiff::ToSpan;
use jiff::tz::Offset;
use maud::{Markup, html};
use serde::Deserialize;
use skillkeep_store::{Amount, Currency};

use crate::body::Query;
use crate::console::charts::{Bar, bars};
use crate::console::parts::{count, empty, figure, heading, money, panel, table};
use crate::console::session::Visiting;
use crate::error::Result;
use crate::routes::usage::{self, Options, Period, Usage};

const SHOWN_ROWS: usize = 50;

#[derive(Deserialize)]
pub(crate) struct Viewing {
    period: Option<Period>,
}

fn sum<'a>(amounts: impl Iterator<Item = (&'a Option<Currency>, Amount)>) -> BTreeMap<&'a Currency, Amount> {
    let mut sums = BTreeMap::<_, Amount>::new();
    for (currency, amount) in amounts.filter_map(|(currency, amount)| Some((currency.as_ref()?, amount))) {
        let sum = sums.entry(currency).or_default();
        *sum = sum.plus(amount);
    }
    sums
}

fn billed<'a>(rows: &[&'a Usage]) -> BTreeMap<&'a Currency, Amount> {
    sum(rows.iter().map(|row| (&row.currency, row.amount)))
}

fn costs<'a>(rows: &[&'a Usage]) -> BTreeMap<&'a Currency, Amount> {
    sum(rows.iter().map(|row| (&row.provider_currency, row.provider_cost.unwrap_or_default())))
}

fn tasks(rows: &[&Usage]) -> i64 {
    rows.iter().map(|row| row.tasks).sum()
}

fn decisions(rows: &[&Usage]) -> i64 {
    rows.iter().map(|row| row.decisions).sum()
}

fn sums(amounts: &BTreeMap<&Currency, Amount>) -> Markup {
    html! { @for (currency, amount) in amounts { div { (money(*amount, currency)) } } @if amounts.is_empty() { "–" } }
}

pub(crate) async fn show(Extension(visit): Visiting, Query(viewing): Query<Viewing>) -> Result<Markup> {
    let period = viewing.period.unwrap_or(Period::Day);
    let today = Offset::UTC.to_datetime(jiff::Timestamp::from_second(visit.store().now()).unwrap_or_default()).date();
    let (unit, periods) = match period {
        Period::Day => ("day", Vec::from_iter((0..30).rev().map(|ago| today.saturating_sub(ago.days()).to_string()))),
        Period::Month => (
            "month",
            Vec::from_iter((0..12).rev().map(|ago| today.saturating_sub(ago.months()).strftime("%Y-%m").to_string())),
        ),
    };
    let options = Options { start: Some(periods[0].clone()), period, ..Options::default() };
    let rows = usage::rows(&visit.app, &visit.caller, &options).await?;
    let (all, mut by_period, mut by_grant) =
        (Vec::from_iter(&rows), BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for row in &rows {
        by_period.entry(&row.period).or_default().push(row);
        by_grant.entry((&row.tenant_name, &row.skill_name)).or_default().push(row);
    }
    let chart = |title: &str, measure: &dyn Fn(&[&Usage]) -> (f64, String)| {
        let bar = |label: &String| {
            let (value, shown) = measure(by_period.get(label).map_or(&[], Vec::as_slice));
            Bar { label: label.clone(), value, shown }
        };
        bars(&format!("{title} by {unit}"), &Vec::from_iter(periods.iter().map(bar)))
    };
    let mut grants = Vec::from_iter(&by_grant);
    grants.sort_by_key(|(_, rows)| std::cmp::Reverse(tasks(rows)));
    let (is_vendor, amounts) = (visit.is_vendor(), billed(&all));
    let money_name = if is_vendor { "Revenue" } else { "Billed" };
    let columns = if is_vendor { 0..6 } else { 1..5 };
    let table_rows = grants.iter().take(SHOWN_ROWS).map(|((tenant, skill), rows)| {
        let (tenant, skill) = (html! { bdi { (tenant) } }, html! { bdi { (skill) } });
        [
            tenant,
            skill,
            html! { (count(tasks(rows))) },
            html! { (count(decisions(rows))) },
            sums(&billed(rows)),
            sums(&costs(rows)),
        ][columns.clone()]
        .to_vec()
    });
    let export = format!("/console/usage/export?format=csv&period={unit}&start={}", periods[0]);
    let content = html! {
        (heading("Usage", "What was billed, in UTC, at the price when each task was accepted.", html! {
            nav.tabs aria-label="Time" { @for (name, label) in [("day", "30 days"), ("month", "12 months")] {
                a href={ "?period=" (name) } aria-current=[(name == unit).then_some("true")] { (label) }
            }}
            a.button href=(export) { "Export CSV" }
        }))
        @if rows.is_empty() {
            section.panel { (empty("No usage in this time", html! { @if is_vendor {
                "It shows here when a customer runs a task. For revenue, set a price on a "
                a href="/console/skills" { "skill's page" } "."
            } @else {
                "It shows here when you " a href="/console" { "run a task" } "."
            }})) }
        } @else {
            div.figures {
                (figure(sums(&amounts), money_name))
                (figure(count(tasks(&all)), "Tasks"))
                (figure(count(decisions(&all)), "Decisions"))
                @if is_vendor { (figure(sums(&costs(&all)), "The provider's cost")) }
            }
            section.panel.charts {
                @for currency in amounts.keys() {
                    (chart(money_name, &|rows| {
                        let amount = billed(rows).remove(currency).unwrap_or_default();
                        (amount.approximately(), money(amount, currency))
                    }))
                }
                (chart("Tasks", &|rows| (tasks(rows) as f64, count(tasks(rows)))))
                (chart("Decisions", &|rows| (decisions(rows) as f64, count(decisions(rows)))))
            }
            (panel(if is_vendor { "By customer and skill" } else { "By skill" }, html! {
                (table(&["Customer", "Skill", "Tasks", "Decisions", money_name, "Provider's cost"][columns.clone()],
                    table_rows))
                @if grants.len() > SHOWN_ROWS {
                    p.quiet {
                        "These are the busiest " (SHOWN_ROWS) " of " (count(grants.len())) ". The export has all."
                    }
                }
            }))
        }
    };
    Ok(visit.page("Usage", content))
}
