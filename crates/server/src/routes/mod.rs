//! The routes under `/v1`, a file for each resource.

mod exposure;
mod files;
mod findings;
mod grants;
mod keys;
mod policies;
mod skills;
mod tasks;
mod tenants;
mod versions;
mod webhooks;

use std::sync::Arc;

use axum::Router;
use axum::routing::{delete, get, post};

use crate::App;

pub(crate) fn all() -> Router<Arc<App>> {
    Router::new()
        .route("/tenants", post(tenants::create).get(tenants::list))
        .route("/tenants/{id}/keys", post(keys::create).get(keys::list))
        .route("/tenants/{id}/keys/{key_id}", delete(keys::revoke))
        .route("/tokens", post(keys::issue_token))
        .route("/skills", post(skills::create).get(skills::list))
        .route("/skills/{id}", get(skills::show).post(skills::update))
        .route("/skills/{id}/content", get(versions::default_content))
        .route("/skills/{id}/versions", post(versions::create).get(versions::list))
        .route("/skills/{id}/versions/{number}", get(versions::show))
        .route("/skills/{id}/versions/{number}/content", get(versions::content))
        .route("/skills/{id}/grants", get(grants::list))
        .route("/skills/{id}/grants/{tenant_id}", get(grants::show).put(grants::put).delete(grants::revoke))
        .route("/skills/{id}/grants/{tenant_id}/release", post(grants::release))
        .route("/skills/{id}/findings", get(findings::list))
        .route("/skills/{id}/exposure", get(exposure::list))
        .route("/skills/{id}/tasks/{task_id}", get(findings::raw_run))
        .route("/policies", get(policies::list))
        .route("/policies/{*name}", get(policies::show).put(policies::put))
        .route("/webhooks", post(webhooks::create).get(webhooks::list))
        .route("/webhooks/{id}", delete(webhooks::delete))
        .route("/files", post(files::create))
        .route("/files/{id}", get(files::show))
        .route("/files/{id}/content", get(files::content))
        .route("/tasks", post(tasks::create).get(tasks::list))
        .route("/tasks/{id}", get(tasks::show))
        .route("/tasks/{id}/events", get(tasks::events))
        .route("/tasks/{id}/cancel", post(tasks::cancel))
}
