//! A customer's grants, as their vendor sees and changes them.

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};
use serde_json::{Map, Value, json};
use skillkeep_guard::Policy;
use skillkeep_store::{Price, Skill, Tenant};

use super::overview::exposure;
use super::skills::{price_fields, typed_price};
use crate::body::Path;
use crate::console::form::{Fields, Posted, back_to, body, field, select, text_field};
use crate::console::layout::{RELEASED, REVOKED, SAVED};
use crate::console::parts::{Tone, badge, budget, empty, link, panel, plain};
use crate::console::session::{Visit, Visiting};
use crate::error::{Result, invalid};
use crate::list::EVERYTHING;
use crate::routes::grants::{self, GrantState, GrantView};
use crate::routes::skills::owned_skill;

const TIERS: [(&str, &str); 3] = [
    ("output", "Output: results only"),
    ("trace", "Trace: also each step"),
    ("differential", "Differential: also the twin"),
];
/// Each one's name and label.
const LIMITS: [(&str, &str); 5] = [
    ("tasks", "Tasks"),
    ("decisions", "Decisions"),
    ("bits", "Bits"),
    ("window", "Window"),
    ("per_minute", "Tasks a minute"),
];

pub(super) fn state(state: GrantState) -> Markup {
    if state == GrantState::Held { badge(Tone::Bad, "Held") } else { badge(Tone::Good, "Active") }
}

pub(super) fn budgets(GrantView { used, limits, .. }: &GrantView) -> Markup {
    html! { @if let Some(limits) = limits {
        (budget("tasks", used.tasks.unsigned_abs(), limits.tasks, false))
        (budget("decisions", used.decisions.unsigned_abs(), limits.decisions, false))
        @if limits.bits.is_some() {
            (budget("bits", used.millibits.unsigned_abs().div_ceil(1_000), limits.bits, false))
        }
    }}
}

fn action(tenant_id: &str) -> String {
    format!("/console/customers/{tenant_id}/grants")
}

pub(super) fn release_button(visit: &Visit, skill_id: &str, tenant_id: &str) -> Markup {
    visit.button(&action(tenant_id), &[("skill", skill_id), ("change", "release")], "Release the hold", None)
}

/// Its terms as a form showed them. Saving over others could undo a revocation or a tightening that was made since.
fn fingerprint(it: &GrantView) -> String {
    json!([it.id, it.tier, it.policy, it.own_limits, it.versions, it.what_if, it.price]).to_string()
}

fn price_of(skill: &Skill) -> Result<Option<Price>> {
    Ok(skill.price.as_deref().map(serde_json::from_str).transpose()?)
}

pub(super) async fn panels(visit: &Visit, customer: &Tenant) -> Result<Markup> {
    let (store, vendor_id, action) = (visit.store(), visit.caller.name(), action(&customer.id));
    let own_policies = store.policies(vendor_id, &EVERYTHING).await?;
    let policies = Vec::from_iter(
        Policy::SHIPPED.iter().map(|(name, _)| *name).chain(own_policies.iter().map(|it| it.name.as_str())),
    );
    let (mut granted, mut others) = (Vec::new(), Vec::new());
    for skill in store.skills(Some(vendor_id), &EVERYTHING).await? {
        match store.grant(&skill.id, &customer.id).await? {
            Some(grant) => granted.push((grants::view(&visit.app, &skill, Some(grant)).await?, skill)),
            None => others.push(skill),
        }
    }
    granted.sort_by_key(|(grant, _)| grant.state != GrantState::Held);
    Ok(html! {
        @for (grant, skill) in &granted {
            (panel(html! { (link("skills", &skill.id, &skill.name)) " " (state(grant.state)) }, html! {
                @if grant.state == GrantState::Held {
                    div.banner.warning.row {
                        span.grows {
                            "They cannot use this skill until you release the hold. Their findings say why."
                        } (release_button(visit, &skill.id, &customer.id))
                    }
                }
                div.pair {
                    div {
                        h3 { "Exposure over time" } (exposure(visit, &skill.id, &customer.id, grant.created_at).await?)
                    }
                    div { h3 { "Budget used" } (budgets(grant)) }
                }
                (visit.form(&action, html! {
                    input type="hidden" name="skill" value=(skill.id);
                    input type="hidden" name="was" value=(fingerprint(grant));
                    (terms(&policies, Some(grant)))
                    div.row {
                        button.primary { "Save" }
                        button.danger name="change" value="revoke"
                            data-confirm="End this customer's access to the skill?" { "Revoke" }
                        a href={ "/console/skills/" (skill.id) "/card?customer=" (customer.id) } { "See their card" }
                    }
                }))
            }))
        }
        @if !others.is_empty() {
            (panel("Grant a skill", visit.form(&action, html! {
                div.fields {
                    (field("Skill", "", select("skill", "",
                        others.iter().map(|it| (it.id.as_str(), it.name.as_str())))))
                }
                (terms(&policies, None))
                button.primary { "Grant" }
            })))
        } @else if granted.is_empty() {
            section.panel {
                (empty("You have no skill to grant", html! {
                    a.button.primary href="/console/skills" { "Upload a skill" }
                }))
            }
        }
    })
}

