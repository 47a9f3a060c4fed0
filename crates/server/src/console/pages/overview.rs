//! The first page. For a vendor it answers one question: is anyone taking my skill?

use std::cmp::Reverse;
use std::collections::HashMap;

use axum::Extension;
use maud::{Markup, html};
use skillkeep_store::{Grant, Page, Skill};

use super::{card, findings, grants, operator};
use crate::console::charts::sparkline;
use crate::console::parts::{Tone, badge, count, counted, empty, figure, heading, label, link, panel, table};
use crate::console::session::{Visit, Visiting};
use crate::error::Result;
use crate::list::{EVERYTHING, Paging};
use crate::routes;

const RECENT_SECONDS: i64 = 7 * 24 * 60 * 60;
const SHOWN_GRANTS: usize = 15;
const SHOWN_FINDINGS: i64 = 5;
/// Thirty days of hourly readings.
const READINGS: i64 = 720;
/// In thousandths: a clone this good is worth a look, whatever the policy says.
const HIGH_EXPOSURE: i64 = 600;

struct Standing<'a> {
    skill: &'a Skill,
    grant: Grant,
    findings: i64,
    /// In thousandths, of the operation where it is highest.
    exposure: Option<i64>,
}

impl Standing<'_> {
    fn needs_a_look(&self) -> bool {
        self.grant.held_at.is_some() || self.findings > 0 || self.exposure >= Some(HIGH_EXPOSURE)
    }
}

pub(crate) async fn home(Extension(visit): Visiting, paging: Paging) -> Result<Markup> {
    match visit.caller.tenant_id() {
        None => operator::tenants(&visit, paging).await,
        Some(vendor_id) if visit.is_vendor() => overview(&visit, vendor_id).await,
        Some(_) => card::catalogue(&visit, paging).await,
    }
}

async fn overview(visit: &Visit, vendor_id: &str) -> Result<Markup> {
    let skills = visit.store().skills(Some(vendor_id), &EVERYTHING).await?;
    let (mut standings, mut new_findings, mut pooled) = (Vec::new(), 0, None);
    for skill in &skills {
        let counts = HashMap::<_, _>::from_iter(
            visit.store().finding_counts(&skill.id, visit.store().now() - RECENT_SECONDS).await?,
        );
        new_findings += counts.values().sum::<i64>();
        let mut exposures = HashMap::<Option<String>, Option<i64>>::new();
        for stored in visit.store().readings(&skill.id, false, &EVERYTHING).await? {
            let highest = exposures.entry(stored.reading.tenant_id).or_default();
            *highest = stored.reading.thousandths.max(*highest);
        }
        pooled = pooled.max(exposures.remove(&None).flatten());
        for grant in visit.store().grants(&skill.id, &EVERYTHING).await? {
            let findings = counts.get(&grant.tenant_id).copied().unwrap_or(0);
            standings.push(Standing {
                skill,
                findings,
                exposure: exposures.remove(&Some(grant.tenant_id.clone())).flatten(),
                grant,
            });
        }
    }
    standings.sort_by_key(|it| Reverse((it.grant.held_at.is_some(), it.needs_a_look(), it.exposure, it.findings)));
    let mut rows = Vec::new();
    for standing in standings.iter().take(SHOWN_GRANTS) {
        rows.push(row(visit, standing).await?);
    }
    let latest =
        findings::latest(visit, &skills, None, &Page { after: None, limit: SHOWN_FINDINGS, is_ascending: false })
            .await?;
    let held = standings.iter().filter(|it| it.grant.held_at.is_some()).count();
    let content = html! {
        (heading("Is anyone taking my skill?", "What each customer has learnt, used and tried.", html! {}))
        @if skills.is_empty() {
            section.panel {
                (empty("You have no skills yet", html! {
                    a.button.primary href="/console/skills" { "Upload a skill" }
                }))
            }
        } @else if standings.is_empty() {
            section.panel {
                (empty("No customer can use your skills yet", html! {
                    a.button.primary href="/console/customers" { "Add a customer" }
                }))
            }
        } @else {
            (verdict(&standings, new_findings, pooled))
            div.figures {
                (figure(share(standings.iter().filter_map(|it| it.exposure).max()), "Highest exposure"))
                (figure(share(pooled), "All customers together"))
                (figure(count(held), "Grants on hold"))
                (figure(count(new_findings), "Findings in 7 days"))
            }
            (panel("Customers", html! {
                (table(&["Customer", "Exposure over time", "Budget used", "New findings", "State"], rows))
                p.quiet {
                    "Exposure is how much of an operation a customer could already reproduce from their answers, \
                     beyond chance. "
                    "It is a floor, and it needs reference cases. "
                    @if standings.len() > SHOWN_GRANTS {
                        "These are the " (SHOWN_GRANTS) " of " (count(standings.len()))
                        " grants that most need a look. "
                        a href="/console/customers" { "See all customers." }
                    }
                }
            }))
        }
        @if !latest.is_empty() {
            (panel("Latest findings", html! {
                (findings::listing(visit, &skills, &latest).await?)
                p.more { a.button href="/console/findings" { "All findings" } }
            }))
        }
    };
    Ok(visit.page("Overview", content))
}

