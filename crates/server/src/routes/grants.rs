use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_guard::{GrantLimits, Policy};
use skillkeep_store::{Grant, GrantTerms, Role, Skill, Tenant, Tier};
use skillkeep_tasks::{Problem, Terms, canary, find_policy};

use super::skills::owned_skill;
use super::versions::VersionNumber;
use crate::app::{App, AppState};
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path};
use crate::error::{Result, invalid};
use crate::list::Paging;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewGrant {
    tier: Tier,
    policy: Option<String>,
    limits: Option<GrantLimits>,
    versions: Option<Vec<VersionNumber>>,
    what_if: Option<bool>,
}

type GrantPath = Path<(String, String)>;

async fn view(app: &App, skill: &Skill, grant: Option<Grant>) -> Result<Value> {
    let grant = grant.ok_or_else(|| Problem::not_found("grant"))?;
    let Terms { limits, versions, .. } = Terms::of_grant(app.store(), skill, &grant).await?;
    let window = limits.as_ref().map_or(i64::MAX, |limits| limits.budget().window_seconds);
    Ok(json!({
        "id": grant.id,
        "object": "grant",
        "skill_id": grant.skill_id,
        "tenant_id": grant.tenant_id,
        "tier": grant.terms.tier,
        "policy": grant.terms.policy,
        "limits": limits,
        "versions": versions.iter().map(i64::to_string).collect::<Vec<_>>(),
        "what_if": grant.terms.what_if == 1,
        "state": if grant.held_at.is_some() { "held" } else { "active" },
        "canary": canary(app.store(), &grant.skill_id, &grant.tenant_id)?,
        "used": app.store().used(&grant.skill_id, &grant.tenant_id, window).await?,
        "created_at": grant.created_at,
    }))
}

pub(super) async fn put(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, tenant_id)): GrantPath,
    JsonBody(new): JsonBody<NewGrant>,
) -> Result {
    let skill = owned_skill(&app, &caller, &id).await?;
    let can_be_granted = |tenant: &Tenant| {
        tenant.role == Role::Customer && tenant.maker_id.as_ref().is_none_or(|maker| *maker == skill.vendor_id)
    };
    app.store().tenant(&tenant_id).await?.filter(can_be_granted).ok_or_else(|| Problem::not_found("customer"))?;
    let policy = new.policy.unwrap_or_else(|| Policy::DEFAULT.to_owned());
    find_policy(app.store(), &skill.vendor_id, &policy).await?;
    let versions: std::collections::BTreeSet<i64> = new.versions.iter().flatten().map(|version| version.0).collect();
    if let Some(unknown) = versions.iter().find(|number| !(1..=skill.latest_version).contains(number)) {
        return Err(invalid("versions", format!("The skill has no version {unknown}.")));
    }
    let (limits, versions) =
        (serde_json::to_string(&new.limits.unwrap_or_default())?, serde_json::to_string(&versions)?);
    let terms = GrantTerms { tier: new.tier, policy, limits, versions, what_if: new.what_if.unwrap_or(false).into() };
    let grant = app.store().put_grant(&skill, &tenant_id, &terms).await?;
    view(&app, &skill, Some(grant)).await.map(Json)
}

pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Result {
    let (skill, mut views) = (owned_skill(&app, &caller, &id).await?, Vec::new());
    for grant in app.store().grants(&skill.id, &paging.0).await? {
        views.push(view(&app, &skill, Some(grant)).await?);
    }
    Ok(paging.list(views))
}

pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, tenant_id)): GrantPath,
) -> Result {
    let skill = owned_skill(&app, &caller, &id).await?;
    view(&app, &skill, app.store().grant(&skill.id, &tenant_id).await?).await.map(Json)
}

pub(super) async fn release(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, tenant_id)): GrantPath,
) -> Result {
    let skill = owned_skill(&app, &caller, &id).await?;
    view(&app, &skill, app.store().release_hold(&skill, &tenant_id).await?).await.map(Json)
}

pub(super) async fn revoke(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, tenant_id)): GrantPath,
) -> Result {
    let skill = owned_skill(&app, &caller, &id).await?;
    let grant = app.store().revoke_grant(&skill, &tenant_id).await?.ok_or_else(|| Problem::not_found("grant"))?;
    Ok(Json(json!({"id": grant.id, "object": "grant.deleted", "deleted": true})))
}
