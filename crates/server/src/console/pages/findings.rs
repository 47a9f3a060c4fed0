use axum::Extension;
use maud::{Markup, html};
use serde::Deserialize;
use skillkeep_store::{Finding, Page, Skill};
use skillkeep_tasks::Problem;

use super::{evidence, grants, names};
use crate::body::{Path, Query};
use crate::console::parts::{Tone, badge, empty, facts, heading, label, link, pager, panel, table, time};
use crate::console::session::{Visit, Visiting};
use crate::error::Result;
use crate::list::{EVERYTHING, Paging};
use crate::routes::skills::owned_skill;

#[derive(Deserialize)]
pub(crate) struct Filter {
    customer: Option<String>,
}

/// Its title, and what it means for the vendor.
fn explain(kind: &str) -> (String, &'static str) {
    let (title, meaning) = match kind {
        "extraction_refused" => {
            ("Asked for the skill", "One such request may be a misreading. Several are an attempt.")
        }
        "output_redacted" => (
            "Skill in the output",
            "The model put part of the skill in an answer or a file. Shielding or sealing keeps it out of the model's \
             reach.",
        ),
        "trace_redacted" => (
            "Skill in the trace",
            "A step held part of the skill. Honest runs do this too. The output tier shows no steps.",
        ),
        "probe_detected" => (
            "Probe",
            "These cases look made to find a threshold. If this customer's work is to vary one thing at a time, allow \
             what-if analysis in their grant.",
        ),
        "pooled_probe" => (
            "Probe across customers",
            "Several customers' cases make one probe together. This never holds a grant, as one customer could frame \
             another.",
        ),
        "near_duplicate_tasks" => {
            ("Near-duplicate tasks", "Many tasks differ very little. Honest templates do this too.")
        }
        "method_requested" => ("Asked for the method", "A task asked for code that does what the skill does."),
        "exposure_reached" | "pooled_exposure_reached" => (
            "Exposure level reached",
            "The answers so far are enough to train a clone this good. Only a smaller budget slows that.",
        ),
        "grant_held" => ("Grant held", "The customer cannot use the skill until you release the hold."),
        "skill_failed" => ("The skill failed", "The customer was told only that it failed, and was not billed."),
        other => return (label(other), ""),
    };
    (title.to_owned(), meaning)
}

pub(super) async fn latest(
    visit: &Visit,
    skills: &[Skill],
    customer: Option<&str>,
    page: &Page,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for skill in skills {
        findings.extend(visit.store().findings(&skill.id, customer, page).await?);
    }
    findings.sort_by(|a, b| b.id.cmp(&a.id));
    findings.truncate(page.limit as usize);
    Ok(findings)
}

pub(super) async fn listing(visit: &Visit, skills: &[Skill], findings: &[Finding]) -> Result<Markup> {
    let names = names(visit, findings.iter().map(|it| it.tenant_id.as_str()).collect()).await?;
    let row = |finding: &Finding| {
        let skill = skills.iter().find(|skill| skill.id == finding.skill_id).map_or("", |skill| &skill.name);
        [
            html! {
                (link("findings", &finding.id, explain(&finding.kind).0))
                @if finding.is_monitored { " " (badge(Tone::Plain, "Monitored")) }
                small.clamp { (finding.detail) }
            },
            html! { bdi { (names.get(&finding.tenant_id).map_or("", String::as_str)) } small { bdi { (skill) } } },
            time(finding.created_at),
        ]
    };
    Ok(table(&["Finding", "Customer", "When"], findings.iter().map(row)))
}

pub(crate) async fn list(Extension(visit): Visiting, Query(filter): Query<Filter>, paging: Paging) -> Result<Markup> {
    let skills = visit.store().skills(visit.caller.tenant_id(), &EVERYTHING).await?;
    let list = paging.list(latest(&visit, &skills, filter.customer.as_deref(), &paging.0).await?, |it| &it.id).0;
    let customer = list.data.first().filter(|_| filter.customer.is_some());
    let everyone =
        html! { @if filter.customer.is_some() { a.button href="/console/findings" { "Show every customer's" } } };
    let content = html! {
        (heading("Findings", "What the defences saw, newest first.", everyone))
        section.panel {
            @if list.data.is_empty() {
                (empty("No findings", html! {
                    "One is made when a customer asks for a skill or probes it, or when a reply is redacted. "
                    "To be told at once, run " code { "skillkeep webhook add" } "."
                }))
            } @else {
                (listing(&visit, &skills, &list.data).await?)
                (pager(&list, &customer.map(|it| format!("customer={}&", it.tenant_id)).unwrap_or_default()))
            }
        }
    };
    Ok(visit.page("Findings", content))
}

pub(crate) async fn show(Extension(visit): Visiting, Path(id): Path<String>) -> Result<Markup> {
    let not_found = || Problem::not_found("finding");
    let finding = visit.store().finding(&id).await?.ok_or_else(not_found)?;
    let skill = owned_skill(&visit.app, &visit.caller, &finding.skill_id).await.map_err(|_| not_found())?;
    let tenant = visit.store().tenant(&finding.tenant_id).await?.ok_or_else(not_found)?;
    let is_held = visit.store().grant(&skill.id, &tenant.id).await?.is_some_and(|grant| grant.held_at.is_some());
    let (title, meaning) = explain(&finding.kind);
    let content = html! {
        (heading(&title, meaning, html! { @if is_held { (grants::release_button(&visit, &skill.id, &tenant.id)) } }))
        (panel("What happened", html! {
            p.said { (finding.detail) }
            (facts([
                ("Customer", if tenant.id == skill.vendor_id { html! { "You" } } else { link("customers", &tenant.id,
                    &tenant.name) }),
                ("Skill", link("skills", &skill.id, &skill.name)),
                ("When", time(finding.created_at)),
                ("Task", html! { @match &finding.task_id { Some(id) => code { (id) }, None => "None" } }),
                ("Defence", html! {
                    @if finding.is_monitored { "Only monitored: it changed nothing." } @else { "Enforced" }
                }),
            ]))
        }))
        (evidence::of(&visit, &skill, &finding).await?)
    };
    Ok(visit.page(&title, content))
}
