//! The page where a task is written and sent.

use axum::Extension;
use axum::http::HeaderMap;
use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use skillkeep_package::OperationCard;
use skillkeep_tasks::{InlineContent, InlineFile, Problem, TaskRequest};

use super::card;
use crate::body::{Path, Query};
use crate::console::case_form;
use crate::console::form::{Posted, field};
use crate::console::parts::{empty, heading, label, panel};
use crate::console::session::Visiting;
use crate::console::snippet::snippets;
use crate::error::{Result, invalid};
use crate::routes::grants::GrantState;
use crate::routes::skills::{self, SkillView};

#[derive(Deserialize)]
pub(crate) struct Viewing {
    /// Empty for a task in words. The first operation if it is left out.
    operation: Option<String>,
}

fn find<'a>(skill: &'a SkillView, name: &str) -> Result<&'a OperationCard> {
    Ok(skill.operations.iter().find(|it| it.name == name).ok_or_else(|| Problem::not_found("operation"))?)
}

pub(super) fn words_fields(label: &str) -> Markup {
    html! {
        (field(label, "", html! { textarea name="input" rows="4" required {} }))
        div.drop data-drop {
            (field("Files", "Choose them, or drop them here.", html! { input type="file" name="files" multiple; }))
        }
    }
}

pub(crate) async fn show(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Query(viewing): Query<Viewing>,
    headers: HeaderMap,
) -> Result<Markup> {
    let skill = skills::show(visit.state(), visit.who(), Path(id)).await?.0;
    let (here, has_model) = (format!("/console/run/{}", skill.id), visit.app.tasks.gateway.model.is_some());
    let operation = match viewing.operation.as_deref() {
        None => skill.operations.first(),
        Some("") => None,
        Some(name) => Some(find(&skill, name)?),
    };
    let ways = skill
        .operations
        .iter()
        .map(|it| (it.name.as_str(), label(&it.name)))
        .chain(has_model.then(|| ("", "In words".to_owned())));
    let (ways, chosen) = (Vec::from_iter(ways), operation.map_or("", |it| &it.name));
    let named = html! { input type="hidden" name="operation" value=(chosen); };
    let content = html! {
        (heading(&skill.name, html! { "By " bdi { (skill.vendor) } }, html! {}))
        @if skill.grant.as_ref().is_some_and(|grant| grant.state == GrantState::Held) {
            p.banner.warning { strong { "Your access is on hold. " } "Ask " bdi { (skill.vendor) } " to review it." }
        }
        section.panel {
            @if ways.len() > 1 {
                nav.tabs aria-label="Kind of task" { @for (name, label) in &ways {
                    a href={ "?operation=" (name) } aria-current=[(*name == chosen).then_some("true")] { (label) }
                }}
            }
            @match operation {
                Some(operation) => {
                    p.said { (operation.description) }
                    (visit.form(&here, html! {
                        (named) (case_form::controls(&operation.input)) button.primary { "Run" }
                    }))
                    details {
                        summary { "Many cases, from a file" }
                        (visit.form(&here, html! {
                            (named)
                            div.drop data-drop { (field("Cases",
                                "CSV with a column for each field, or JSON Lines. The results come back in the same \
                                 form.", html! {
                                input type="file" name="cases_file" required;
                            })) }
                            button.primary { "Run the file" }
                        }))
                    }
                },
                None if has_model => (visit.form(&here, html! {
                    (words_fields("Your task")) button.primary { "Run" }
                })),
                None => (empty("This gateway has no model", html! {
                    "Tasks in words need one. Ask its operator to set one."
                })),
            }
        }
        @if let Some(grant) = &skill.grant { (panel("Your budget", card::remaining(grant))) }
        (snippets(&headers, &format!("{}/{}", skill.vendor, skill.name), operation))
        (panel("About this skill", card::details(&skill)))
    };
    Ok(visit.page(&skill.name, content))
}

pub(crate) async fn submit(
    Extension(visit): Visiting,
    Path(id): Path<String>,
    Posted(fields): Posted,
) -> Result<Redirect> {
    let skill = skills::show(visit.state(), visit.who(), Path(id)).await?.0;
    let inline = |(name, bytes)| InlineFile { name, content: InlineContent::Bytes(bytes) };
    let mut request =
        TaskRequest { skill: skill.id.clone(), operation: fields.given("operation"), ..TaskRequest::default() };
    let files = &mut request.translated.inline_files;
    match (&request.operation, fields.files("cases_file").pop()) {
        (None, _) => {
            request.input = Some(fields.given("input").ok_or_else(|| invalid("input", "Write the task first."))?);
            (request.previous_task, request.stream_text) = (fields.given("previous_task"), Some(true));
            files.extend(fields.files("files").into_iter().map(inline));
        }
        (Some(_), Some(file)) => {
            request.cases_file = Some(file.0.clone());
            files.push(inline(file));
        }
        (Some(name), None) => request.cases = Some(vec![case_form::case(&find(&skill, name)?.input, &fields, files)?]),
    }
    let id = visit.app.tasks.submit(visit.caller.require_tenant()?, request, None).await?;
    Ok(Redirect::to(&format!("/console/tasks/{id}")))
}
