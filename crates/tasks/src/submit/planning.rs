//! Checks a request's fields, and gives each of its files a place.

use skillkeep_agent::{MAX_INPUT_BYTES, input_path};
use skillkeep_sandbox::paths::{INPUTS, OUTPUTS, check_customer_path, is_within};
use skillkeep_store::{Store, StoredFile};

use crate::conversation::Speaker;
use crate::plan::{PlacedFile, Plan, Work};
use crate::request::{Asked, Attachment, Labels};
use crate::{Code, Problem, Result, TaskRequest};

pub(super) const MAX_INPUT_TEXT_BYTES: usize = 1 << 20;
pub(super) const MAX_FILES: usize = 200;
const MAX_METADATA_BYTES: usize = 16 << 10;

pub(super) fn invalid(param: &str, message: &str) -> Problem {
    Code::InvalidRequest.because(message).at(param)
}

pub(super) fn within_limit(param: &str, size: usize, limit: usize, unit: &str) -> Result<()> {
    if size > limit {
        return Err(Code::TooLarge.because(format!("`{param}` is past the limit of {limit} {unit}.")).at(param));
    }
    Ok(())
}

/// `inline` is the files that came within the request.
pub(super) async fn plan(
    store: &Store,
    tenant_id: &str,
    request: TaskRequest,
    inline: &[StoredFile],
) -> Result<(Plan, Labels)> {
    let TaskRequest {
        skill,
        input,
        operation,
        cases,
        cases_file,
        files,
        collect,
        previous_task,
        background,
        stream_text,
        metadata,
        case_ids,
        translated,
    } = request;
    let (mut files, collect, turns) = (files.unwrap_or_default(), collect.unwrap_or_default(), translated.turns);
    let mut asked = None;
    if operation.is_none() {
        files.extend(inline.iter().map(|file| Attachment { id: file.id.clone(), path: None }));
        let instructions = turns.iter().find(|turn| turn.role == Speaker::Instructions).map(|turn| turn.text.clone());
        asked = Some(Asked { skill, instructions, is_background: background == Some(true), text_bytes: 0 });
    }
    within_limit("files", files.len(), MAX_FILES, "files")?;
    within_limit("collect", collect.len(), MAX_FILES, "paths")?;
    within_limit("metadata", serde_json::to_vec(&metadata)?.len(), MAX_METADATA_BYTES, "bytes")?;
    let collect: Vec<String> =
        (0..).zip(&collect).map(|(index, path)| allowed(path, &format!("collect[{index}]"))).collect::<Result<_>>()?;
    let files = place(store, tenant_id, files).await?;
    let work = match (input, operation, cases) {
        (_, None, _) | (.., Some(_)) if cases_file.is_some() => {
            return Err(invalid("cases_file", "`cases_file` goes with `operation`, in place of `cases`."));
        }
        (Some(input), None, None) if input.trim().is_empty() => return Err(invalid("input", "`input` is empty.")),
        (Some(input), None, None) => Work::FreeText { input, collect, turns },
        (None, Some(_), _) if !files.is_empty() || !collect.is_empty() => {
            return Err(invalid(
                "files",
                "An operation takes no `files` or `collect`. Put file ids in its cases' file fields.",
            ));
        }
        (None, Some(name), cases) if cases_file.is_some() || cases.as_ref().is_some_and(|it| !it.is_empty()) => {
            Work::Operation { name, cases: cases.unwrap_or_default(), cases_file }
        }
        (None, Some(_), _) => {
            return Err(invalid("cases", "Give `cases`: a list of at least one case. Or give `cases_file`."));
        }
        _ => return Err(invalid("input", "Give either `input`, or `operation` with `cases`.")),
    };
    let plan = Plan { work, files, grant_id: None, streams_text: stream_text == Some(true) };
    Ok((plan, Labels { metadata, case_ids, previous_task, asked }))
}

pub(super) fn clashes(placed: &[PlacedFile], path: &str) -> bool {
    placed.iter().any(|other| is_within(path, &other.path) || is_within(&other.path, path))
}

fn allowed(path: &str, param: &str) -> Result<String> {
    check_customer_path(path)
        .map_err(|reason| Code::InvalidPath.because(format!("The path {path:?} is not allowed: {reason}.")).at(param))
}

async fn place(store: &Store, tenant_id: &str, attachments: Vec<Attachment>) -> Result<Vec<PlacedFile>> {
    let (mut placed, mut total_bytes) = (Vec::<PlacedFile>::new(), 0);
    for (index, Attachment { id, path: given }) in attachments.into_iter().enumerate() {
        let param = format!("files[{index}].path");
        let chosen = given.as_deref().map(|path| allowed(path, &param)).transpose()?;
        let file = store
            .file(tenant_id, &id)
            .await?
            .ok_or_else(|| Problem::not_found("file").at(format!("files[{index}].id")))?;
        add_size(&mut total_bytes, file.bytes)?;
        let is_folder = |path: &str| {
            given.as_deref().is_some_and(|it| it.ends_with('/')) || [INPUTS, OUTPUTS, "/tmp"].contains(&path)
        };
        let path = match chosen {
            Some(folder) if is_folder(&folder) => allowed(&format!("{folder}/{}", file.name), &param)?,
            Some(path) => path,
            None => Some(format!("{INPUTS}/{}", file.name))
                .filter(|path| !clashes(&placed, path))
                .unwrap_or(input_path(index, &file.name)),
        };
        if clashes(&placed, &path) {
            return Err(Code::InvalidPath.because(format!("The path {path:?} clashes with another file's.")).at(param));
        }
        placed.push(PlacedFile { id, path, is_answer: false });
    }
    Ok(placed)
}

pub(super) fn add_size(total: &mut u64, bytes: i64) -> Result<()> {
    *total += bytes.unsigned_abs();
    within_limit("files", total.div_ceil(1 << 20) as usize, (MAX_INPUT_BYTES >> 20) as usize, "MiB together")
}
