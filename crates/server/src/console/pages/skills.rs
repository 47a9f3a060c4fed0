//! A vendor's skills: uploads, versions and the price.

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_package::Exposure;
use skillkeep_store::{Price, Skill, SkillVersion};
use skillkeep_tasks::{Code, Problem, Publication};

use super::{card, reach};
use crate::body::{Path, Query};
use crate::console::form::{Fields, Posted, back_to, body, text_field};
use crate::console::layout::{KEPT_BACK, SAVED, UPLOADED};
use crate::console::parts::{
    Tone, badge, counted, empty, heading, label, link, pager, panel, price, prose, table, time,
};
use crate::console::session::{Visit, Visiting};
use crate::error::{Result, invalid};
use crate::list::Paging;
use crate::routes::skills::{self, owned_skill};
use crate::routes::versions;

const HIDES_LESS: &str = "This version hides less than the default one. Give it to every customer?";

#[derive(Deserialize)]
pub(crate) struct Viewing {
    version: Option<i64>,
    /// To see the files as they would be under another exposure.
    exposure: Option<Exposure>,
}

fn hides_less(exposure: &str, than: &str) -> bool {
    let secrecy = |exposure: &str| ["open", "shielded", "sealed"].iter().position(|it| *it == exposure);
    secrecy(exposure) < secrecy(than)
}

async fn version(visit: &Visit, skill: &Skill, number: i64) -> Result<SkillVersion> {
    Ok(visit.store().version(&skill.id, number).await?.ok_or_else(|| Problem::not_found("version"))?)
}

fn drop_zone(visit: &Visit, action: &str, options: Markup) -> Markup {
    let content = html! {
        (options)
        div.drop data-drop="send" {
            p { strong { "Drop a zip, a tar.gz or a SKILL.md here" } }
            div.row {
                label.field { span { "Or choose a file" } input type="file" name="files"; }
                label.field { span { "Or a folder" } input type="file" name="files" webkitdirectory; }
            }
        }
        button.primary { "Upload" }
    };
    visit.form(action, content)
}

pub(crate) async fn list(Extension(visit): Visiting, paging: Paging) -> Result<Markup> {
    let list = skills::list(visit.state(), visit.who(), paging).await?.0;
    let rows = list.data.iter().map(|skill| {
        [
            html! { (link("skills", &skill.id, &skill.name)) small.clamp { (skill.description) } },
            html! {
                (skill.default_version)
                @if skill.latest_version != skill.default_version { small { (skill.latest_version) " is newer" } }
            },
            html! { (price(skill.price.as_ref())) },
        ]
    });
    let content = html! {
        (heading("Skills", "Customers see a skill's card and its results, never its files.", html! {}))
        section.panel {
            @if list.data.is_empty() {
                (empty("No skills yet", html! {
                    "Upload one below. For a small one to start from, run " code { "skillkeep skill init" } "."
                }))
            } @else {
                (table(&["Skill", "Default version", "Price"], rows))
                (pager(&list, ""))
            }
        }
        (panel("Upload a new skill", drop_zone(&visit, "/console/skills", html! {})))
    };
    Ok(visit.page("Skills", content))
}

async fn publish(visit: &Visit, skill: Option<Skill>, fields: &Fields) -> Result<Redirect> {
    let (vendor_id, files) = (visit.caller.require_vendor()?.to_owned(), fields.files("files"));
    if files.is_empty() {
        return Err(invalid("files", "Choose a file or a folder first."));
    }
    let published =
        visit.app.tasks.publish(Publication { vendor_id, skill: skill.clone(), make_default: false, files });
    let SkillVersion { skill_id, number, exposure, .. } = published.await.map_err(|problem| match problem.code {
        Code::NameTaken => Code::NameTaken.because("You have a skill of this name. Open it to upload a new version."),
        _ => problem,
    })?;
    let mut done = UPLOADED;
    if let Some(skill) = skill.filter(|_| fields.given("default").is_some()) {
        // A forgotten manifest must not open a sealed skill to every customer.
        if hides_less(&exposure, &version(visit, &skill, skill.default_version).await?.exposure) {
            done = KEPT_BACK;
        } else {
            visit.store().set_default_version(&skill, number).await?;
        }
    }
    Ok(Redirect::to(&format!("/console/skills/{skill_id}?version={number}&done={}", done.0)))
}

pub(crate) async fn upload(Extension(visit): Visiting, Posted(fields): Posted) -> Result<Redirect> {
    publish(&visit, None, &fields).await
}

pub(crate) async fn upload_version(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Posted(fields): Posted,
) -> Result<Redirect> {
    publish(&visit, Some(owned_skill(&visit.app, &visit.caller, &id).await?), &fields).await
}