fn share(thousandths: Option<i64>) -> String {
    thousandths.map_or("–".to_owned(), |it| format!("{}%", (it.max(0) + 5) / 10))
}

fn verdict(standings: &[Standing<'_>], new_findings: i64, pooled: Option<i64>) -> Markup {
    let customers = |holds: fn(&&Standing<'_>) -> bool| {
        std::collections::BTreeSet::from_iter(standings.iter().filter(holds).map(|it| &it.grant.tenant_id)).len()
    };
    let reasons = [
        (customers(|it| it.grant.held_at.is_some()), "on hold".to_owned()),
        (customers(|it| it.findings > 0), "with new findings".to_owned()),
        (
            customers(|it| it.exposure >= Some(HIGH_EXPOSURE)),
            format!("at an exposure of {} or more", share(Some(HIGH_EXPOSURE))),
        ),
    ];
    let reasons =
        Vec::from_iter(reasons.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")));
    html! { @match customers(|it| it.needs_a_look()) {
        0 if pooled >= Some(HIGH_EXPOSURE) => p.banner.warning {
            strong { "Not alone. " } "But all customers together, past ones too, have reached an exposure of "
            (share(pooled)) "."
        },
        0 if new_findings > 0 => p.banner.warning {
            strong { "Nobody who has a grant now. " } "The new findings are of past customers, or of your own tasks."
        },
        0 => p.banner.good {
            strong { "No sign of it. " } "No customer is on hold, has new findings, or is measured near a clone."
        },
        number => p.banner.warning {
            strong { "Look at " (counted(number, "customer")) ": " } (reasons.join(", ")) "."
        },
    }}
}

/// The chart of one grant's most exposed operation, with its latest reading.
pub(super) async fn exposure(visit: &Visit, skill_id: &str, tenant_id: &str, since: i64) -> Result<Markup> {
    let history = visit.store().exposure_history(skill_id, tenant_id, READINGS).await?;
    let latest =
        HashMap::<_, _>::from_iter(history.iter().rev().map(|(_, operation, thousandths)| (operation, *thousandths)));
    let Some((thousandths, operation)) = latest.into_iter().map(|(operation, it)| (it, operation)).max() else {
        return Ok(html! { span.quiet { "Not measured" } });
    };
    let readings = history.iter().rev().filter(|it| it.1 == *operation).map(|(time, _, it)| (*time, *it as f64 / 1e3));
    let start =
        history.last().filter(|oldest| history.len() < READINGS as usize && since <= oldest.0).map(|_| (since, 0.0));
    let (points, now) = (Vec::from_iter(start.into_iter().chain(readings)), share(Some(thousandths)));
    Ok(html! { div.exposure.high[thousandths >= HIGH_EXPOSURE] {
        (sparkline(&points, visit.store().now(), &format!("Exposure of {operation}, now {now}")))
        strong { (now) }
    }})
}

async fn row(visit: &Visit, Standing { skill, grant, findings, .. }: &Standing<'_>) -> Result<[Markup; 5]> {
    let view = routes::grants::view(&visit.app, skill, Some(grant.clone())).await?;
    Ok([
        html! {
            (link("customers", &view.tenant_id, view.tenant_name.as_deref().unwrap_or_default()))
            small { bdi { (skill.name) } " · " (label(view.tier.as_str())) }
        },
        exposure(visit, &skill.id, &view.tenant_id, view.created_at).await?,
        grants::budgets(&view),
        html! { @if *findings == 0 { span.quiet { "None" } } @else {
            a href={ "/console/findings?customer=" (view.tenant_id) } { (badge(Tone::Warning, count(findings))) }
        }},
        grants::state(view.state),
    ])
}
