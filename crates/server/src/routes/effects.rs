//! Irreversible calls: a skill's, for its vendor, and those that wait, for their approvers.

use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillkeep_store::{Effect, EffectStatus};
use skillkeep_tasks::{Code, Problem};
use skillkeep_trust::{Standing, StoredRules};
use utoipa::{IntoParams, ToSchema};

use super::skills::owned_skill;
use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{JsonBody, Path, Query};
use crate::error::{Reply, Result};
use crate::list::{List, PageQuery, Paging};

#[derive(Serialize, ToSchema)]
#[schema(as = Effect)]
pub(crate) struct EffectView {
    pub id: String,
    object: &'static str,
    task_id: String,
    pub skill_id: String,
    /// As `vendor/name`. Null once it is deleted.
    pub skill: Option<String>,
    pub version: String,
    /// The skill's level when it asked.
    pub verification: String,
    /// Whose task it is.
    pub tenant_id: String,
    /// An action's name, or `state`.
    pub action: String,
    pub capability: String,
    /// The action's host, or `state`.
    pub target: String,
    /// The method and address as the manifest has them; or `overwrite` or `delete`.
    pub call: String,
    pub arguments: Value,
    pub status: EffectStatus,
    /// `operator`, an approver's id, `level`, `policy`, `broker`, `webhook`, `filter`, `limit` or `timeout`.
    pub decided_by: Option<String>,
    /// What came of it, once it was tried.
    detail: Option<String>,
    pub created_at: i64,
    /// When it is denied, if it is still pending.
    pub expires_at: i64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct WhichApprovals {
    /// Such as `pending`. All, if left out.
    #[param(inline)]
    pub status: Option<EffectStatus>,
}

#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Ruling {
    Approve,
    /// For the operator: it also gives the action standing approval.
    Always,
    Deny,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApprovalDecision {
    #[schema(inline)]
    decision: Ruling,
}

async fn view(app: &App, effect: Effect) -> Result<EffectView> {
    let ((call, arguments), skill) = (effect.request(app.store())?, app.store().skill(&effect.skill_id).await?);
    Ok(EffectView {
        id: effect.id,
        object: "effect",
        task_id: effect.task_id,
        skill_id: effect.skill_id,
        skill: skill.map(|skill| format!("{}/{}", skill.vendor_name, skill.name)),
        version: effect.version.to_string(),
        verification: effect.level,
        tenant_id: effect.tenant_id,
        action: effect.action,
        capability: effect.capability,
        target: effect.target,
        call,
        arguments,
        status: effect.status,
        decided_by: effect.decided_by,
        detail: effect.detail,
        created_at: effect.created_at,
        expires_at: effect.deadline,
    })
}

async fn page(app: &App, effects: Vec<Effect>, paging: &Paging) -> Reply<List<EffectView>> {
    let mut views = Vec::new();
    for effect in effects {
        views.push(view(app, effect).await?);
    }
    Ok(paging.list(views, |it| &it.id))
}

async fn approval(app: &App, caller: &Caller, id: &str) -> Result<Effect> {
    let (StoredRules { rules, .. }, effect) = (StoredRules::read(app.store()).await?, app.store().effect(id).await?);
    let may_decide = |effect: &Effect| rules.scope_of(caller.tenant()).is_some_and(|scope| scope.covers(effect));
    Ok(effect.filter(|it| it.was_asked == 1 && may_decide(it)).ok_or_else(|| Problem::not_found("approval"))?)
}

/// List a skill's irreversible calls
#[utoipa::path(
    get, path = "/v1/skills/{id}/effects", params(PageQuery), responses((status = 200, body = List<EffectView>))
)]
pub(super) async fn of_skill(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Reply<List<EffectView>> {
    let skill = owned_skill(&app, &caller, &id).await?;
    page(&app, app.store().skill_effects(&skill.id, &paging.0).await?, &paging).await
}

/// List the calls that were put to an approver
///
/// For the operator, and for whom the operator names.
#[utoipa::path(
    get, path = "/v1/approvals", params(PageQuery, WhichApprovals), responses((status = 200, body = List<EffectView>))
)]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Query(WhichApprovals { status }): Query<WhichApprovals>,
    paging: Paging,
) -> Reply<List<EffectView>> {
    let StoredRules { rules, .. } = StoredRules::read(app.store()).await?;
    let scope = rules.scope_of(caller.tenant());
    let scope = scope.ok_or_else(|| Code::Forbidden.because("The operator has not named you as an approver."))?;
    page(&app, app.store().approvals(status, &scope.skill_ids, scope.all_but, &paging.0).await?, &paging).await
}

/// Read a call that was put to an approver
#[utoipa::path(get, path = "/v1/approvals/{id}", responses((status = 200, body = EffectView)))]
pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<EffectView> {
    view(&app, approval(&app, &caller, &id).await?).await.map(Json)
}

/// Approve or deny a call
#[utoipa::path(
    post, path = "/v1/approvals/{id}", request_body = ApprovalDecision, responses((status = 200, body = EffectView))
)]
pub(crate) async fn decide(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    JsonBody(ApprovalDecision { decision }): JsonBody<ApprovalDecision>,
) -> Reply<EffectView> {
    let effect = approval(&app, &caller, &id).await?;
    if decision == Ruling::Always {
        caller.require_operator()?;
        // First, or the task could ask again before the rule is there.
        let (mut stored, standing) = (StoredRules::read(app.store()).await?, Standing::of(&effect));
        if effect.status == EffectStatus::Pending && !stored.rules.standing.contains(&standing) {
            stored.rules.standing.push(standing);
            app.store().put_gate_rules(&stored).await?;
        }
    }
    view(&app, app.tasks.decide(&effect, decision != Ruling::Deny, caller.name()).await?).await.map(Json)
}
