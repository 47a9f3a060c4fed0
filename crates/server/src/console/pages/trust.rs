//! The operator's trust root, and the gate's rules.

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};
use serde_json::json;
use skillkeep_trust::Broker;

use super::names;
use crate::body::{JsonBody, Path};
use crate::console::form::{Posted, back_to, body, field, select, text_field};
use crate::console::layout::{REVOKED, SAVED};
use crate::console::parts::{duration, empty, facts, heading, label, pager, panel, table};
use crate::console::session::Visiting;
use crate::error::Result;
use crate::list::Paging;
use crate::routes::{gate, signers};

const HERE: &str = "/console/trust";
const DISTRUST: &str = "Make all of this signer's versions unverified?";

pub(crate) async fn show(Extension(visit): Visiting, paging: Paging) -> Result<Markup> {
    let signers = signers::list(visit.state(), visit.who(), paging).await?.0;
    let rules = gate::show(visit.state(), visit.who()).await?.0.rules;
    let mut names = names(&visit, rules.approvers.iter().map(|it| it.tenant_id.as_str()).collect()).await?;
    for id in rules.skill_ids() {
        names.extend(visit.store().skill(id).await?.map(|it| (it.id, format!("{}/{}", it.vendor_name, it.name))));
    }
    let named = |id: &String| html! { bdi { (names.get(id).unwrap_or(id)) } };
    let signer_rows = signers.data.iter().map(|it| {
        [
            html! { bdi { (it.name) } small { (it.public_key) } },
            html! { (label(&it.max_level)) },
            visit.button(HERE, &[("remove", &it.name)], "Remove", Some(DISTRUST)),
        ]
    });
    let standing_rows = rules.standing.iter().map(|it| {
        [
            named(&it.skill_id),
            html! { code { (it.action) } small { (it.capability) ", " (it.target) } },
            visit.button("/console/trust/standing", &[("standing", &json!(it).to_string())], "Withdraw", None),
        ]
    });
    let add = html! {
        div.fields {
            (text_field("Name", "name", "", "As under [trust] in its manifests"))
            (text_field("Public key", "public_key", "", "From skillkeep skill keygen"))
            (field("Highest level", "", select("max_level", "", [("declared", "Declared"), ("tested", "Tested")])))
        }
        button.primary { "Trust this signer" }
    };
    let broker = match rules.broker {
        Broker::Deny => "All is denied",
        Broker::Policy => "All is denied, but for standing approvals",
        Broker::Person => "An approver decides",
        Broker::Webhook => "A webhook decides, or else an approver",
    };
    let approvers = html! { "You" @for it in &rules.approvers {
        "; " (named(&it.tenant_id)) @if let Some(skill) = &it.skill_id { ", for " (named(skill)) }
    }};
    let content = html! {
        (heading("Trust", "A trusted signer's skill needs no approval for the capabilities that it declares.", html! {}))
        (panel("Signers", html! {
            @if signers.data.is_empty() {
                (empty("No signers yet", html! { "Every skill is unverified, so each irreversible call needs approval." }))
            } @else {
                (table(&["Signer", "Highest level", ""], signer_rows))
                (pager(&signers, ""))
            }
        }))
        (panel("Add a signer", visit.form(HERE, add)))
        (panel("The gate", html! {
            (facts([
                ("What a level does not cover", html! { (broker) }),
                ("A task waits", html! { (label(&duration(Some(rules.timeout_seconds.into())))) }),
                ("Approvers", approvers),
            ]))
            p.quiet { "Change these with " code { "skillkeep gate set" } "." }
        }))
        @if !rules.standing.is_empty() { (panel("Standing approvals", table(&["Skill", "Action", ""], standing_rows))) }
    };
    Ok(visit.page("Trust", content))
}

pub(crate) async fn change_signer(Extension(visit): Visiting, Posted(fields): Posted) -> Result<Redirect> {
    if let Some(name) = fields.given("remove") {
        return signers::delete(visit.state(), visit.who(), Path(name)).await.map(|_| back_to(HERE, REVOKED));
    }
    let terms = body(json!({"public_key": fields.text("public_key"), "max_level": fields.text("max_level")}))?;
    signers::put(visit.state(), visit.who(), Path(fields.text("name")), terms).await.map(|_| back_to(HERE, SAVED))
}

pub(crate) async fn withdraw(Extension(visit): Visiting, Posted(fields): Posted) -> Result<Redirect> {
    let (mut rules, withdrawn) = (gate::show(visit.state(), visit.who()).await?.0.rules, fields.text("standing"));
    rules.standing.retain(|it| serde_json::from_str(&withdrawn).ok().as_ref() != Some(it));
    gate::put(visit.state(), visit.who(), JsonBody(rules)).await.map(|_| back_to(HERE, REVOKED))
}
