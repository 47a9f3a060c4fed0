use std::pin::pin;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, TryStreamExt};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use skillkeep_tasks::{Problem, Speaker, TaskRequest, Translated, Turn, Until};
use utoipa::{IntoParams, ToSchema};

use super::messages::Input;
use super::response::{Replay, ResponseView, task_id};
use super::{event_stream, options, submit, to_its_end};
use crate::app::{App, AppState};
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path, Query, download};
use crate::error::{Reply, Result};
use crate::list::{Deleted, deleted};
use crate::openapi::Binary;
use crate::routes::files::own_file;

/// Hints such as `temperature` are ignored. Tools, log probabilities and output formats are refused.
#[derive(Deserialize, ToSchema)]
pub(super) struct NewResponse {
    /// The skill.
    model: String,
    input: Input,
    instructions: Option<String>,
    previous_response_id: Option<String>,
    stream: Option<bool>,
    background: Option<bool>,
    /// If false, it is deleted an hour after its end, when no retry can need it.
    store: Option<bool>,
    #[schema(value_type = Option<Object>)]
    metadata: Option<Map<String, Value>>,
    #[serde(flatten)]
    #[schema(ignore)]
    options: Map<String, Value>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Retrieval {
    /// Replay its events, and follow it until it ends.
    stream: Option<bool>,
    /// The last `sequence_number` that you got.
    starting_after: Option<i64>,
}

/// Submit a task as a response
#[utoipa::path(
    post, path = "/v1/responses",
    request_body = NewResponse,
    responses((status = 200, content((ResponseView = "application/json"), (Object = "text/event-stream"))))
)]
pub(super) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    headers: HeaderMap,
    JsonBody(new): JsonBody<NewResponse>,
) -> Result<Response> {
    let tenant_id = caller.require_tenant()?;
    options::check(&new.options)?;
    let turns = Vec::from_iter(new.instructions.map(|text| Turn { role: Speaker::Instructions, text }));
    let request = TaskRequest {
        skill: new.model,
        previous_task: new.previous_response_id.as_deref().map(task_id),
        background: new.background,
        stream_text: new.stream,
        metadata: new.metadata,
        translated: Translated {
            turns,
            is_response: true,
            is_unstored: new.store == Some(false),
            ..Default::default()
        },
        ..Default::default()
    };
    let id = submit(&app, &caller, &headers, request, "input", new.input).await?;
    if new.stream == Some(true) {
        return stream(&app, tenant_id, &id, None).await;
    }
    let until = if new.background == Some(true) { Until::Now } else { Until::End };
    Ok(gather(&app, tenant_id, &id, until).await?.into_response())
}

/// Read a response, or stream it again
#[utoipa::path(
    get, path = "/v1/responses/{id}",
    params(Retrieval),
    responses((status = 200, content((ResponseView = "application/json"), (Object = "text/event-stream"))))
)]
pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    Query(retrieval): Query<Retrieval>,
) -> Result<Response> {
    let (tenant_id, id) = (caller.require_tenant()?, task_id(&id));
    if retrieval.stream == Some(true) {
        return stream(&app, tenant_id, &id, retrieval.starting_after).await;
    }
    Ok(gather(&app, tenant_id, &id, Until::Now).await?.into_response())
}

/// Cancel a response
#[utoipa::path(post, path = "/v1/responses/{id}/cancel", responses((status = 200, body = ResponseView)))]
pub(super) async fn cancel(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<ResponseView> {
    let task = app.tasks.cancel(caller.require_tenant()?, &task_id(&id)).await?;
    gather(&app, caller.require_tenant()?, &task.id, Until::Now).await
}

/// Delete a response and the files that it returned
#[utoipa::path(delete, path = "/v1/responses/{id}", responses((status = 200, body = Deleted)))]
pub(super) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<Deleted> {
    app.tasks.delete(caller.require_tenant()?, &task_id(&id)).await?;
    Ok(Json(deleted(id, "response")))
}

/// Download a file that a response cites
#[utoipa::path(
    get, path = "/v1/containers/{container_id}/files/{file_id}/content",
    responses((status = 200, body = Binary, content_type = "application/octet-stream"))
)]
pub(super) async fn cited_file(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((container_id, file_id)): Path<(String, String)>,
) -> Result<Response> {
    let task = app.tasks.show(caller.require_tenant()?, &task_id(&container_id)).await?;
    task.files().iter().find(|file| file.id == file_id).ok_or_else(|| Problem::not_found("file"))?;
    let file = own_file(&app, &caller, &file_id).await?;
    Ok(download(&file.name, app.store().file_content(&file).await?))
}

async fn gather(app: &App, tenant_id: &str, id: &str, until: Until) -> Reply<ResponseView> {
    let mut replay = Replay::of(app.tasks.show(tenant_id, id).await?);
    let events = app.tasks.events(tenant_id, id, 0, until).await?;
    let mut events = pin!(if until == Until::End { to_its_end(events).left_stream() } else { events.right_stream() });
    while let Some(event) = events.try_next().await? {
        replay.add(event);
    }
    Ok(Json(replay.response))
}

async fn stream(app: &App, tenant_id: &str, id: &str, after: Option<i64>) -> Result<Response> {
    let mut replay = Replay::of(app.tasks.show(tenant_id, id).await?);
    let events = to_its_end(app.tasks.events(tenant_id, id, 0, Until::End).await?).flat_map(move |event| {
        let mut events = match event {
            Ok(event) => replay.add(event),
            // The SDKs raise on `error`, and the other fields are those of their own event.
            Err(it) => vec![json!({"type": "error", "code": it.code, "message": it.message, "error": it.to_json()})],
        };
        events.retain(|event| event["sequence_number"].as_i64().is_none_or(|number| Some(number) > after));
        futures_util::stream::iter(events)
    });
    Ok(event_stream(
        events.map(|event| Event::default().event(event["type"].as_str().unwrap_or_default()).json_data(&event)),
    ))
}
