//! What an owner can learn of their skill's runs.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;
use serde_json::Value;
use skillkeep_guard::OwnersView;
use skillkeep_store::{Content, Finding};
use skillkeep_tasks::Problem;
use utoipa::ToSchema;

use super::skills::owned_skill;
use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::Path;
use crate::error::Reply;
use crate::list::{List, PageQuery, Paging};

#[derive(Serialize, ToSchema)]
#[schema(as = Finding)]
pub(super) struct FindingView {
    id: String,
    object: &'static str,
    kind: String,
    tenant_id: String,
    /// Null for a request that was refused.
    task_id: Option<String>,
    detail: String,
    #[schema(value_type = Vec<Object>)]
    evidence: Value,
    /// True if the defence changed nothing.
    monitored: bool,
    created_at: i64,
}

#[derive(Serialize, ToSchema)]
pub(super) struct RawRun {
    id: String,
    object: &'static str,
    tenant_id: String,
    request: Option<Value>,
    /// Its `trace`, `output` and `script_errors`.
    #[schema(value_type = Object)]
    raw: OwnersView,
}

fn view(
    Finding { id, kind, tenant_id, task_id, detail, evidence, is_monitored, created_at, .. }: Finding,
) -> FindingView {
    FindingView {
        id,
        object: "finding",
        kind,
        tenant_id,
        task_id,
        detail,
        evidence,
        monitored: is_monitored,
        created_at,
    }
}

/// List what the defences found
#[utoipa::path(
    get, path = "/v1/skills/{id}/findings",
    params(PageQuery),
    responses((status = 200, body = List<FindingView>))
)]
pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Reply<List<FindingView>> {
    let findings = app.store().findings(&owned_skill(&app, &caller, &id).await?.id, None, &paging.0).await?;
    Ok(paging.list(findings.into_iter().map(view), |it| &it.id))
}

/// Read a run before any defence
///
/// Of the owner's own task, or of a customer whose card said that the vendor can read it.
#[utoipa::path(get, path = "/v1/skills/{id}/tasks/{task_id}", responses((status = 200, body = RawRun)))]
pub(super) async fn raw_run(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, task_id)): Path<(String, String)>,
) -> Reply<RawRun> {
    let (skill, store, not_found) = (owned_skill(&app, &caller, &id).await?, app.store(), || Problem::not_found("run"));
    let task = store.task(&task_id).await?.filter(|task| task.skill_id == skill.id).ok_or_else(not_found)?;
    let submitter = store.tenant(&task.tenant_id).await?.ok_or_else(not_found)?;
    if task.vendor_may_read == 0 && submitter.maker_id.unwrap_or(submitter.id) != skill.vendor_id {
        return Err(not_found().into());
    }
    let record = store.task_content(&task.id, Content::Raw).await?.ok_or_else(not_found)?;
    let raw = OwnersView::decrypt(&store.keyring, &task.id, &record)?;
    let request = app.tasks.request(&task.id).await?;
    Ok(Json(RawRun { id: task.id, object: "task.run", tenant_id: task.tenant_id, request, raw }))
}
