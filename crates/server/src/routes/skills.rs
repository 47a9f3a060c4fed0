use axum::extract::{Request, State};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_guard::{Limits, Remaining};
use skillkeep_package::{Card, OperationCard};
use skillkeep_store::{Grant, Price, Skill, Tenant, Tier};
use skillkeep_tasks::{Problem, Terms, find_skill};
use utoipa::ToSchema;

use super::grants::GrantState;
use super::versions::{self, PackageForm, VersionNumber};
use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{JsonBody, Path};
use crate::error::{Reply, Result};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SkillUpdate {
    /// Promotes a version, or rolls back to one.
    default_version: Option<VersionNumber>,
    /// For grants that set none, from the next task on.
    price: Option<Price>,
}

/// A skill's card, in the shape of OpenAI's skill object.
#[derive(Serialize, ToSchema)]
#[schema(as = Skill)]
pub(crate) struct SkillView {
    pub id: String,
    object: &'static str,
    pub name: String,
    pub vendor: String,
    pub description: String,
    pub operations: Vec<OperationCard>,
    pub default_version: String,
    /// Only the owner learns of versions past the default one.
    pub latest_version: String,
    pub created_at: i64,
    /// A customer sees the one that they pay.
    pub price: Option<Price>,
    /// For a customer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<OwnGrant>,
    pub data_handling: DataHandling,
    /// In the reply to an upload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<Vec<String>>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct OwnGrant {
    pub tier: Tier,
    pub state: GrantState,
    pub limits: Limits,
    pub remaining: Remaining,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct DataHandling {
    /// Its host.
    pub model_provider: Option<String>,
    pub vendor_can_see: Vec<&'static str>,
    pub retention: Retention,
    pub action_hosts: Vec<String>,
}

/// In seconds. Null is for ever.
#[derive(Serialize, ToSchema)]
pub(crate) struct Retention {
    pub tasks: Option<i64>,
    pub files: Option<i64>,
    /// What the probe auditor, the exposure meter and findings keep of cases, even if their task is deleted.
    pub audited_cases: Option<i64>,
}

async fn visible_skill(app: &App, caller: &Caller, reference: &str) -> Result<Skill> {
    Ok(match caller.tenant_id() {
        Some(tenant_id) => find_skill(app.store(), tenant_id, reference).await?,
        None => app.store().skill(reference).await?.ok_or_else(|| Problem::not_found("skill"))?,
    })
}

/// To anyone but its owner, a skill's inner routes do not exist.
pub(crate) async fn owned_skill(app: &App, caller: &Caller, reference: &str) -> Result<Skill> {
    let skill = visible_skill(app, caller, reference).await?;
    if caller.tenant_id() != Some(&skill.vendor_id) {
        return Err(Problem::not_found("skill").into());
    }
    Ok(skill)
}

/// The card as this tenant's policy shows it, with their grant and its terms if they have one.
pub(crate) async fn card_for(app: &App, caller: &Caller, skill: &Skill) -> Result<(Card, Option<(Grant, Terms)>)> {
    let card = serde_json::from_str(&skill.card)?;
    let Some(grant) = app.store().grant(&skill.id, caller.name()).await? else { return Ok((card, None)) };
    let terms = Terms::of_grant(app.store(), skill, &grant).await?;
    Ok((terms.policy.card(&card), Some((grant, terms))))
}

pub(crate) async fn view(app: &App, caller: &Caller, skill: &Skill) -> Result<SkillView> {
    let ((card, granted), is_owner) =
        (card_for(app, caller, skill).await?, caller.tenant_id() == Some(&skill.vendor_id));
    let mut vendor_can_see = vec!["usage", "findings", "probe_evidence", "action_arguments"];
    // A vendor that can issue this customer's keys could read its tasks with one.
    if granted.as_ref().is_some_and(|(_, terms)| terms.policy.vendor_reads_tasks)
        || matches!(caller, Caller::Tenant(Tenant { maker_id: Some(_), .. }, _))
    {
        vendor_can_see.push("raw_tasks");
    }
    let (price, grant) = match granted {
        Some((grant, Terms { price, limits: Some(limits), .. })) => {
            let used = app.store().used(&skill.id, &grant.tenant_id, limits.budget().window_seconds).await?;
            let (tier, state, remaining) = (grant.terms.tier, (&grant).into(), limits.remaining(&used));
            (price, Some(OwnGrant { tier, state, limits, remaining }))
        }
        _ => (skill.price.clone().filter(|_| is_owner), None),
    };
    let kept = app.store().retention;
    Ok(SkillView {
        id: skill.id.clone(),
        object: "skill",
        name: skill.name.clone(),
        vendor: skill.vendor_name.clone(),
        description: card.description,
        operations: card.operations,
        default_version: skill.default_version.to_string(),
        latest_version: if is_owner { skill.latest_version } else { skill.default_version }.to_string(),
        created_at: skill.created_at,
        price: price.as_deref().map(serde_json::from_str).transpose()?,
        grant,
        data_handling: DataHandling {
            model_provider: app.tasks.gateway.model.as_ref().map(|model| model.provider().to_owned()),
            vendor_can_see,
            retention: Retention { tasks: kept.content, files: kept.content, audited_cases: kept.cases },
            action_hosts: card.action_hosts,
        },
        warnings: None,
    })
}

/// Upload a skill
#[utoipa::path(
    post, path = "/v1/skills",
    request_body(content = PackageForm, content_type = "multipart/form-data"),
    responses((status = 200, body = SkillView))
)]
pub(crate) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    request: Request,
) -> Reply<SkillView> {
    let version = versions::publish(&app, &caller, None, request).await?;
    let created = view(&app, &caller, &owned_skill(&app, &caller, &version.skill_id).await?).await?;
    Ok(Json(SkillView { warnings: Some(app.store().warnings(&version)?), ..created }))
}

