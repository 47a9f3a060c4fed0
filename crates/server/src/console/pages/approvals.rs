//! The calls that wait for an approver, and those that were decided.

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};
use serde_json::json;
use skillkeep_store::{EffectStatus, Page};

use super::names;
use crate::body::{Path, Query};
use crate::console::form::{Posted, back_to, body};
use crate::console::layout::DECIDED;
use crate::console::parts::{Tone, badge, empty, facts, heading, label, pager, panel, table, time};
use crate::console::session::{Visit, Visiting};
use crate::error::Result;
use crate::list::Paging;
use crate::routes::effects::{self, EffectView, WhichApprovals};

const LATEST: Page = Page { after: None, limit: 21, is_ascending: false };
const ALWAYS: &str = "Approve every later call of this action to this host, in any version, whatever its arguments?";

fn request(visit: &Visit, effect: &EffectView, customer: &str) -> Markup {
    let here = format!("/console/approvals/{}", effect.id);
    let decide = |decision, text, question| visit.button(&here, &[("decision", decision)], text, question);
    let skill = html! {
        bdi { (effect.skill.as_ref().unwrap_or(&effect.skill_id)) } ", version " (effect.version) ", " (effect.verification)
    };
    panel(
        html! { code { (effect.action) } " " (badge(Tone::Warning, &effect.capability)) },
        html! {
            (facts([
                ("Skill", skill),
                ("For", html! { bdi { (customer) } }),
                ("Call", html! { code { (effect.call) } }),
                ("Arguments", html! { pre.tall tabindex="0" { (format!("{:#}", effect.arguments)) } }),
                ("Denied at", time(effect.expires_at)),
            ]))
            div.row {
                (decide("approve", "Approve", None))
                (decide("deny", "Deny", None))
                @if visit.caller.tenant().is_none() { (decide("always", "Always approve", Some(ALWAYS))) }
            }
        },
    )
}

pub(crate) async fn list(Extension(visit): Visiting, paging: Paging) -> Result<Markup> {
    let read = |status, paging| effects::list(visit.state(), visit.who(), Query(WhichApprovals { status }), paging);
    let (waiting, latest) = (read(Some(EffectStatus::Pending), paging).await?.0, read(None, Paging(LATEST)).await?.0);
    let decided = Vec::from_iter(latest.data.iter().filter(|it| it.status != EffectStatus::Pending));
    let ids = waiting.data.iter().map(|it| &it.tenant_id).chain(decided.iter().flat_map(|it| &it.decided_by));
    let names = names(&visit, ids.map(String::as_str).collect()).await?;
    let rows = decided.iter().map(|it| {
        [
            time(it.created_at),
            html! { bdi { (it.skill.as_ref().unwrap_or(&it.skill_id)) } },
            html! { code { (it.action) } small { (it.target) } },
            html! { (label(it.status.as_str())) },
            html! { @if let Some(by) = &it.decided_by { bdi { (names.get(by).unwrap_or(by)) } } },
        ]
    });
    let content = html! {
        (heading("Approvals", "These calls cannot be undone, and their skills' levels do not cover them.", html! {}))
        @for effect in &waiting.data {
            (request(&visit, effect, names.get(&effect.tenant_id).unwrap_or(&effect.tenant_id)))
        }
        @if waiting.data.is_empty() {
            section.panel { (empty("Nothing is waiting", html! { "A task that needs your approval shows here." })) }
        }
        (pager(&waiting, ""))
        @if !decided.is_empty() {
            (panel("Latest decisions", table(&["Asked", "Skill", "Action", "Outcome", "Decided by"], rows)))
        }
    };
    Ok(visit.page("Approvals", content))
}

pub(crate) async fn decide(Extension(visit): Visiting, id: Path<String>, Posted(fields): Posted) -> Result<Redirect> {
    let decision = body(json!({"decision": fields.text("decision")}))?;
    effects::decide(visit.state(), visit.who(), id, decision).await.map(|_| back_to("/console/approvals", DECIDED))
}
