//! A tool call as a task: its arguments, its progress and its result.

use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ProgressNotificationParam, Resource};
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_store::Status;
use skillkeep_tasks::{Attachment, Code, InlineContent, InlineFile, Problem, TaskRequest, TaskView, Until};

use super::tools::Offer;
use super::{FILES, Server};
use crate::error::{Result, invalid};

/// Clients give up on a call that has been silent for a minute.
const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    input: Option<String>,
    cases: Option<Vec<Value>>,
    files: Option<Vec<GivenFile>>,
    previous_task: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenFile {
    id: Option<String>,
    name: Option<String>,
    text: Option<String>,
    base64: Option<String>,
}

/// A refusal is a result, not a protocol error, so that the client's model reads it.
pub(super) async fn run(
    server: &Server,
    offer: Offer,
    arguments: JsonObject,
    context: &RequestContext<RoleServer>,
) -> CallToolResult {
    let is_typed = offer.operation.is_some();
    match async { follow(server, request(offer, arguments)?, context).await }.await {
        Ok(task) => result(&task, is_typed),
        Err(error) => failure(&error.0, json!({"error": error.0.to_json()})),
    }
}

fn request(offer: Offer, arguments: JsonObject) -> Result<TaskRequest> {
    let Arguments { input, cases, files, previous_task } = serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| {
        Code::InvalidRequest.because(format!("The arguments are not valid: {:.500}.", error.to_string()))
    })?;
    let (skill, operation) = (offer.skill_id, offer.operation);
    let mut request = TaskRequest { skill, operation, input, cases, previous_task, ..Default::default() };
    for GivenFile { id, name, text, base64 } in files.into_iter().flatten() {
        let (name, content) = match (id, name, text, base64) {
            (None, Some(name), Some(text), None) => (name, InlineContent::Bytes(text.into_bytes())),
            (None, Some(name), None, Some(base64)) => (name, InlineContent::Base64(base64)),
            (Some(id), _, None, None) => {
                request.files.get_or_insert_default().push(Attachment { id, path: None });
                continue;
            }
            _ => {
                return Err(invalid(
                    "files",
                    "Give each file a `name` with either `text` or `base64`, or else an `id`.",
                ));
            }
        };
        request.translated.inline_files.push(InlineFile { name, content });
    }
    Ok(request)
}

async fn follow(server: &Server, request: TaskRequest, context: &RequestContext<RoleServer>) -> Result<TaskView> {
    let (tasks, tenant_id) = (&server.app.tasks, server.caller.require_tenant()?);
    let id = tasks.submit(tenant_id, request, None).await?;
    let (mut events, mut status) = (pin!(tasks.events(tenant_id, &id, 0, Until::End).await?), Status::Queued);
    let mut count = 0.0;
    loop {
        let next = context.ct.run_until_cancelled(tokio::time::timeout(HEARTBEAT, events.try_next())).await;
        let mut step = None;
        if let Ok(event) = next.ok_or_else(Problem::interrupted)? {
            let event = event?.ok_or_else(Problem::interrupted)?;
            if let Some(task) = event.task {
                return Ok(task);
            }
            (status, step) = (event.status.unwrap_or(status), event.step);
        }
        let Some(token) = context.meta.get_progress_token() else { continue };
        let message = match step.as_ref().and_then(|step| step.fields()["tool"].as_str()) {
            Some(tool) => format!("{id} called {tool}"),
            None => format!("{id} is {}", status.as_str()),
        };
        count += 1.0;
        // It fails only if the client has gone, which the next turn finds out.
        context.peer.notify_progress(ProgressNotificationParam::new(token, count).with_message(message)).await.ok();
    }
}

fn failure(problem: &Problem, structured: Value) -> CallToolResult {
    let code = json!(problem.code);
    let wait = problem.retry_after_seconds.map(|seconds| format!(" Try again in {seconds} s.")).unwrap_or_default();
    let mut result = CallToolResult::structured_error(structured);
    result.content =
        vec![ContentBlock::text(format!("{}: {}{wait}", code.as_str().unwrap_or_default(), problem.message))];
    result
}

fn result(task: &TaskView, is_typed: bool) -> CallToolResult {
    if let Some(problem) = task.problem() {
        return failure(&problem, json!(task));
    }
    let notices = task.released.field("notices").as_array().map_or(&[][..], Vec::as_slice);
    let remarks = notices.iter().filter_map(|notice| notice["message"].as_str()).map(|message| format!(" {message}"));
    let footer = format!("The task's id is {}.{}", task.id, String::from_iter(remarks));
    let links = task.files().into_iter().map(|file| {
        ContentBlock::resource_link(Resource::new(format!("{FILES}{}", file.id), file.name).with_size(file.bytes))
    });
    let mut result = CallToolResult::structured(json!(task));
    result.content = [task.answer(), footer].into_iter().map(ContentBlock::text).chain(links).collect();
    // A redacted result may no longer fit the tool's schema, and clients drop a success that does not.
    result.is_error = Some(is_typed && notices.iter().any(|notice| notice["code"] == "output_redacted"));
    result
}
