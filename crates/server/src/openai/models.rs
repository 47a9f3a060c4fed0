use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;
use skillkeep_store::Skill;
use skillkeep_tasks::resolve;
use utoipa::ToSchema;

use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::Path;
use crate::error::Reply;
use crate::list::{EVERYTHING, List, Paging};

#[derive(Serialize, ToSchema)]
pub(super) struct Model {
    /// `vendor/name`.
    id: String,
    object: &'static str,
    created: i64,
    owned_by: String,
}

fn view(skill: Skill, pin: &str) -> Model {
    let id = format!("{}/{}{pin}", skill.vendor_name, skill.name);
    Model { id, object: "model", created: skill.created_at, owned_by: skill.vendor_name }
}

/// List all of your skills, as models
#[utoipa::path(get, path = "/v1/models", responses((status = 200, body = List<Model>)))]
pub(super) async fn list(State(app): AppState, Extension(caller): Authenticated) -> Reply<List<Model>> {
    let skills = app.store().skills(Some(caller.require_tenant()?), &EVERYTHING).await?;
    Ok(Paging(EVERYTHING).list(skills.into_iter().map(|skill| view(skill, "")), |it| &it.id))
}

/// Read a skill as a model
#[utoipa::path(get, path = "/v1/models/{*model}", responses((status = 200, body = Model)))]
pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<Model> {
    let (skill, _, version) = resolve(app.store(), caller.require_tenant()?, &id).await?;
    Ok(Json(view(skill, &if id.contains('@') { format!("@{version}") } else { String::new() })))
}
