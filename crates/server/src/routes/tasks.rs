use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use axum::{Extension, Json};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::json;
use skillkeep_tasks::{TaskRequest, TaskView};

use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path, Query};
use crate::error::{Result, invalid};
use crate::list::Paging;

const PATIENCE: Duration = Duration::from_secs(5 * 60);

#[derive(Deserialize)]
pub(super) struct Resumption {
    after: Option<i64>,
}

pub(super) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    headers: HeaderMap,
    JsonBody(request): JsonBody<TaskRequest>,
) -> Result<(StatusCode, Json<TaskView>)> {
    let (tenant_id, waits) = (caller.require_tenant()?, request.background != Some(true));
    let idempotency_key =
        headers.get("idempotency-key").filter(|key| !key.is_empty()).map(|key| key.as_bytes().to_vec());
    let id = app.tasks.submit(tenant_id, request, idempotency_key).await?;
    let task = app.tasks.wait(tenant_id, &id, if waits { PATIENCE } else { Duration::ZERO }).await?;
    Ok((if waits && !task.status.has_ended() { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(task)))
}

pub(super) async fn list(State(app): AppState, Extension(caller): Authenticated, paging: Paging) -> Result {
    Ok(paging.list(app.tasks.list(caller.require_tenant()?, &paging.0).await?.iter().map(|task| json!(task))))
}

pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Result<Json<TaskView>> {
    Ok(Json(app.tasks.wait(caller.require_tenant()?, &id, Duration::ZERO).await?))
}

pub(super) async fn cancel(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Result<Json<TaskView>> {
    Ok(Json(app.tasks.cancel(caller.require_tenant()?, &id).await?))
}

pub(super) async fn events(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    Query(resumption): Query<Resumption>,
    headers: HeaderMap,
) -> Result<Response> {
    let after = match headers.get("last-event-id") {
        None => resumption.after.unwrap_or(0),
        Some(id) => (id.to_str().ok().and_then(|id| id.parse().ok()))
            .ok_or_else(|| invalid("Last-Event-ID", "Last-Event-ID is the number of the last event that you got."))?,
    };
    let events =
        app.tasks.clone().events(caller.require_tenant()?.to_owned(), id, after).await?.map(|event| match event {
            Ok(event) => Event::default().id(event.sequence_number.to_string()).event(&event.kind).json_data(&event),
            Err(problem) => Event::default().event("error").json_data(json!({"error": problem.to_json()})),
        });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}
