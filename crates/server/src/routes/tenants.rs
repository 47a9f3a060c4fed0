use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_store::{Role, Tenant};
use skillkeep_tasks::Code;
use utoipa::ToSchema;

use crate::app::AppState;
use crate::auth::{Authenticated, Caller};
use crate::body::JsonBody;
use crate::error::{Reply, Result, invalid};
use crate::list::{List, PageQuery, Paging};

const MAX_NAME_CHARS: usize = 64;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewTenant {
    name: String,
    role: Role,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Tenant)]
pub(crate) struct TenantView {
    pub id: String,
    object: &'static str,
    pub name: String,
    pub role: Role,
    /// The vendor that made this customer; null if the operator did.
    pub vendor_id: Option<String>,
    pub created_at: i64,
}

pub(crate) fn view(Tenant { id, name, role, maker_id, created_at }: Tenant) -> TenantView {
    TenantView { id, object: "tenant", name, role, vendor_id: maker_id, created_at }
}

/// The id that marks the tenants which this caller makes.
fn as_maker(caller: &Caller) -> Result<Option<&str>> {
    caller.tenant_id().map(|_| caller.require_vendor()).transpose()
}

/// Make a tenant
///
/// For the operator, and for a vendor to make its customers.
#[utoipa::path(post, path = "/v1/tenants", request_body = NewTenant, responses((status = 200, body = TenantView)))]
pub(crate) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    JsonBody(new): JsonBody<NewTenant>,
) -> Reply<TenantView> {
    let (maker_id, name) = (as_maker(&caller)?, new.name.trim());
    if maker_id.is_some() && new.role != Role::Customer {
        return Err(Code::Forbidden.because("Only the operator can make a vendor.").at("role").into());
    }
    // A vendor's name is part of `vendor/skill@2`.
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count())
        || name.contains(['/', '@'])
        || name.contains(char::is_control)
    {
        return Err(invalid(
            "name",
            format!("A name has 1 to {MAX_NAME_CHARS} characters on one line, and no / or @."),
        ));
    }
    let tenant = app.store().create_tenant(name, new.role, maker_id).await?;
    Ok(Json(view(tenant.ok_or_else(|| Code::NameTaken.because(format!("The name {name:?} is taken.")).at("name"))?)))
}

/// List tenants
///
/// A vendor sees the customers that it made.
#[utoipa::path(get, path = "/v1/tenants", params(PageQuery), responses((status = 200, body = List<TenantView>)))]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    paging: Paging,
) -> Reply<List<TenantView>> {
    Ok(paging.list(app.store().tenants(as_maker(&caller)?, &paging.0).await?.into_iter().map(view), |it| &it.id))
}
