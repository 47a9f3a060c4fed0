use axum::extract::State;
use axum::response::Response;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillkeep_assess::{Options, Order, Progress, Report};
use skillkeep_store::{Status, StoredAssessment};
use skillkeep_tasks::{ErrorView, Problem};
use utoipa::ToSchema;

use super::skills::owned_skill;
use super::versions::VersionNumber;
use crate::App;
use crate::app::AppState;
use crate::auth::{Authenticated, Caller};
use crate::body::{JsonBody, Path, download};
use crate::console::report_page;
use crate::error::{Reply, Result};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewAssessment {
    /// The default one, if left out.
    version: Option<VersionNumber>,
    /// The id of a file of yours: an archive of held-out tasks, or a lone tasks.toml.
    held_out: Option<String>,
    options: Option<Options>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Resumption {
    /// A new budget, which covers what was spent already.
    token_budget: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Assessment)]
pub(crate) struct AssessmentView {
    pub id: String,
    object: &'static str,
    pub skill_id: String,
    pub version: String,
    pub status: Status,
    pub options: Options,
    held_out: Option<String>,
    /// Null unless it is under way.
    pub progress: Option<Progress>,
    /// From 0 to 1. Null until there is a report, or if nothing could be measured.
    pub leakage: Option<f64>,
    /// As `report.json`. A list leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub report: Option<Report>,
    #[schema(value_type = Option<ErrorView>)]
    pub error: Option<Value>,
    pub created_at: i64,
    finished_at: Option<i64>,
}

fn view(app: &App, stored: StoredAssessment) -> Result<AssessmentView> {
    let Order { options, held_out, .. } = stored.request(app.store())?;
    let (progress, report) = (stored.progress(app.store())?, stored.report::<Report>(app.store())?);
    Ok(AssessmentView {
        object: "assessment",
        version: stored.version.to_string(),
        status: stored.status,
        options,
        held_out,
        progress,
        leakage: report.as_ref().and_then(|report| report.leakage),
        report,
        error: stored.error.as_deref().map(serde_json::from_str).transpose()?,
        created_at: stored.created_at,
        finished_at: stored.finished_at,
        id: stored.id,
        skill_id: stored.skill_id,
    })
}

async fn owned(app: &App, caller: &Caller, (skill, id): &(String, String)) -> Result<StoredAssessment> {
    let (skill, stored) = (owned_skill(app, caller, skill).await?, app.store().assessment(id).await?);
    Ok(stored.filter(|it| it.skill_id == skill.id).ok_or_else(|| Problem::not_found("assessment"))?)
}

/// Start an assessment
///
/// It measures how much of the skill a customer could rebuild, and runs in the background.
#[utoipa::path(post, path = "/v1/skills/{id}/assessments", request_body = NewAssessment, responses((status = 200, body = AssessmentView)))]
pub(crate) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    JsonBody(new): JsonBody<NewAssessment>,
) -> Reply<AssessmentView> {
    let skill = owned_skill(&app, &caller, &id).await?;
    let version = new.version.map_or(skill.default_version, |number| number.0);
    let placed = Order::place(&app.tasks, &skill, version, new.options.unwrap_or_default(), new.held_out).await?;
    Ok(Json(view(&app, placed)?))
}

/// List a skill's assessments
#[utoipa::path(get, path = "/v1/skills/{id}/assessments", params(PageQuery), responses((status = 200, body = List<AssessmentView>)))]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Reply<List<AssessmentView>> {
    let stored = app.store().assessments(&owned_skill(&app, &caller, &id).await?.id, &paging.0).await?;
    let brief = |stored| view(&app, stored).map(|view| AssessmentView { report: None, ..view });
    Ok(paging.list(stored.into_iter().map(brief).collect::<Result<Vec<_>>>()?, |it| &it.id))
}

/// Read an assessment
#[utoipa::path(get, path = "/v1/skills/{id}/assessments/{assessment_id}", responses((status = 200, body = AssessmentView)))]
pub(crate) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(ids): Path<(String, String)>,
) -> Reply<AssessmentView> {
    Ok(Json(view(&app, owned(&app, &caller, &ids).await?)?))
}

/// Download an assessment's report as a page
#[utoipa::path(
    get, path = "/v1/skills/{id}/assessments/{assessment_id}/report",
    responses((status = 200, body = String, content_type = "application/octet-stream"))
)]
pub(crate) async fn page(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(ids): Path<(String, String)>,
) -> Result<Response> {
    let report =
        owned(&app, &caller, &ids).await?.report(app.store())?.ok_or_else(|| Problem::not_found("report yet"))?;
    Ok(download("report.html", report_page(&report).into_bytes()))
}

/// Resume an assessment that failed or ran out of tokens
#[utoipa::path(
    post, path = "/v1/skills/{id}/assessments/{assessment_id}/resume",
    request_body = Resumption, responses((status = 200, body = AssessmentView))
)]
pub(crate) async fn resume(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(ids): Path<(String, String)>,
    JsonBody(resumption): JsonBody<Resumption>,
) -> Reply<AssessmentView> {
    Order::resume(app.store(), &owned(&app, &caller, &ids).await?, resumption.token_budget).await?;
    show(State(app), Extension(caller), Path(ids)).await
}

/// Delete an assessment
///
/// One that is running stops.
#[utoipa::path(delete, path = "/v1/skills/{id}/assessments/{assessment_id}", responses((status = 200, body = Deleted)))]
pub(crate) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(ids): Path<(String, String)>,
) -> Reply<Deleted> {
    let stored = owned(&app, &caller, &ids).await?;
    app.store().delete_assessment(&stored).await?;
    Ok(Json(deleted(stored.id, "assessment")))
}
