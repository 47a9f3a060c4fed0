use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;

use super::tenants::{self, TenantView};
use crate::app::AppState;
use crate::auth::{Authenticated, Caller, Credential};

#[derive(Serialize, ToSchema)]
pub(super) struct Me {
    object: &'static str,
    /// Null for the operator.
    tenant: Option<TenantView>,
    /// Null for a key that never expires, and for a JWT.
    key_expires_at: Option<i64>,
    gateway_version: &'static str,
    gateway_time: i64,
    /// Without one, only operations that run a script are served.
    has_model: bool,
}

/// Learn whose key this is
#[utoipa::path(get, path = "/v1/me", responses((status = 200, body = Me)))]
pub(super) async fn me(State(app): AppState, Extension(caller): Authenticated) -> Json<Me> {
    let (tenant, key_expires_at) = match caller {
        Caller::Operator => (None, None),
        Caller::Tenant(tenant, Credential::Key(key)) => (Some(tenant), key.expires_at),
        Caller::Tenant(tenant, Credential::Token) => (Some(tenant), None),
    };
    Json(Me {
        object: "caller",
        tenant: tenant.map(tenants::view),
        key_expires_at,
        gateway_version: env!("CARGO_PKG_VERSION"),
        gateway_time: app.store().now(),
        has_model: app.tasks.gateway.model.is_some(),
    })
}
