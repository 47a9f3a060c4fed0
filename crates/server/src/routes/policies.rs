use axum::body::Body;
use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_guard::Policy;
use skillkeep_store::PolicyVersion;
use skillkeep_tasks::Problem;
use utoipa::{IntoParams, ToSchema};

use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{Path, Query, read_text};
use crate::error::{Reply, invalid};
use crate::list::{List, PageQuery, Paging};

const MAX_POLICY_BYTES: u64 = 1 << 20;
const MAX_NAME_BYTES: usize = 64;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct WhichVersion {
    /// The one in force, if left out.
    version: Option<i64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Policy)]
pub(crate) struct PolicyView {
    pub id: String,
    object: &'static str,
    pub name: String,
    /// Null for a shipped policy, which belongs to the release.
    pub version: Option<String>,
    /// TOML.
    pub text: String,
    pub created_at: Option<i64>,
}

fn view(PolicyVersion { id, name, number, text, created_at }: PolicyVersion) -> PolicyView {
    PolicyView { id, object: "policy", name, version: Some(number.to_string()), text, created_at: Some(created_at) }
}

fn shipped_view(name: &str, text: &str) -> PolicyView {
    PolicyView {
        id: name.into(),
        object: "policy",
        name: name.into(),
        version: None,
        text: text.into(),
        created_at: None,
    }
}

/// Store a version of a policy
///
/// The body is the TOML itself.
#[utoipa::path(
    put, path = "/v1/policies/{*name}",
    request_body(content = String, content_type = "text/plain"),
    responses((status = 200, body = PolicyView))
)]
pub(crate) async fn put(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    body: Body,
) -> Reply<PolicyView> {
    let vendor_id = caller.require_vendor()?;
    let is_plain =
        name.len() <= MAX_NAME_BYTES && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if !is_plain || Policy::shipped(&name.to_lowercase()).is_some() {
        let rule = format!("A policy's name has up to {MAX_NAME_BYTES} letters, digits, dots, hyphens and underscores");
        return Err(invalid("name", format!("{rule}, and is not that of a shipped one.")));
    }
    let text = read_text(body, MAX_POLICY_BYTES).await?;
    Policy::parse(&text)?;
    Ok(Json(view(app.store().add_policy_version(vendor_id, &name, &text).await?)))
}

/// Read a policy
#[utoipa::path(get, path = "/v1/policies/{*name}", params(WhichVersion), responses((status = 200, body = PolicyView)))]
pub(crate) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Query(which): Query<WhichVersion>,
) -> Reply<PolicyView> {
    let stored = app.store().policy(caller.require_vendor()?, &name, which.version).await?;
    let found = stored.map(view).or_else(|| Policy::shipped(&name).map(|text| shipped_view(&name, text)));
    Ok(Json(found.ok_or_else(|| Problem::not_found("policy"))?))
}

/// List policies
///
/// The vendor's own, and then the shipped ones.
#[utoipa::path(get, path = "/v1/policies", params(PageQuery), responses((status = 200, body = List<PolicyView>)))]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    paging: Paging,
) -> Reply<List<PolicyView>> {
    let (vendor_id, page) = (caller.require_vendor()?, &paging.0);
    let passed = Policy::SHIPPED.iter().position(|(name, _)| page.after.as_deref() == Some(name));
    let own = if passed.is_none() { app.store().policies(vendor_id, page).await? } else { Vec::new() };
    let shipped =
        Policy::SHIPPED.iter().skip(passed.map_or(0, |last| last + 1)).map(|(name, text)| shipped_view(name, text));
    Ok(paging.list(own.into_iter().map(view).chain(shipped).take(page.limit as usize), |it| &it.id))
}
