use axum::extract::{Request, State};
use axum::response::Response;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use skillkeep_package::{Card, MAX_PACKED_BYTES};
use skillkeep_store::{Skill, SkillVersion};
use skillkeep_tasks::{Problem, Publication};

use super::skills::owned_skill;
use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{Part, Path, download, read_form};
use crate::error::{Result, invalid};
use crate::list::Paging;

/// Replies give versions as strings, as OpenAI's do. Requests may give either form.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct VersionNumber(pub i64);

impl TryFrom<Value> for VersionNumber {
    type Error = &'static str;

    fn try_from(value: Value) -> std::result::Result<Self, Self::Error> {
        value.as_i64().or_else(|| value.as_str()?.parse().ok()).map(Self).ok_or("a version is a number, such as \"2\"")
    }
}

fn view(app: &App, version: &SkillVersion) -> Result<Value> {
    let card: Card = serde_json::from_str(&version.card)?;
    Ok(json!({
        "id": version.id,
        "object": "skill.version",
        "skill_id": version.skill_id,
        "version": version.number.to_string(),
        "name": card.name,
        "description": card.description,
        "operations": card.operations,
        "exposure": version.exposure,
        // The level of every unsigned package, and the manifest has no signature.
        "verification": "unverified",
        "warnings": app.store().warnings(version)?,
        "created_at": version.created_at,
    }))
}

pub(super) async fn find(app: &App, skill: &Skill, number: i64) -> Result<SkillVersion> {
    Ok(app.store().version(&skill.id, number).await?.ok_or_else(|| Problem::not_found("version"))?)
}

pub(super) async fn publish(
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

pub(super) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    request: Request,
) -> Result {
    let skill = owned_skill(&app, &caller, &id).await?;
    view(&app, &publish(&app, &caller, Some(skill), request).await?).map(Json)
}

pub(super) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
    paging: Paging,
) -> Result {
    let versions = app.store().versions(&owned_skill(&app, &caller, &id).await?.id, &paging.0).await?;
    Ok(paging.list(versions.iter().map(|version| view(&app, version)).collect::<Result<Vec<_>>>()?))
}

pub(super) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, number)): Path<(String, i64)>,
) -> Result {
    view(&app, &find(&app, &owned_skill(&app, &caller, &id).await?, number).await?).map(Json)
}

pub(super) async fn content(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path((id, number)): Path<(String, i64)>,
) -> Result<Response> {
    zip_of(&app, &owned_skill(&app, &caller, &id).await?, number).await
}

pub(super) async fn default_content(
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
