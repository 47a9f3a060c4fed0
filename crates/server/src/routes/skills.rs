use axum::extract::{Request, State};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_package::Card;
use skillkeep_store::{Skill, Tenant};
use skillkeep_tasks::{Problem, Terms, find_skill};

use super::versions::{self, VersionNumber};
use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{JsonBody, Path};
use crate::error::Result;
use crate::list::Paging;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SkillUpdate {
    default_version: VersionNumber,
}

async fn visible_skill(app: &App, caller: &Caller, reference: &str) -> Result<Skill> {
    Ok(match caller.tenant_id() {
        Some(tenant_id) => find_skill(app.store(), tenant_id, reference).await?,
        None => app.store().skill(reference).await?.ok_or_else(|| Problem::not_found("skill"))?,
    })
}

/// To anyone but its owner, a skill's inner routes do not exist.
pub(super) async fn owned_skill(app: &App, caller: &Caller, reference: &str) -> Result<Skill> {
    let skill = visible_skill(app, caller, reference).await?;
    if caller.tenant_id() != Some(&skill.vendor_id) {
        return Err(Problem::not_found("skill").into());
    }
    Ok(skill)
}

/// The card, in the shape of OpenAI's skill object. Only the owner learns of versions past the default one.
async fn view(app: &App, caller: &Caller, skill: &Skill) -> Result<Value> {
    let policy = match app.store().grant(&skill.id, caller.name()).await? {
        Some(grant) => Terms::of_grant(app.store(), skill, &grant).await?.policy,
        None => Default::default(),
    };
    let card = policy.card(&serde_json::from_str::<Card>(&skill.card)?);
    let latest =
        if caller.tenant_id() == Some(&skill.vendor_id) { skill.latest_version } else { skill.default_version };
    let mut vendor_can_see = vec!["usage", "findings", "probe_evidence", "action_arguments"];
    // A vendor that can issue this customer's keys could read its tasks with one.
    if policy.vendor_reads_tasks || matches!(caller, Caller::Tenant(Tenant { maker_id: Some(_), .. }, _)) {
        vendor_can_see.push("raw_tasks");
    }
    Ok(json!({
        "id": skill.id,
        "object": "skill",
        "name": skill.name,
        "vendor": skill.vendor_name,
        "description": card.description,
        "operations": card.operations,
        "default_version": skill.default_version.to_string(),
        "latest_version": latest.to_string(),
        "created_at": skill.created_at,
        "data_handling": {
            "model_provider": app.tasks.gateway.model.as_ref().map(|model| model.provider()),
            "vendor_can_see": vendor_can_see,
            "retention": null,
            "action_hosts": [],
        },
    }))
}

pub(super) async fn create(State(app): AppState, Extension(caller): Authenticated, request: Request) -> Result {
    let version = versions::publish(&app, &caller, None, request).await?;
    let mut created = view(&app, &caller, &owned_skill(&app, &caller, &version.skill_id).await?).await?;
    created["warnings"] = app.store().warnings(&version)?.into();
    Ok(Json(created))
}

pub(super) async fn list(State(app): AppState, Extension(caller): Authenticated, paging: Paging) -> Result {
    let mut views = Vec::new();
    for skill in app.store().skills(caller.tenant_id(), &paging.0).await? {
        views.push(view(&app, &caller, &skill).await?);
    }
    Ok(paging.list(views))
}

pub(super) async fn show(State(app): AppState, Extension(caller): Authenticated, Path(id): Path<String>) -> Result {
    view(&app, &caller, &visible_skill(&app, &caller, &id).await?).await.map(Json)
}

/// Promotes a version, or rolls back to one.
pub(super) async fn update(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    JsonBody(update): JsonBody<SkillUpdate>,
) -> Result {
    let skill = owned_skill(&app, &caller, &id).await?;
    app.store().set_default_version(&skill, &versions::find(&app, &skill, update.default_version.0).await?).await?;
    view(&app, &caller, &owned_skill(&app, &caller, &skill.id).await?).await.map(Json)
}