/// List cards
///
/// A customer sees granted skills only.
#[utoipa::path(get, path = "/v1/skills", params(PageQuery), responses((status = 200, body = List<SkillView>)))]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    paging: Paging,
) -> Reply<List<SkillView>> {
    let mut views = Vec::new();
    for skill in app.store().skills(caller.tenant_id(), &paging.0).await? {
        views.push(view(&app, &caller, &skill).await?);
    }
    Ok(paging.list(views, |it| &it.id))
}

/// Read a card
///
/// On every route, a name will do for the id of a skill.
#[utoipa::path(get, path = "/v1/skills/{id}", responses((status = 200, body = SkillView)))]
pub(crate) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<SkillView> {
    view(&app, &caller, &visible_skill(&app, &caller, &id).await?).await.map(Json)
}

/// Set a skill's default version or price
#[utoipa::path(post, path = "/v1/skills/{id}", request_body = SkillUpdate, responses((status = 200, body = SkillView)))]
pub(crate) async fn update(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    JsonBody(update): JsonBody<SkillUpdate>,
) -> Reply<SkillView> {
    let skill = owned_skill(&app, &caller, &id).await?;
    if let Some(VersionNumber(number)) = update.default_version
        && !app.store().set_default_version(&skill, number).await?
    {
        return Err(Problem::not_found("version").into());
    }
    if let Some(price) = &update.price {
        app.store().set_price(&skill, &serde_json::to_string(price)?).await?;
    }
    view(&app, &caller, &owned_skill(&app, &caller, &skill.id).await?).await.map(Json)
}

/// Delete a skill
///
/// Its versions, grants, findings and raw runs go with it. Usage stays, and customers keep their tasks.
#[utoipa::path(delete, path = "/v1/skills/{id}", responses((status = 200, body = Deleted)))]
pub(crate) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<Deleted> {
    let skill = owned_skill(&app, &caller, &id).await?;
    let reply = deleted(skill.id.clone(), "skill.deleted");
    app.tasks.withdraw(skill, None).await?;
    Ok(Json(reply))
}
