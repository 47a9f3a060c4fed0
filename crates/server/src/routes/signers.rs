//! The operator's trust root.

use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_package::{Level, check_signer_name};
use skillkeep_store::Signer;
use skillkeep_tasks::Problem;
use skillkeep_trust::is_public_key;
use utoipa::ToSchema;

use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path};
use crate::error::{Reply, invalid};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignerTerms {
    /// Ed25519, as `skillkeep skill keygen` prints it.
    public_key: String,
    /// The highest that its skills can earn: `declared` or `tested`.
    max_level: Level,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Signer)]
pub(crate) struct SignerView {
    pub id: String,
    object: &'static str,
    pub name: String,
    pub public_key: String,
    pub max_level: String,
    created_at: i64,
}

fn view(Signer { id, name, public_key, max_level, created_at }: Signer) -> SignerView {
    SignerView { id, object: "signer", name, public_key, max_level, created_at }
}

/// Trust a signer
///
/// For the operator. It applies at once, to versions that are hosted already too.
#[utoipa::path(
    put, path = "/v1/signers/{name}", request_body = SignerTerms, responses((status = 200, body = SignerView))
)]
pub(crate) async fn put(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    JsonBody(SignerTerms { public_key, max_level }): JsonBody<SignerTerms>,
) -> Reply<SignerView> {
    caller.require_operator()?;
    check_signer_name(&name).map_err(|rule| invalid("name", rule))?;
    if !is_public_key(public_key.trim()) {
        return Err(invalid("public_key", "Give the public key, as `skillkeep skill keygen` printed it."));
    }
    if max_level == Level::Formal {
        return Err(invalid("max_level", "The gateway checks no proofs, so the highest level is `tested`."));
    }
    Ok(Json(view(app.store().put_signer(&name, public_key.trim(), max_level.as_str()).await?)))
}

/// List the trusted signers
#[utoipa::path(get, path = "/v1/signers", params(PageQuery), responses((status = 200, body = List<SignerView>)))]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    paging: Paging,
) -> Reply<List<SignerView>> {
    caller.require_operator()?;
    Ok(paging.list(app.store().signers(&paging.0).await?.into_iter().map(view), |it| &it.id))
}

/// Stop trusting a signer
///
/// Its versions are `unverified` from the next task on.
#[utoipa::path(delete, path = "/v1/signers/{name}", responses((status = 200, body = Deleted)))]
pub(crate) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
) -> Reply<Deleted> {
    caller.require_operator()?;
    let signer = app.store().delete_signer(&name).await?.ok_or_else(|| Problem::not_found("signer"))?;
    Ok(Json(deleted(signer.id, "signer.deleted")))
}
