use axum::body::Body;
use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_guard::Policy;
use skillkeep_store::PolicyVersion;
use skillkeep_tasks::Problem;

use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::{Path, Query, read_text};
use crate::error::{Result, invalid};
use crate::list::Paging;

const MAX_POLICY_BYTES: u64 = 1 << 20;
const MAX_NAME_BYTES: usize = 64;

#[derive(Deserialize)]
pub(super) struct WhichVersion {
    version: Option<i64>,
}

fn view(version: &PolicyVersion) -> Value {
    let PolicyVersion { id, name, number, text, created_at } = version;
    json!({"id": id, "object": "policy", "name": name, "version": number.to_string(), "text": text, "created_at": created_at})
}

/// A shipped policy belongs to the release, and has no versions of its own.
fn shipped_view(name: &str, text: &str) -> Value {
    json!({"id": name, "object": "policy", "name": name, "version": null, "text": text, "created_at": null})
}

/// The body is the TOML itself.
pub(super) async fn put(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    body: Body,
) -> Result {
    let vendor_id = caller.require_vendor()?;
    let is_plain =
        name.len() <= MAX_NAME_BYTES && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if !is_plain || Policy::shipped(&name.to_lowercase()).is_some() {
        let rule = format!("A policy's name has up to {MAX_NAME_BYTES} letters, digits, dots, hyphens and underscores");
        return Err(invalid("name", format!("{rule}, and is not that of a shipped one.")));
    }
    let text = read_text(body, MAX_POLICY_BYTES).await?;
    Policy::parse(&text)?;
    Ok(Json(view(&app.store().add_policy_version(vendor_id, &name, &text).await?)))
}

pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Query(which): Query<WhichVersion>,
) -> Result {
    let stored = app.store().policy(caller.require_vendor()?, &name, which.version).await?;
    let found = stored.as_ref().map(view).or_else(|| Policy::shipped(&name).map(|text| shipped_view(&name, text)));
    Ok(Json(found.ok_or_else(|| Problem::not_found("policy"))?))
}

/// The vendor's own, and then the shipped ones.
pub(super) async fn list(State(app): AppState, Extension(caller): Authenticated, paging: Paging) -> Result {
    let (vendor_id, page) = (caller.require_vendor()?, &paging.0);
    let passed = Policy::SHIPPED.iter().position(|(name, _)| page.after.as_deref() == Some(name));
    let own = if passed.is_none() { app.store().policies(vendor_id, page).await? } else { Vec::new() };
    let shipped =
        Policy::SHIPPED.iter().skip(passed.map_or(0, |last| last + 1)).map(|(name, text)| shipped_view(name, text));
    Ok(paging.list(own.iter().map(view).chain(shipped).take(page.limit as usize)))
}
