use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_store::{Role, Tenant};
use skillkeep_tasks::Code;

use crate::app::AppState;
use crate::auth::{Authenticated, Caller};
use crate::body::JsonBody;
use crate::error::{Result, invalid};
use crate::list::Paging;

const MAX_NAME_CHARS: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewTenant {
    name: String,
    role: Role,
}

fn view(tenant: &Tenant) -> Value {
    let Tenant { id, name, role, maker_id, created_at } = tenant;
    json!({"id": id, "object": "tenant", "name": name, "role": role, "vendor_id": maker_id, "created_at": created_at})
}

/// The id that marks the tenants which this caller makes.
fn as_maker(caller: &Caller) -> Result<Option<&str>> {
    caller.tenant_id().map(|_| caller.require_vendor()).transpose()
}

pub(super) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    JsonBody(new): JsonBody<NewTenant>,
) -> Result {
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
    Ok(Json(view(&tenant.ok_or_else(|| Code::NameTaken.because(format!("The name {name:?} is taken.")).at("name"))?)))
}

pub(super) async fn list(State(app): AppState, Extension(caller): Authenticated, paging: Paging) -> Result {
    Ok(paging.list(app.store().tenants(as_maker(&caller)?, &paging.0).await?.iter().map(view)))
}
