//! Cards: a customer's catalogue, and the same card for its vendor to check.

use axum::Extension;
use maud::{Markup, html};
use serde::Deserialize;
use skillkeep_tasks::Problem;

use super::grants;
use crate::auth::{Caller, Credential};
use crate::body::{Path, Query};
use crate::console::parts::{budget, duration, empty, facts, heading, label, link, pager, panel, price};
use crate::console::session::{Visit, Visiting};
use crate::error::Result;
use crate::list::Paging;
use crate::routes::grants::GrantState;
use crate::routes::skills::{self, OwnGrant, SkillView, owned_skill};

#[derive(Deserialize)]
pub(crate) struct Whose {
    customer: String,
}

pub(super) async fn catalogue(visit: &Visit, paging: Paging) -> Result<Markup> {
    let list = skills::list(visit.state(), visit.who(), paging).await?.0;
    let content = html! {
        (heading("Skills", "Choose one to send it a task.", html! {}))
        @if list.data.is_empty() {
            section.panel {
                (empty("You have no skills yet", html! {
                    "Ask a vendor to grant you one. They may need your id: " code { (visit.caller.name()) }
                }))
            }
        }
        div.cards { @for skill in &list.data {
            article.panel {
                h2 {
                    (link("run", &skill.id, &skill.name)) " "
                    @if skill.grant.as_ref().is_some_and(|it| it.state == GrantState::Held) {
                        (grants::state(GrantState::Held))
                    }
                }
                p.quiet { "By " bdi { (skill.vendor) } " · " (price(skill.price.as_ref())) }
                p.clamp.grows { (skill.description) }
                @if let Some(grant) = &skill.grant { (remaining(grant)) }
            }
        }}
        (pager(&list, ""))
    };
    Ok(visit.page("Skills", content))
}

pub(super) fn remaining(OwnGrant { limits, remaining, .. }: &OwnGrant) -> Markup {
    let budgets = [
        ("tasks", limits.tasks, remaining.tasks),
        ("decisions", limits.decisions, remaining.decisions),
        ("bits", limits.bits, remaining.bits),
    ];
    let limited = Vec::from_iter(budgets.into_iter().filter_map(|(noun, limit, left)| Some((noun, limit?, left?))));
    html! {
        @for (noun, limit, left) in &limited { (budget(&format!("{noun} left"), *left, Some(*limit), true)) }
        small { @match limits.budget().window_seconds {
            _ if limited.is_empty() => "Your budget has no limit.",
            i64::MAX => "This budget does not renew.",
            seconds => { "What you use counts " (duration(Some(seconds))) "." },
        }}
    }
}

pub(super) fn details(skill: &SkillView) -> Markup {
    let (handling, kept) = (&skill.data_handling, &skill.data_handling.retention);
    let seen = Vec::from_iter(handling.vendor_can_see.iter().map(|it| it.replace('_', " "))).join(", ");
    let operations = html! {
        @for operation in &skill.operations {
            details {
                summary { code { (operation.name) } " " (operation.description) }
                div.pair { @for (name, schema) in [("A case", &operation.input), ("A result", &operation.output)] {
                    div { h3 { (name) } pre.tall tabindex="0" { (format!("{schema:#}")) } }
                }}
            }
        }
        @if skill.operations.is_empty() { "None: it takes tasks in words." }
    };
    let tier = skill.grant.as_ref().map(|grant| ("Your tier", html! { (label(grant.tier.as_str())) }));
    let rest = [
        ("Price", html! { (price(skill.price.as_ref())) }),
        ("Model provider", html! { (handling.model_provider.as_deref().unwrap_or("None")) }),
        (
            "It can call",
            html! { @if handling.action_hosts.is_empty() { "No other service" } (handling.action_hosts.join(", ")) },
        ),
        ("The vendor can see", html! { (label(&seen)) }),
        (
            "Kept",
            html! {
                "Tasks and files " (duration(kept.tasks)) ". The auditor's copies of cases "
                (duration(kept.audited_cases)) "."
            },
        ),
    ];
    facts(
        [("Description", html! { span.said { (skill.description) } }), ("Operations", operations)]
            .into_iter()
            .chain(tier)
            .chain(rest),
    )
}

pub(crate) async fn preview(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Query(whose): Query<Whose>,
) -> Result<Markup> {
    let skill = owned_skill(&visit.app, &visit.caller, &id).await?;
    let grant = visit.store().grant(&skill.id, &whose.customer).await?.ok_or_else(|| Problem::not_found("grant"))?;
    let customer = visit.store().tenant(&grant.tenant_id).await?.ok_or_else(|| Problem::not_found("grant"))?;
    let lead = html! { "As " (link("customers", &customer.id, &customer.name)) " sees it." };
    let view = skills::view(&visit.app, &Caller::Tenant(customer, Credential::Token), &skill).await?;
    Ok(visit.page(&skill.name, html! { (heading(&skill.name, lead, html! {})) (panel("The card", details(&view))) }))
}
