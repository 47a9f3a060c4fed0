use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_store::{ApiKey, Tenant};
use skillkeep_tasks::{Code, Problem};

use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller, Credential, token};
use crate::body::{JsonBody, Path};
use crate::error::{Result, invalid};
use crate::list::Paging;

const DEFAULT_TOKEN_SECONDS: i64 = 900;
const MAX_TOKEN_SECONDS: i64 = 3_600;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewKey {
    expires_at: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewToken {
    expires_in: Option<i64>,
}

fn view(key: &ApiKey) -> Value {
    let ApiKey { id, tenant_id, created_at, expires_at } = key;
    json!({"id": id, "object": "api_key", "tenant_id": tenant_id, "created_at": created_at, "expires_at": expires_at})
}

/// A tenant's keys are for itself and for whoever made it.
async fn managed_tenant(app: &App, caller: &Caller, id: &str) -> Result<Tenant> {
    let is_managed =
        |tenant: &Tenant| caller.tenant_id() == Some(id) || caller.tenant_id() == tenant.maker_id.as_deref();
    Ok(app.store().tenant(id).await?.filter(is_managed).ok_or_else(|| Problem::not_found("tenant"))?)
}

pub(super) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    JsonBody(new): JsonBody<NewKey>,
) -> Result {
    let tenant = managed_tenant(&app, &caller, &id).await?;
    if new.expires_at.is_some_and(|expiry| expiry <= app.store().now()) {
        return Err(invalid("expires_at", "`expires_at` must be in the future, in Unix seconds."));
    }
    // A credential must not be able to outlive itself by making another.
    let ceiling = match &caller {
        Caller::Tenant(_, Credential::Token) => {
            return Err(Code::Forbidden.because("A short-lived token cannot make keys.").into());
        }
        Caller::Tenant(_, Credential::Key(key)) if key.tenant_id == tenant.id => key.expires_at,
        _ => None,
    };
    let (key, plain) =
        app.store().create_key(&tenant.id, new.expires_at.into_iter().chain(ceiling).min(), caller.name()).await?;
    let mut created = view(&key);
    created["key"] = plain.reveal().into();
    Ok(Json(created))
}

pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Result {
    let tenant = managed_tenant(&app, &caller, &id).await?;
    Ok(paging.list(app.store().keys(&tenant.id, &paging.0).await?.iter().map(view)))
}

pub(super) async fn revoke(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, key_id)): Path<(String, String)>,
) -> Result {
    let tenant = managed_tenant(&app, &caller, &id).await?;
    if !app.store().revoke_key(&tenant.id, &key_id, caller.name()).await? {
        return Err(Problem::not_found("key").into());
    }
    Ok(Json(json!({"id": key_id, "object": "api_key.deleted", "deleted": true})))
}

pub(super) async fn issue_token(
    State(app): AppState,
    Extension(caller): Authenticated,
    JsonBody(new): JsonBody<NewToken>,
) -> Result {
    let Caller::Tenant(_, Credential::Key(key)) = &caller else {
        return Err(Code::Forbidden.because("A token is made with a tenant's API key.").into());
    };
    let seconds @ 1..=MAX_TOKEN_SECONDS = new.expires_in.unwrap_or(DEFAULT_TOKEN_SECONDS) else {
        return Err(invalid("expires_in", format!("`expires_in` must be from 1 to {MAX_TOKEN_SECONDS} seconds.")));
    };
    let expires_at = (app.store().now() + seconds).min(key.expires_at.unwrap_or(i64::MAX));
    Ok(Json(json!({"object": "token", "token": token::issue(app.store(), key, expires_at)?, "expires_at": expires_at})))
}
