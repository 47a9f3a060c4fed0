//! Starting and reading a skill's assessments.

use axum::Extension;
use axum::response::Redirect;
use maud::{Markup, html};
use serde_json::{Value, json};
use skillkeep_assess::Options;
use skillkeep_store::NewFile;
use skillkeep_tasks::file_name;

use crate::body::Path;
use crate::console::form::{Posted, back_to, body, field, select, text_field};
use crate::console::layout::DELETED;
use crate::console::parts::{empty, heading, link, pager, panel, prose, status, table, text, time};
use crate::console::report::{self, share};
use crate::console::session::{Visit, Visiting};
use crate::error::Result;
use crate::list::{EVERYTHING, Paging};
use crate::routes::assessments::{self, AssessmentView};
use crate::routes::policies;
use crate::routes::skills::owned_skill;

/// What is not a number is left for the API to refuse by name.
fn number(typed: String) -> Value {
    serde_json::from_str(&typed.replace([',', ' ', '_'], "")).unwrap_or(typed.into())
}

pub(crate) async fn list(Extension(visit): Visiting, Path(id): Path<String>, paging: Paging) -> Result<Markup> {
    let skill = owned_skill(&visit.app, &visit.caller, &id).await?;
    let (here, usual) = (format!("/console/skills/{}/assessments", skill.id), Options::default());
    let list = assessments::list(visit.state(), visit.who(), Path(id), paging).await?.0;
    let policies = policies::list(visit.state(), visit.who(), Paging(EVERYTHING)).await?.0.data;
    let rows = list.data.iter().map(|it| {
        [
            html! { a href={ (here) "/" (it.id) } { (time(it.created_at)) } },
            html! { (it.version) },
            html! { (it.options.policies.join(", ")) },
            status(it.status),
            share(it.leakage),
        ]
    });
    let form = html! {
        div.fields {
            (field("Policy", "It is compared with strict, and with no defence.",
                select("policies", "standard", policies.iter().map(|it| (it.name.as_str(), it.name.as_str())))))
            (text_field("Version", "version", &skill.default_version.to_string(), ""))
            (text_field("Seed", "seed", "0", ""))
        }
        @if visit.app.tasks.gateway.model.is_some() {
            div.fields {
                (field("Token budget", "With 0, only what needs no model is run. The tokens count as your own use.",
                    html! { input name="token_budget" value="0" autocomplete="off"; }))
                (text_field("Tasks for each clone", "calls", &usual.calls.to_string(), ""))
                (field("Held-out tasks", "An archive with a tasks.toml, to score clones on.",
                    html! { input type="file" name="held_out"; }))
            }
        }
        button.primary { "Start" }
    };
    let content = html! {
        (heading("Assessments", html! {
            "How much of " (link("skills", &skill.id, &skill.name)) " a customer could rebuild. Your real customers and findings are not touched."
        }, html! {}))
        section.panel {
            @if list.data.is_empty() {
                (empty("No assessments yet", html! { "Without a model, one takes less than a minute." }))
            } @else {
                (table(&["Started", "Version", "Policies", "Status", "Leakage"], rows))
                (pager(&list, ""))
            }
        }
        (panel("Start an assessment", visit.form(&here, form)))
    };
    Ok(visit.page("Assessments", content))
}

pub(crate) async fn start(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Posted(fields): Posted,
) -> Result<Redirect> {
    let skill = owned_skill(&visit.app, &visit.caller, &id).await?;
    let mut new = json!({"version": fields.given("version"), "options": {"token_budget": 0}});
    for name in ["seed", "calls", "token_budget"] {
        fields.given(name).into_iter().for_each(|typed| new["options"][name] = number(typed));
    }
    new["options"]["policies"] =
        fields.given("policies").into_iter().flat_map(|it| [it, "strict".to_owned()]).collect();
    if let Some((name, content)) = fields.files("held_out").pop() {
        let file = NewFile { name: file_name(&name)?, purpose: "user_data", content, expires_in: None };
        new["held_out"] = visit.store().upload_file(&skill.vendor_id, None, file).await?.id.into();
    }
    let started = assessments::create(visit.state(), visit.who(), Path(id), body(new)?).await?;
    Ok(Redirect::to(&format!("/console/skills/{}/assessments/{}", skill.id, started.id)))
}

pub(crate) async fn change(
    Extension(visit): Visiting,
    Path(ids): Path<(String, String)>,
    Posted(fields): Posted,
) -> Result<Redirect> {
    let list = format!("/console/skills/{}/assessments", owned_skill(&visit.app, &visit.caller, &ids.0).await?.id);
    if fields.given("delete").is_some() {
        return assessments::delete(visit.state(), visit.who(), Path(ids)).await.map(|_| back_to(&list, DELETED));
    }
    let resumption = body(json!({"token_budget": fields.given("token_budget").map(number)}))?;
    let resumed = assessments::resume(visit.state(), visit.who(), Path(ids), resumption).await?;
    Ok(Redirect::to(&format!("{list}/{}", resumed.id)))
}

pub(crate) async fn show(Extension(visit): Visiting, Path(ids): Path<(String, String)>) -> Result<Markup> {
    let skill = owned_skill(&visit.app, &visit.caller, &ids.0).await?;
    let assessment = assessments::show(visit.state(), visit.who(), Path(ids)).await?.0;
    let list = format!("/console/skills/{}/assessments", skill.id);
    let here = format!("{list}/{}", assessment.id);
    let content = html! {
        (heading(format!("Assessment of {}", skill.name), html! {
            "Version " (assessment.version) ", started " (time(assessment.created_at)) ". " a href=(list) { "All assessments" }
        }, html! {
            @if assessment.report.is_some() { a.button href={ (here) "/report" } { "Download" } }
            (visit.button(&here, &[("delete", "yes")], "Delete", Some("Delete this assessment and its report?")))
        }))
        (state(&visit, &here, &assessment))
        @if let Some(report) = &assessment.report { (report::sections(report)) }
    };
    Ok(visit.page("Assessment", content))
}

fn state(visit: &Visit, here: &str, assessment: &AssessmentView) -> Markup {
    let AssessmentView { status: state, progress, error, report, options, .. } = assessment;
    html! {
        @if !state.has_ended() {
            section.panel data-reload {
                p { (status(*state)) " " bdi { (progress.as_ref().map_or("", |it| &it.step)) } }
                @if let Some(progress) = progress {
                    label.budget { (progress.done) " of " (progress.total) " steps" progress max=(progress.total.max(1)) value=(progress.done) {} }
                }
            }
        } @else if report.as_ref().is_none_or(|report| !report.complete) {
            (panel("It did not finish", visit.form(here, html! {
                @if let Some(error) = error { p.banner.bad role="alert" { (prose(text(&error["message"]))) } }
                div.fields { (text_field("Token budget, in all", "token_budget", &options.token_budget.to_string(), "")) }
                button.primary { "Go on from there" }
            })))
        }
    }
}
