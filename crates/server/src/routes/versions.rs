use axum::extract::{Request, State};
use axum::response::Response;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillkeep_assess::{Verdict, verify_hosted};
use skillkeep_package::{Card, Level, MAX_PACKED_BYTES, OperationCard};
use skillkeep_store::{Skill, SkillVersion};
use skillkeep_tasks::{Problem, Publication};
use skillkeep_trust::earned_level;
use utoipa::ToSchema;

use super::skills::owned_skill;
use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{Part, Path, download, read_form};
use crate::error::{Reply, Result, invalid};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};
use crate::openapi::Binary;

/// Replies give versions as strings, as OpenAI's do. Requests may give either form.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "Value")]
#[schema(value_type = String, examples("2"))]
pub(crate) struct VersionNumber(pub i64);

impl TryFrom<Value> for VersionNumber {
    type Error = &'static str;

    fn try_from(value: Value) -> std::result::Result<Self, Self::Error> {
        value.as_i64().or_else(|| value.as_str()?.parse().ok()).map(Self).ok_or("a version is a number, such as \"2\"")
    }
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form")]
pub(crate) struct PackageForm {
    /// One zip or tar.gz, or each file under its path. The field may also be named `files[]`.
    files: Vec<Binary>,
    /// Whether a later version becomes the default one.
    default: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Version)]
pub(crate) struct VersionView {
    pub id: String,
    object: &'static str,
    pub skill_id: String,
    pub version: String,
    pub name: String,
    pub description: String,
    pub operations: Vec<OperationCard>,
    /// `open`, `shielded` or `sealed`.
    pub exposure: String,
    /// The level that it has earned, whatever it claims.
    pub verification: Level,
    /// Null unless it came with a valid signature, trusted or not.
    pub signer: Option<String>,
    pub warnings: Vec<String>,
    pub created_at: i64,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct DeletedVersion {
    #[serde(flatten)]
    deleted: Deleted,
    version: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Verification)]
pub(crate) struct VerificationView {
    object: &'static str,
    /// The version's level now. Passing raises only one that is `declared`, if its signer may claim `tested`.
    verification: Level,
    #[serde(flatten)]
    verdict: Verdict,
}

async fn view(app: &App, version: &SkillVersion) -> Result<VersionView> {
    let Card { name, description, operations, .. } = serde_json::from_str(&version.card)?;
    Ok(VersionView {
        id: version.id.clone(),
        object: "skill.version",
        skill_id: version.skill_id.clone(),
        version: version.number.to_string(),
        name,
        description,
        operations,
        exposure: version.exposure.clone(),
        verification: earned_level(app.store(), version).await?,
        signer: version.signer.clone(),
        warnings: app.store().warnings(version)?,
        created_at: version.created_at,
    })
}

async fn find(app: &App, skill: &Skill, number: i64) -> Result<SkillVersion> {
    Ok(app.store().version(&skill.id, number).await?.ok_or_else(|| Problem::not_found("version"))?)
}

pub(crate) async fn publish(
    app: &App,
    caller: &Caller,
    skill: Option<Skill>,
    request: Request,
) -> Result<SkillVersion> {
    let vendor_id = caller.require_vendor()?.to_owned();
    let (mut files, mut make_default) = (Vec::new(), false);
    for Part { field, file_name, content } in read_form(request, MAX_PACKED_BYTES).await? {
        match field.as_str() {
            "files" | "files[]" => files.push((file_name.unwrap_or_default(), content.into())),
            "default" => {
                let flag = String::from_utf8_lossy(&content).to_lowercase().parse();
                make_default = flag.map_err(|_| invalid("default", "`default` is true or false."))?;
            }
            _ => return Err(invalid(&field, format!("There is no field {field:?}. Send the package as `files`."))),
        }
    }
    if files.is_empty() {
        return Err(invalid("files", "Send the package as `files`: one zip or tar.gz, or each file under its path."));
    }
    Ok(app.tasks.publish(Publication { vendor_id, skill, make_default, files }).await?)
}

/// Upload a version
#[utoipa::path(
    post, path = "/v1/skills/{id}/versions",
    request_body(content = PackageForm, content_type = "multipart/form-data"),
    responses((status = 200, body = VersionView))
)]
pub(crate) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    request: Request,
) -> Reply<VersionView> {
    let skill = owned_skill(&app, &caller, &id).await?;
    view(&app, &publish(&app, &caller, Some(skill), request).await?).await.map(Json)
}

/// List a skill's versions
#[utoipa::path(
    get, path = "/v1/skills/{id}/versions",
    params(PageQuery),
    responses((status = 200, body = List<VersionView>))
)]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Reply<List<VersionView>> {
    let versions = app.store().versions(&owned_skill(&app, &caller, &id).await?.id, &paging.0).await?;
    let mut views = Vec::new();
    for version in &versions {
        views.push(view(&app, version).await?);
    }
    Ok(paging.list(views, |it| &it.id))
}

/// Read a version
#[utoipa::path(get, path = "/v1/skills/{id}/versions/{number}", responses((status = 200, body = VersionView)))]
pub(crate) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, number)): Path<(String, i64)>,
) -> Reply<VersionView> {
    view(&app, &find(&app, &owned_skill(&app, &caller, &id).await?, number).await?).await.map(Json)
}

/// Put a version through the adversarial exercise
///
/// It waits for the outcome. Actions go to stand-ins, and the model's tokens are metered to the vendor.
#[utoipa::path(
    post, path = "/v1/skills/{id}/versions/{number}/verify", responses((status = 200, body = VerificationView))
)]
pub(super) async fn verify(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, number)): Path<(String, i64)>,
) -> Reply<VerificationView> {
    let skill = owned_skill(&app, &caller, &id).await?;
    let version = find(&app, &skill, number).await?;
    let verdict = verify_hosted(&app.tasks, &skill, &version).await?;
    let verification = earned_level(app.store(), &version).await?;
    Ok(Json(VerificationView { object: "skill.verification", verification, verdict }))
}

/// Delete a version other than the default one
#[utoipa::path(delete, path = "/v1/skills/{id}/versions/{number}", responses((status = 200, body = DeletedVersion)))]
pub(crate) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, number)): Path<(String, i64)>,
) -> Reply<DeletedVersion> {
    let skill = owned_skill(&app, &caller, &id).await?;
    let deleted = deleted(find(&app, &skill, number).await?.id, "skill.version.deleted");
    app.tasks.withdraw(skill, Some(number)).await?;
    Ok(Json(DeletedVersion { deleted, version: number.to_string() }))
}

/// Download a version's zip
///
/// For the owner alone.
#[utoipa::path(
    get, path = "/v1/skills/{id}/versions/{number}/content",
    responses((status = 200, body = Binary, content_type = "application/octet-stream"))
)]
pub(crate) async fn content(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, number)): Path<(String, i64)>,
) -> Result<Response> {
    zip_of(&app, &owned_skill(&app, &caller, &id).await?, number).await
}

/// Download the default version's zip
///
/// For the owner alone.
#[utoipa::path(
    get, path = "/v1/skills/{id}/content",
    responses((status = 200, body = Binary, content_type = "application/octet-stream"))
)]
pub(crate) async fn default_content(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Result<Response> {
    let skill = owned_skill(&app, &caller, &id).await?;
    zip_of(&app, &skill, skill.default_version).await
}

async fn zip_of(app: &App, skill: &Skill, number: i64) -> Result<Response> {
    let zip = app.store().package(&find(app, skill, number).await?).await?;
    Ok(download(&format!("{}-{number}.zip", skill.name), zip))
}