fn terms(policies: &[&str], grant: Option<&GrantView>) -> Markup {
    let (own, in_force) = (json!(grant.map(|it| &it.own_limits)), json!(grant.map(|it| &it.limits)));
    let shown = |limit: Option<&Value>| limit.map(|it| if it.is_null() { "none".to_owned() } else { plain(it) });
    html! {
        div.fields {
            (field("Tier", "", select("tier", grant.map_or("", |it| it.tier.as_str()), TIERS)))
            (field("Policy", "", select("policy", grant.map_or("", |it| &it.policy),
                policies.iter().map(|it| (*it, *it)))))
        }
        fieldset {
            legend { "Limits " span.quiet { "Leave one empty for the policy's, or type none." } }
            div.fields.narrow { @for (name, label) in LIMITS {
                @let hint = shown(in_force.get(name)).filter(|_| own.get(name).is_none());
                (text_field(label, name, &shown(own.get(name)).unwrap_or_default(), &hint.unwrap_or_default()))
            }}
        }
        details open[grant.is_some_and(|it| it.what_if || it.price.is_some() || !it.versions.is_empty())] {
            summary { "Their own price, other versions, and what-if analysis" }
            div.fields.narrow {
                (price_fields(grant.and_then(|it| it.price.as_ref()), ["The skill's"; 3]))
                (text_field("Other versions", "versions", &grant.map(|it| it.versions.join(", ")).unwrap_or_default(),
                    "Such as 1, 3"))
            }
            label.check {
                input type="checkbox" name="what_if" autocomplete="off" checked[grant.is_some_and(|it| it.what_if)];
                "They do what-if analysis, so do not audit their cases for probes"
            }
        }
    }
}

fn typed_limits(fields: &Fields) -> Result<Map<String, Value>> {
    let limit = |(name, label): (&str, &str), typed: String| {
        // As this page shows numbers.
        let is_grouped = !typed.starts_with("0,") && typed.split(',').skip(1).all(|group| group.len() == 3);
        let value = match typed.replace([',', ' '], "").parse::<u64>().ok().filter(|_| is_grouped) {
            _ if typed.eq_ignore_ascii_case("none") => Value::Null,
            _ if name == "window" => typed.into(),
            Some(0) if name == "per_minute" => return Err(invalid(name, format!("{label} must be 1 or more."))),
            Some(number) => number.into(),
            None => return Err(invalid(name, format!("{label} must be a whole number, or none."))),
        };
        Ok((name.to_owned(), value))
    };
    LIMITS.into_iter().filter_map(|it| Some(limit(it, fields.given(it.0)?))).collect()
}

pub(crate) async fn change(
    Extension(visit): Visiting,
    Path(tenant_id): Path<String>,
    Posted(fields): Posted,
) -> Result<Redirect> {
    let skill = owned_skill(&visit.app, &visit.caller, &fields.text("skill")).await?;
    let grant = Path((skill.id.clone(), tenant_id.clone()));
    let done = match fields.text("change").as_str() {
        "release" => grants::release(visit.state(), visit.who(), grant).await.map(|_| RELEASED)?,
        "revoke" => grants::revoke(visit.state(), visit.who(), grant).await.map(|_| REVOKED)?,
        _ => {
            let current = match visit.store().grant(&skill.id, &tenant_id).await? {
                Some(grant) => fingerprint(&grants::view(&visit.app, &skill, Some(grant)).await?),
                None => String::new(),
            };
            if current != fields.text("was") {
                return Err(invalid("was", "This grant was changed after the page was loaded. Load it again."));
            }
            let versions = fields.text("versions");
            let terms = json!({
                "tier": fields.text("tier"), "policy": fields.given("policy"), "limits": typed_limits(&fields)?,
                "versions": Vec::from_iter(versions.split([',', ';', ' ']).filter(|it| !it.is_empty())),
                "what_if": fields.given("what_if").is_some(), "price": typed_price(&fields, price_of(&skill)?.as_ref()),
            });
            grants::put(visit.state(), visit.who(), grant, body(terms)?).await.map(|_| SAVED)?
        }
    };
    Ok(back_to(&format!("/console/customers/{tenant_id}"), done))
}
