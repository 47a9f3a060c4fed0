use std::num::NonZeroU32;

use axum::extract::{Request, State};
use axum::response::Response;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use skillkeep_store::{NewFile, StoredFile};
use skillkeep_tasks::{Problem, file_name};
use utoipa::{IntoParams, ToSchema};

use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{Path, Query, download, read_form, too_large};
use crate::error::{Reply, Result, invalid};
use crate::list::{Deleted, List, PageQuery, Paging, deleted};
use crate::openapi::Binary;

const MAX_FILE_BYTES: u64 = 100 << 20;
/// OpenAI's. The purpose is stored in the clear, so it cannot be free text.
const PURPOSES: [&str; 6] = ["user_data", "assistants", "batch", "evals", "fine-tune", "vision"];

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the form")]
struct FileForm {
    file: Binary,
    #[schema(default = "user_data")]
    purpose: Option<String>,
    /// It can only shorten the gateway's retention.
    #[schema(rename = "expires_after[seconds]", minimum = 1)]
    expires_after: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct WhichFiles {
    /// `assistants_output` for those that tasks returned.
    purpose: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = File)]
pub(crate) struct FileView {
    id: String,
    object: &'static str,
    filename: String,
    bytes: i64,
    purpose: String,
    status: &'static str,
    created_at: i64,
    expires_at: Option<i64>,
}

fn view(StoredFile { id, name, bytes, purpose, created_at, expires_at }: StoredFile) -> FileView {
    FileView { id, object: "file", filename: name, bytes, purpose, status: "processed", created_at, expires_at }
}

pub(crate) async fn own_file(app: &App, caller: &Caller, id: &str) -> Result<StoredFile> {
    Ok(app.store().file(caller.require_tenant()?, id).await?.ok_or_else(|| Problem::not_found("file"))?)
}

/// Upload a file
#[utoipa::path(
    post, path = "/v1/files",
    request_body(content = FileForm, content_type = "multipart/form-data"),
    responses((status = 200, body = FileView))
)]
pub(crate) async fn create(
    State(app): AppState,
    Extension(caller): Authenticated,
    request: Request,
) -> Reply<FileView> {
    let tenant_id = caller.require_tenant()?;
    let (files, fields): (Vec<_>, Vec<_>) =
        read_form(request, MAX_FILE_BYTES).await?.into_iter().partition(|it| it.field == "file");
    let Ok([file]) = <[_; 1]>::try_from(files) else {
        return Err(invalid("file", "Send one file, in the field `file`."));
    };
    if file.content.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large(MAX_FILE_BYTES));
    }
    let field =
        |name: &str| fields.iter().find(|part| part.field == name).map(|part| String::from_utf8_lossy(&part.content));
    let given = field("purpose");
    let purpose = PURPOSES.into_iter().find(|purpose| given.as_ref().is_none_or(|given| given == purpose));
    let purpose = purpose.ok_or_else(|| invalid("purpose", "Give \"user_data\" as the `purpose`, or leave it out."))?;
    let expires_in = field("expires_after[seconds]").map(|seconds| seconds.parse::<NonZeroU32>()).transpose();
    let expires_in = expires_in.map_err(|_| invalid("expires_after", "Give a whole number of seconds, above 0."))?;
    let name = file_name(file.file_name.as_deref().unwrap_or("upload")).map_err(|problem| problem.at("file"))?;
    let new = NewFile { name, purpose, content: file.content.into(), expires_in: expires_in.map(|it| it.get().into()) };
    Ok(Json(view(app.store().upload_file(tenant_id, None, new).await?)))
}

/// Describe a file
#[utoipa::path(get, path = "/v1/files/{id}", responses((status = 200, body = FileView)))]
pub(crate) async fn show(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<FileView> {
    Ok(Json(view(own_file(&app, &caller, &id).await?)))
}

/// List your files
#[utoipa::path(
    get, path = "/v1/files",
    params(PageQuery, WhichFiles),
    responses((status = 200, body = List<FileView>))
)]
pub(crate) async fn list(
    State(app): AppState,
    Extension(caller): Authenticated,
    Query(which): Query<WhichFiles>,
    paging: Paging,
) -> Reply<List<FileView>> {
    let files = app.store().files(caller.require_tenant()?, which.purpose.as_deref(), &paging.0).await?;
    Ok(paging.list(files.into_iter().map(view), |it| &it.id))
}

/// Delete a file
#[utoipa::path(delete, path = "/v1/files/{id}", responses((status = 200, body = Deleted)))]
pub(crate) async fn delete(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Reply<Deleted> {
    if !app.store().delete_file(caller.require_tenant()?, &id).await? {
        return Err(Problem::not_found("file").into());
    }
    Ok(Json(deleted(id, "file")))
}

/// Download a file
#[utoipa::path(
    get, path = "/v1/files/{id}/content",
    responses((status = 200, body = Binary, content_type = "application/octet-stream"))
)]
pub(crate) async fn content(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Result<Response> {
    let file = own_file(&app, &caller, &id).await?;
    Ok(download(&file.name, app.store().file_content(&file).await?))
}
