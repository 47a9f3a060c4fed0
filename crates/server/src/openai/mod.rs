//! OpenAI's routes, with a skill as the model.

mod chat;
mod messages;
mod models;
mod options;
mod response;
mod responses;

use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::Stream;
use skillkeep_store::Status;
use skillkeep_tasks::{Problem, TaskEvent, TaskRequest};
use utoipa_axum::routes;

use self::messages::Input;
use crate::app::App;
use crate::auth::Caller;
use crate::openapi::{Routes, group};
use crate::repeats::repeats;

const BYTES_PER_TOKEN: usize = 4;

pub(crate) fn all() -> Routes {
    let responses = [
        routes!(responses::create),
        routes!(responses::show, responses::delete),
        routes!(responses::cancel),
        routes!(responses::cited_file),
    ];
    (group("responses", responses))
        .merge(group("chat", [routes!(chat::complete)]))
        .merge(group("models", [routes!(models::list), routes!(models::show)]))
}

/// An estimate from text that the customer can see. The provider's own count would tell of the skill and the run.
fn tokens(bytes: usize) -> usize {
    bytes.div_ceil(BYTES_PER_TOKEN)
}

/// Gives the task's id, or names the field at fault as the request did. `input_field` is its name for the messages.
async fn submit(
    app: &App,
    caller: &Caller,
    headers: &HeaderMap,
    mut request: TaskRequest,
    input_field: &str,
    input: Input,
) -> crate::error::Result<String> {
    messages::add_to(&mut request, input_field, input)?;
    let submitted = app.tasks.submit(caller.require_tenant()?, request, repeats(caller, headers)).await;
    Ok(submitted.map_err(|problem| match problem.param.as_deref() {
        Some("skill") => problem.at("model"),
        Some("previous_task") => problem.at("previous_response_id"),
        Some(param) if param == "input" || param.starts_with("files") => problem.at(input_field),
        _ => problem,
    })?)
}

/// Ends with a problem if the gateway stops before the task does.
fn to_its_end(
    events: impl Stream<Item = Result<TaskEvent, Problem>>,
) -> impl Stream<Item = Result<TaskEvent, Problem>> {
    async_stream::try_stream! {
        let mut has_ended = false;
        for await event in events {
            let event = event?;
            has_ended = event.status.is_some_and(Status::has_ended);
            yield event;
        }
        if !has_ended {
            Err(Problem::interrupted())?;
        }
    }
}

fn event_stream(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Response {
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
