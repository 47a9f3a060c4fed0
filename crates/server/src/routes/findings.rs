//! What an owner can learn of their skill's runs.

use axum::extract::State;
use axum::{Extension, Json};
use serde_json::json;
use skillkeep_guard::OwnersView;
use skillkeep_store::{Content, Finding};
use skillkeep_tasks::Problem;

use super::skills::owned_skill;
use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::Path;
use crate::error::Result;
use crate::list::Paging;

pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Result {
    let findings = app.store().findings(&owned_skill(&app, &caller, &id).await?.id, &paging.0).await?;
    Ok(paging.list(findings.into_iter().map(|Finding { id, kind, tenant_id, task_id, detail, evidence, is_monitored, created_at }| {
        json!({
            "id": id, "object": "finding", "kind": kind, "tenant_id": tenant_id, "task_id": task_id, "detail": detail,
            "evidence": evidence, "monitored": is_monitored, "created_at": created_at,
        })
    })))
}

/// A run before any defence: of the owner's own task, or of a customer whose card said that the vendor can read it.
pub(super) async fn raw_run(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, task_id)): Path<(String, String)>,
) -> Result {
    let (skill, store, not_found) = (owned_skill(&app, &caller, &id).await?, app.store(), || Problem::not_found("run"));
    let task = store.task(&task_id).await?.filter(|task| task.skill_id == skill.id).ok_or_else(not_found)?;
    let submitter = store.tenant(&task.tenant_id).await?.ok_or_else(not_found)?;
    if task.vendor_may_read == 0 && submitter.maker_id.unwrap_or(submitter.id) != skill.vendor_id {
        return Err(not_found().into());
    }
    let record = store.task_content(&task.id, Content::Raw).await?.ok_or_else(not_found)?;
    let raw = OwnersView::decrypt(&store.keyring, &task.id, &record)?;
    let request = app.tasks.request(&task.id).await?;
    Ok(Json(json!({"id": task.id, "object": "task.run", "tenant_id": task.tenant_id, "request": request, "raw": raw})))
}
