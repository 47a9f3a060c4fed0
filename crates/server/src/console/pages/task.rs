//! One task: its progress while it runs, and then all that its tier shows.

use std::collections::BTreeSet;

use axum::Extension;
use maud::{Markup, html};
use serde_json::Value;
use skillkeep_package::flatten;
use skillkeep_store::Status;
use skillkeep_tasks::find_skill;

use super::run::words_fields;
use crate::body::Path;
use crate::console::parts::{
    Tone, badge, count, counted, facts, heading, items, label, link, panel, plain, status, table, text, time,
};
use crate::console::session::Visiting;
use crate::error::Result;

const SHOWN_RESULTS: usize = 200;
const SHOWN_COLUMNS: usize = 30;

pub(crate) async fn show(Extension(visit): Visiting, Path(id): Path<String>) -> Result<Markup> {
    let tenant_id = visit.caller.require_tenant()?;
    let task = visit.app.tasks.show(tenant_id, &id).await?;
    let (here, request) =
        (format!("/console/tasks/{}", task.id), visit.app.tasks.request(&task.id).await?.unwrap_or_default());
    let skill = find_skill(visit.store(), tenant_id, &task.skill).await.ok();
    let (name, cases) = (skill.as_ref().map_or("Task", |skill| &skill.name), items(&request["cases"]));
    let [output, trace, twin, stack] = ["output", "trace", "twin", "stack"].map(|field| task.released.field(field));
    let actions = html! {
        @if let Some(skill) = &skill {
            a.button href={ "/console/run/" (skill.id) "?operation=" (text(&request["operation"])) } { "New task" }
        }
        @if task.status.has_ended() {
            (visit.button(&here, &[("change", "delete")], "Delete", Some("Delete this task and its files?")))
        } @else {
            (visit.button(&here, &[("change", "cancel")], "Cancel the task", None))
        }
    };
    let content = html! {
        (heading(name, html! { (status(task.status)) " " (time(task.created_at)) }, actions))
        @if let Some(problem) = task.problem() {
            p.banner.bad[task.status == Status::Failed] role="alert" { (problem.message) }
        }
        @for notice in items(task.released.field("notices")) { p.banner.warning { (text(&notice["message"])) } }
        @if let Some(input) = request["input"].as_str() {
            (panel("You asked", html! {
                p.said.tall { (input) }
                ul.paths {
                    @for file in items(&request["files"]) {
                        li { code { bdi { (text(&file["path"]).rsplit('/').next().unwrap_or_default()) } } }
                    }
                }
                @if let Some(previous) = &task.previous_task {
                    p { "It follows " (link("tasks", previous, "an earlier task")) "." }
                }
            }))
        }
        @if !task.status.has_ended() {
            section.panel data-events={ (here) "/events" } {
                h2 { "Progress" }
                p role="status" { span.spinner {} " " span data-status { (label(task.status.as_str())) } }
                ol.timeline {}
                noscript { p { a.button href=(here) { "Look again" } } }
            }
        } @else if twin.is_object() {
            div.pair {
                (panel("With the skill", html! { (answer(output, cases)) (timeline(trace)) }))
                (panel("The twin: the same model without it", html! {
                    @if twin["error"].is_object() { p.banner.warning { (text(&twin["error"]["message"])) } }
                    (answer(&twin["output"], &[]))
                    (timeline(&twin["trace"]))
                }))
            }
        } @else if output.is_object() || !items(trace).is_empty() {
            (panel("Result", html! { (answer(output, cases)) (timeline(trace)) }))
        }
        @if let (Some(skill), Status::Completed, true) = (&skill, task.status, request["input"].is_string()) {
            (panel("Follow up", visit.form(&format!("/console/run/{}", skill.id), html! {
                input type="hidden" name="previous_task" value=(task.id);
                (words_fields("Your next message"))
                button.primary { "Send" }
            })))
        }
        (panel("Details", html! {
            (facts([
                ("Task", html! { code { (task.id) } }),
                ("Version and tier", html! { (task.version) ", " (task.tier.as_str()) }),
                ("Billed", html! {
                    (counted(task.usage.tasks, "task")) ", " (counted(task.usage.decisions, "decision"))
                }),
            ].into_iter().chain(task.expires_at.map(|at| ("Kept until", time(at))))))
            @if twin.is_object() {
                details {
                    summary {
                        "The model, instructions and tools that both runs share"
                    } pre.tall tabindex="0" { (format!("{stack:#}")) }
                }
            }
        }))
    };
    Ok(visit.page(name, content))
}