pub(super) fn price_fields(price: Option<&Price>, hints: [&str; 3]) -> Markup {
    let values: [String; 3] =
        price.map(|it| [it.task.into(), it.decision.into(), it.currency.0.clone()]).unwrap_or_default();
    let fields = [("Price for a task", "task"), ("Price for a decision", "decision"), ("Currency", "currency")];
    html! { @for (index, (label, name)) in fields.into_iter().enumerate() {
        (text_field(label, name, &values[index], hints[index]))
    }}
}

/// What is left empty is as in `fallback`. Null if all is.
pub(super) fn typed_price(fields: &Fields, fallback: Option<&Price>) -> Value {
    let typed = ["task", "decision", "currency"].into_iter().filter_map(|part| Some((part, fields.given(part)?)));
    typed.fold(Value::Null, |price, (part, typed)| {
        let mut price = if price.is_null() { json!(fallback) } else { price };
        price[part] = typed.into();
        price
    })
}

pub(crate) async fn update(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Posted(fields): Posted,
) -> Result<Redirect> {
    let change = match (fields.given("default_version"), typed_price(&fields, None)) {
        (Some(version), _) => json!({"default_version": version}),
        (None, Value::Null) => json!({"price": {}}),
        (None, price) => json!({"price": price}),
    };
    let skill = skills::update(visit.state(), visit.who(), Path(id), body(change)?).await?;
    Ok(back_to(&format!("/console/skills/{}", skill.id), SAVED))
}

pub(crate) async fn show(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Query(viewing): Query<Viewing>,
    paging: Paging,
) -> Result<Markup> {
    let skill = owned_skill(&visit.app, &visit.caller, &id).await?;
    let (here, number) = (format!("/console/skills/{}", skill.id), viewing.version.unwrap_or(skill.default_version));
    let (version, default) =
        (version(&visit, &skill, number).await?, version(&visit, &skill, skill.default_version).await?);
    let (warnings, package) = (visit.store().warnings(&version)?, visit.app.tasks.package(&skill.id, number).await?);
    let view = skills::view(&visit.app, &visit.caller, &skill).await?;
    let versions = versions::list(visit.state(), visit.who(), Path(id), paging).await?.0;
    let rows = versions.data.iter().map(|it| {
        let is_older = it.version.parse().is_ok_and(|number: i64| number < skill.default_version);
        [
            html! {
                a href={ "?version=" (it.version) }
                    aria-current=[(it.id == version.id).then_some("true")] { "Version " (it.version) }
                    small { (time(it.created_at)) }
            },
            html! {
                (label(&it.exposure)) @if !it.warnings.is_empty() { small { (counted(it.warnings.len(), "warning")) } }
            },
            html! {
                (label(it.verification.as_str())) @if let Some(signer) = &it.signer { small { "Signed by " bdi { (signer) } } }
            },
            html! { div.row {
                @if it.version == view.default_version {
                    (badge(Tone::Good, "Default"))
                } @else {
                    @let question = hides_less(&it.exposure, &default.exposure).then_some(HIDES_LESS);
                    (visit.button(&here, &[("default_version", &it.version)],
                        if is_older { "Roll back to this" } else { "Make default" }, question))
                }
                a href={ (here) "/versions/" (it.version) } { "Download" }
            }},
        ]
    });
    let make_default = html! { label.check { input type="checkbox" name="default"; "Give it to customers at once" } };
    let content = html! {
        (heading(&skill.name, html! {
            "Version " (number) @if number != skill.default_version { ", which is not the default one" }
        }, html! {
            a.button href={ "/console/run/" (skill.id) } { "Try it" }
            a.button href={ (here) "/assessments" } { "Assess it" }
            a.button href="/console/customers" { "Grant it" }
        }))
        @if !warnings.is_empty() {
            section.banner.warning {
                strong { (counted(warnings.len(), "warning")) }
                ul {
                    @for warning in &warnings { li { (prose(warning)) } }
                }
            }
        }
        (panel("Versions", html! { (table(&["Version", "Exposure", "Level", ""], rows)) (pager(&versions, "")) }))
        (reach::files(&package, number, viewing.exposure.unwrap_or(package.exposure)))
        (panel("The card, as a customer sees it", html! {
            (card::details(&view))
            p.quiet {
                "This is the default version's, under the standard policy. For a customer that you made, it adds that \
                 you can see raw tasks. Each customer's page links to their own."
            }
        }))
        (panel("Price", visit.form(&here, html! {
            div.fields { (price_fields(view.price.as_ref(), ["0", "0", "USD"])) } button.primary { "Save the price" }
        })))
        (panel("Upload a new version", drop_zone(&visit, &format!("{here}/versions"), make_default)))
    };
    Ok(visit.page(&skill.name, content))
}
