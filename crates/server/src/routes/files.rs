use axum::extract::{Request, State};
use axum::response::Response;
use axum::{Extension, Json};
use serde_json::{Value, json};
use skillkeep_store::StoredFile;
use skillkeep_tasks::Problem;

use crate::app::{App, AppState};
use crate::auth::{Authenticated, Caller};
use crate::body::{Path, download, read_form, too_large};
use crate::error::{Result, invalid};

const MAX_FILE_BYTES: u64 = 100 << 20;
const MAX_NAME_BYTES: usize = 255;
/// OpenAI's. The purpose is stored in the clear, so it cannot be free text.
const PURPOSES: [&str; 6] = ["user_data", "assistants", "batch", "evals", "fine-tune", "vision"];

fn view(file: &StoredFile) -> Json<Value> {
    let StoredFile { id, name, bytes, purpose, created_at } = file;
    Json(json!({
        "id": id, "object": "file", "filename": name, "bytes": bytes, "purpose": purpose, "status": "processed",
        "created_at": created_at,
    }))
}

async fn own_file(app: &App, caller: &Caller, id: &str) -> Result<StoredFile> {
    Ok(app.store().file(caller.require_tenant()?, id).await?.ok_or_else(|| Problem::not_found("file"))?)
}

pub(super) async fn create(State(app): AppState, Extension(caller): Authenticated, request: Request) -> Result {
    let tenant_id = caller.require_tenant()?;
    let (files, fields): (Vec<_>, Vec<_>) =
        read_form(request, MAX_FILE_BYTES).await?.into_iter().partition(|it| it.field == "file");
    let Ok([file]) = <[_; 1]>::try_from(files) else {
        return Err(invalid("file", "Send one file, in the field `file`."));
    };
    if file.content.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large(MAX_FILE_BYTES));
    }
    let given = fields.iter().find(|part| part.field == "purpose");
    let purpose = PURPOSES.into_iter().find(|purpose| given.is_none_or(|given| given.content == purpose.as_bytes()));
    let purpose = purpose.ok_or_else(|| invalid("purpose", "Give \"user_data\" as the `purpose`, or leave it out."))?;
    // The name becomes the last part of a path in the sandbox.
    let name = file.file_name.as_deref().and_then(|name| name.rsplit(['/', '\\']).next()).unwrap_or("upload");
    if name.trim_matches('.').is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(invalid("file", format!("A file's name has 1 to {MAX_NAME_BYTES} bytes, on one line.")));
    }
    Ok(view(&app.store().upload_file(tenant_id, name, purpose, file.content.into()).await?))
}

pub(super) async fn show(State(app): AppState, Extension(caller): Authenticated, Path(id): Path<String>) -> Result {
    Ok(view(&own_file(&app, &caller, &id).await?))
}

pub(super) async fn content(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(id): Path<String>,
) -> Result<Response> {
    let file = own_file(&app, &caller, &id).await?;
    Ok(download(&file.name, app.store().file_content(&file).await?))
}