fn answer(output: &Value, cases: &[Value]) -> Markup {
    html! {
        @if output["text"] != "" && output.is_object() { p.said { (text(&output["text"])) } }
        (results(output, cases))
        ul.files { @for file in items(&output["files"]) { li {
            @if file["state"] == "intact" || file["state"] == "redacted" {
                (link("files", text(&file["id"]), text(&file["name"]))) " "
                span.quiet { (counted(&file["bytes"], "byte")) }
            } @else {
                bdi { (text(&file["name"])) }
            }
            @if file["state"] != "intact" { " " (badge(Tone::Warning, label(text(&file["state"])))) }
        }}}
    }
}

/// A list as its items, unless commas in them would blur where each ends.
fn listed(value: &Value) -> String {
    let parts = value.as_array().map(|values| Vec::from_iter(values.iter().map(plain)));
    parts.filter(|parts| !parts.concat().contains(',')).map_or_else(|| plain(value), |parts| parts.join(", "))
}

fn results(output: &Value, cases: &[Value]) -> Markup {
    let all = items(&output["results"]);
    let results = Vec::from_iter(all.iter().take(SHOWN_RESULTS).map(flatten));
    let all_names = BTreeSet::from_iter(results.iter().flat_map(|result| result.keys()));
    let names = Vec::from_iter(all_names.iter().copied().take(SHOWN_COLUMNS));
    let labels =
        Vec::from_iter(names.iter().map(|name| if name.is_empty() { "Result".to_owned() } else { label(name) }));
    let headings = Vec::from_iter(labels.iter().map(String::as_str).chain((!cases.is_empty()).then_some("Case")));
    let cell =
        |value: &Value| match items(&output["files"]).iter().find(|file| file["id"] == *value && value.is_string()) {
            Some(file) => html! { bdi { (text(&file["name"])) } },
            None => html! { span.said { (listed(value)) } },
        };
    let rows = results.iter().enumerate().map(|(index, result)| {
        let case = cases.get(index).map(|case| {
            html! { @for (name, value) in flatten(case) {
                span.term { span.quiet { (name) } " " bdi { (format!("{:.200}", plain(value))) } } " "
            }}
        });
        Vec::from_iter(names.iter().map(|name| result.get(*name).map_or(html! {}, |value| cell(value))).chain(case))
    });
    html! {
        @if !all.is_empty() { (table(&headings, rows)) }
        @if all_names.len() > SHOWN_COLUMNS {
            p.quiet { "These are " (SHOWN_COLUMNS) " of " (count(all_names.len())) " fields. The API has all." }
        }
        @if all.len() > SHOWN_RESULTS {
            p.quiet { "These are the first " (SHOWN_RESULTS) " of " (count(all.len())) " results. The API has all." }
        }
    }
}

fn timeline(trace: &Value) -> Markup {
    html! { @if !items(trace).is_empty() {
        h3 { "Steps" }
        ol.timeline { @for step in items(trace) {
            @let arguments = Vec::from_iter(step["arguments"].as_object().into_iter().flatten().map(|(_,
                value)| plain(value))).join("\n");
            li.failed[step["status"] == "error"] { details {
                summary {
                    strong { (text(&step["tool"])) } @if step["status"] == "error" { " " (badge(Tone::Bad, "Error")) }
                    " " code { (format!("{arguments:.80}")) }
                }
                @if step["result"].is_string() {
                    pre.wraps.tall { (arguments) }
                    pre.wraps.tall { (text(&step["result"])) }
                } @else {
                    p.quiet { "The vendor's policy shows only the steps' names." }
                }
            }}
        }}
    }}
}
