//! What the gateway adds to a skill's actions. No route gives a value back.

use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_package::is_secret_name;
use skillkeep_store::{MAX_SECRETS, SecretEntry};
use skillkeep_tasks::{Code, Problem};
use utoipa::ToSchema;

use super::skills::owned_skill;
use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path};
use crate::error::{Reply, invalid};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};

/// Replies are cleared of it, and a shorter one would be found in all of them.
const MIN_BYTES: usize = 8;
const MAX_BYTES: usize = 8 << 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretValue {
    value: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Secret)]
pub(super) struct SecretView {
    id: String,
    object: &'static str,
    name: String,
    created_at: i64,
}

fn view(SecretEntry { id, name, created_at }: SecretEntry) -> SecretView {
    SecretView { id, object: "skill.secret", name, created_at }
}

/// Store a secret for a skill's actions
#[utoipa::path(
    put, path = "/v1/skills/{id}/secrets/{name}", request_body = SecretValue, responses((status = 200, body = SecretView))
)]
pub(super) async fn put(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, name)): Path<(String, String)>,
    JsonBody(secret): JsonBody<SecretValue>,
) -> Reply<SecretView> {
    let (skill, value) = (owned_skill(&app, &caller, &id).await?, secret.value.trim());
    if !is_secret_name(&name) {
        return Err(invalid("name", "A secret's name has up to 64 letters, digits and underscores."));
    }
    if !(MIN_BYTES..=MAX_BYTES).contains(&value.len()) || value.contains(char::is_control) {
        return Err(invalid("value", format!("A secret is one line of {MIN_BYTES} to {MAX_BYTES} bytes.")));
    }
    let too_many = || Code::TooLarge.because(format!("The skill is at the limit of {MAX_SECRETS} secrets."));
    Ok(Json(view(app.store().put_secret(&skill, &name, value).await?.ok_or_else(too_many)?)))
}

/// List the names of a skill's secrets
#[utoipa::path(
    get, path = "/v1/skills/{id}/secrets", params(PageQuery), responses((status = 200, body = List<SecretView>))
)]
pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Reply<List<SecretView>> {
    let skill = owned_skill(&app, &caller, &id).await?;
    Ok(paging.list(app.store().secrets(&skill.id, &paging.0).await?.into_iter().map(view), |it| &it.id))
}

/// Delete a secret
#[utoipa::path(delete, path = "/v1/skills/{id}/secrets/{name}", responses((status = 200, body = Deleted)))]
pub(super) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, name)): Path<(String, String)>,
) -> Reply<Deleted> {
    let id = app.store().delete_secret(&owned_skill(&app, &caller, &id).await?, &name).await?;
    Ok(Json(deleted(id.ok_or_else(|| Problem::not_found("secret"))?, "skill.secret.deleted")))
}
