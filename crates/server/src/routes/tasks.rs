use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use axum::{Extension, Json};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::json;
use skillkeep_tasks::{TaskEvent, TaskRequest, TaskView, Until};
use utoipa::IntoParams;

use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path, Query};
use crate::error::{Reply, Result, invalid};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};
use crate::repeats::repeats;

const PATIENCE: Duration = Duration::from_secs(5 * 60);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Resumption {
    /// The last `sequence_number` that you got. The header `Last-Event-ID` does the same.
    after: Option<i64>,
}

/// Submit a task
///
/// The call waits unless `background` is true, and after 5 minutes answers 202. A task that ran and failed is a 200.
#[utoipa::path(
    post, path = "/v1/tasks",
    params(("Idempotency-Key" = Option<String>, Header, description = "Names one task for 24 hours.")),
    request_body = TaskRequest,
    responses((status = 200, body = TaskView), (status = 202, description = "Still running", body = TaskView))
)]
pub(crate) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    headers: HeaderMap,
    JsonBody(request): JsonBody<TaskRequest>,
) -> Result<(StatusCode, Json<TaskView>)> {
    let (tenant_id, waits) = (caller.require_tenant()?, request.background != Some(true));
    let id = app.tasks.submit(tenant_id, request, repeats(&caller, &headers)).await?;
    let task = app.tasks.wait(tenant_id, &id, if waits { PATIENCE } else { Duration::ZERO }).await?;
    Ok((if waits && !task.status.has_ended() { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(task)))
}

/// List your tasks
#[utoipa::path(get, path = "/v1/tasks", params(PageQuery), responses((status = 200, body = List<TaskView>)))]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    paging: Paging,
) -> Reply<List<TaskView>> {
    Ok(paging.list(app.tasks.list(caller.require_tenant()?, &paging.0).await?, |it| &it.id))
}

/// Read a task
#[utoipa::path(get, path = "/v1/tasks/{id}", responses((status = 200, body = TaskView)))]
pub(crate) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<TaskView> {
    Ok(Json(app.tasks.show(caller.require_tenant()?, &id).await?))
}

/// Cancel a task
#[utoipa::path(post, path = "/v1/tasks/{id}/cancel", responses((status = 200, body = TaskView)))]
pub(crate) async fn cancel(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<TaskView> {
    Ok(Json(app.tasks.cancel(caller.require_tenant()?, &id).await?))
}

/// Delete a task and the files that it returned
///
/// One that has not ended is cancelled first. What it used stays counted and billed.
#[utoipa::path(delete, path = "/v1/tasks/{id}", responses((status = 200, body = Deleted)))]
pub(crate) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<Deleted> {
    app.tasks.delete(caller.require_tenant()?, &id).await?;
    Ok(Json(deleted(id, "task.deleted")))
}

/// Follow a task until it ends
#[utoipa::path(
    get, path = "/v1/tasks/{id}/events",
    params(Resumption),
    responses((status = 200, body = TaskEvent, content_type = "text/event-stream"))
)]
pub(crate) async fn events(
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
    let events = app.tasks.events(caller.require_tenant()?, &id, after, Until::End).await?.map(|event| match event {
        Ok(event) => Event::default().id(event.sequence_number.to_string()).event(&event.kind).json_data(&event),
        Err(problem) => Event::default().event("error").json_data(json!({"error": problem.to_json()})),
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}
