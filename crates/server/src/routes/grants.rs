use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_guard::{GrantLimits, Limits, Policy};
use skillkeep_store::{Grant, GrantTerms, Price, Role, Skill, Tenant, Tier, Used};
use skillkeep_tasks::{Problem, Terms, canary, find_policy};
use utoipa::ToSchema;

use super::skills::owned_skill;
use super::versions::VersionNumber;
use crate::app::{App, AppState};
use crate::auth::Authenticated;
use crate::body::{JsonBody, Path};
use crate::error::{Reply, Result, invalid};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewGrant {
    tier: Tier,
    policy: Option<String>,
    limits: Option<GrantLimits>,
    /// Those within reach besides the default one.
    versions: Option<Vec<VersionNumber>>,
    /// Exempts the customer from the probe auditor.
    what_if: Option<bool>,
    /// In place of the skill's.
    price: Option<Price>,
}

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GrantState {
    Active,
    Held,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Grant)]
pub(crate) struct GrantView {
    pub id: String,
    object: &'static str,
    pub skill_id: String,
    pub tenant_id: String,
    pub tenant_name: Option<String>,
    pub tier: Tier,
    pub policy: String,
    /// Those in force.
    pub limits: Option<Limits>,
    /// Those that the grant sets, over its policy's.
    pub own_limits: GrantLimits,
    pub versions: Vec<String>,
    pub what_if: bool,
    /// Null if the skill's applies.
    pub price: Option<Price>,
    pub state: GrantState,
    /// A string that only this customer's prompt holds.
    pub canary: String,
    pub used: Used,
    pub created_at: i64,
}

impl From<&Grant> for GrantState {
    fn from(grant: &Grant) -> Self {
        if grant.held_at.is_some() { Self::Held } else { Self::Active }
    }
}

type GrantPath = Path<(String, String)>;

pub(crate) async fn view(app: &App, skill: &Skill, grant: Option<Grant>) -> Result<GrantView> {
    let grant = grant.ok_or_else(|| Problem::not_found("grant"))?;
    let Terms { limits, versions, .. } = Terms::of_grant(app.store(), skill, &grant).await?;
    let window = limits.as_ref().map_or(i64::MAX, |limits| limits.budget().window_seconds);
    Ok(GrantView {
        object: "grant",
        tenant_name: app.store().tenant(&grant.tenant_id).await?.map(|tenant| tenant.name),
        tier: grant.terms.tier,
        limits,
        own_limits: serde_json::from_str(&grant.terms.limits)?,
        versions: versions.iter().map(i64::to_string).collect(),
        what_if: grant.terms.what_if == 1,
        price: grant.terms.price.as_deref().map(serde_json::from_str).transpose()?,
        state: (&grant).into(),
        canary: canary(app.store(), &grant.skill_id, &grant.tenant_id)?,
        used: app.store().used(&grant.skill_id, &grant.tenant_id, window).await?,
        created_at: grant.created_at,
        policy: grant.terms.policy,
        id: grant.id,
        skill_id: grant.skill_id,
        tenant_id: grant.tenant_id,
    })
}

/// Make or replace a grant
///
/// It never ends a hold.
#[utoipa::path(
    put, path = "/v1/skills/{id}/grants/{tenant_id}",
    request_body = NewGrant,
    responses((status = 200, body = GrantView))
)]
pub(crate) async fn put(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, tenant_id)): GrantPath,
    JsonBody(new): JsonBody<NewGrant>,
) -> Reply<GrantView> {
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
    let price = new.price.as_ref().map(serde_json::to_string).transpose()?;
    let terms =
        GrantTerms { price, tier: new.tier, policy, limits, versions, what_if: new.what_if.unwrap_or(false).into() };
    let grant = app.store().put_grant(&skill, &tenant_id, &terms).await?;
    view(&app, &skill, Some(grant)).await.map(Json)
}

/// List a skill's grants
#[utoipa::path(
    get, path = "/v1/skills/{id}/grants",
    params(PageQuery),
    responses((status = 200, body = List<GrantView>))
)]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Reply<List<GrantView>> {
    let (skill, mut views) = (owned_skill(&app, &caller, &id).await?, Vec::new());
    for grant in app.store().grants(&skill.id, &paging.0).await? {
        views.push(view(&app, &skill, Some(grant)).await?);
    }
    Ok(paging.list(views, |it| &it.id))
}

/// Read a grant
#[utoipa::path(get, path = "/v1/skills/{id}/grants/{tenant_id}", responses((status = 200, body = GrantView)))]
pub(crate) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, tenant_id)): GrantPath,
) -> Reply<GrantView> {
    let skill = owned_skill(&app, &caller, &id).await?;
    view(&app, &skill, app.store().grant(&skill.id, &tenant_id).await?).await.map(Json)
}

/// End a hold
#[utoipa::path(post, path = "/v1/skills/{id}/grants/{tenant_id}/release", responses((status = 200, body = GrantView)))]
pub(crate) async fn release(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, tenant_id)): GrantPath,
) -> Reply<GrantView> {
    let skill = owned_skill(&app, &caller, &id).await?;
    view(&app, &skill, app.store().release_hold(&skill, &tenant_id).await?).await.map(Json)
}

/// Revoke a grant
///
/// Its ledger and any hold outlive it.
#[utoipa::path(delete, path = "/v1/skills/{id}/grants/{tenant_id}", responses((status = 200, body = Deleted)))]
pub(crate) async fn revoke(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, tenant_id)): GrantPath,
) -> Reply<Deleted> {
    let skill = owned_skill(&app, &caller, &id).await?;
    let grant = app.store().revoke_grant(&skill, &tenant_id).await?.ok_or_else(|| Problem::not_found("grant"))?;
    Ok(Json(deleted(grant.id, "grant.deleted")))
}
