use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_store::{ApiKey, Tenant};
use skillkeep_tasks::{Code, Problem};
use utoipa::ToSchema;

use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller, Credential, token};
use crate::body::{JsonBody, Path};
use crate::error::{Reply, Result, invalid};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};

const DEFAULT_TOKEN_SECONDS: i64 = 900;
const MAX_TOKEN_SECONDS: i64 = 3_600;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewKey {
    expires_at: Option<i64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewToken {
    #[schema(minimum = 1, maximum = 3600, default = 900)]
    expires_in: Option<i64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Key)]
pub(crate) struct KeyView {
    pub id: String,
    object: &'static str,
    pub tenant_id: String,
    pub created_at: i64,
    pub expires_at: Option<i64>,
    /// Shown once, when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Token {
    object: &'static str,
    token: String,
    expires_at: i64,
}

fn view(ApiKey { id, tenant_id, created_at, expires_at }: ApiKey) -> KeyView {
    KeyView { id, object: "api_key", tenant_id, created_at, expires_at, key: None }
}

/// A tenant's keys are for itself and for whoever made it.
async fn managed_tenant(app: &App, caller: &Caller, id: &str) -> Result<Tenant> {
    let is_managed =
        |tenant: &Tenant| caller.tenant_id() == Some(id) || caller.tenant_id() == tenant.maker_id.as_deref();
    Ok(app.store().tenant(id).await?.filter(is_managed).ok_or_else(|| Problem::not_found("tenant"))?)
}

/// Make an API key
///
/// For the tenant, and whoever made it. No JWT can make keys.
#[utoipa::path(post, path = "/v1/tenants/{id}/keys", request_body = NewKey, responses((status = 200, body = KeyView)))]
pub(crate) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    JsonBody(new): JsonBody<NewKey>,
) -> Reply<KeyView> {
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
    Ok(Json(KeyView { key: Some(plain.reveal().to_owned()), ..view(key) }))
}

/// List a tenant's keys
#[utoipa::path(get, path = "/v1/tenants/{id}/keys", params(PageQuery), responses((status = 200, body = List<KeyView>)))]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Reply<List<KeyView>> {
    let tenant = managed_tenant(&app, &caller, &id).await?;
    Ok(paging.list(app.store().keys(&tenant.id, &paging.0).await?.into_iter().map(view), |it| &it.id))
}

/// Revoke a key
#[utoipa::path(delete, path = "/v1/tenants/{id}/keys/{key_id}", responses((status = 200, body = Deleted)))]
pub(crate) async fn revoke(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, key_id)): Path<(String, String)>,
) -> Reply<Deleted> {
    let tenant = managed_tenant(&app, &caller, &id).await?;
    if !app.store().revoke_key(&tenant.id, &key_id, caller.name()).await? {
        return Err(Problem::not_found("key").into());
    }
    Ok(Json(deleted(key_id, "api_key.deleted")))
}

/// Make a short-lived JWT
///
/// It ends with the key that made it.
#[utoipa::path(post, path = "/v1/tokens", request_body = NewToken, responses((status = 200, body = Token)))]
pub(crate) async fn issue_token(
    State(app): AppState,
    Extension(caller): Authenticated,
    JsonBody(new): JsonBody<NewToken>,
) -> Reply<Token> {
    let Caller::Tenant(_, Credential::Key(key)) = &caller else {
        return Err(Code::Forbidden.because("A token is made with a tenant's API key.").into());
    };
    let seconds @ 1..=MAX_TOKEN_SECONDS = new.expires_in.unwrap_or(DEFAULT_TOKEN_SECONDS) else {
        return Err(invalid("expires_in", format!("`expires_in` must be from 1 to {MAX_TOKEN_SECONDS} seconds.")));
    };
    let expires_at = (app.store().now() + seconds).min(key.expires_at.unwrap_or(i64::MAX));
    Ok(Json(Token { object: "token", token: token::issue(app.store(), key, expires_at)?, expires_at }))
}
