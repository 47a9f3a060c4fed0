//! Messages, in the forms of both APIs, as a task's input, earlier turns and files.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Deserialize;
use serde_json::Value;
use skillkeep_tasks::{Attachment, Code, InlineContent, InlineFile, MAX_TURNS, Problem, Speaker, TaskRequest, Turn};
use utoipa::ToSchema;

use super::options::{NO_TOOLS, unsupported};

const FILES_ALONE: &str = "Work on the attached files.";

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected text, or a list of messages that each have a role and content")]
pub(super) enum Input {
    Text(String),
    Messages(Vec<Message>),
}

/// Whatever its role, it is the customer's own text: it is screened, and it never reaches the model in that role.
#[derive(Deserialize, ToSchema)]
pub(super) struct Message {
    #[serde(rename = "type")]
    #[schema(examples("message"))]
    kind: Option<String>,
    #[schema(examples("user"))]
    role: Option<String>,
    content: Option<Content>,
    #[schema(ignore)]
    phase: Option<String>,
    #[schema(ignore)]
    tool_calls: Option<Vec<Value>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected text, or a list of parts that each have a type")]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

/// Text, a file or an image. A file is an id or base64: no URL is fetched.
#[derive(Deserialize, ToSchema)]
struct Part {
    #[serde(rename = "type")]
    #[schema(examples("input_text"))]
    kind: String,
    #[serde(alias = "refusal")]
    text: Option<String>,
    #[serde(flatten)]
    own_file: FilePart,
    file: Option<FilePart>,
    /// A `data:` URL, or an object with one as its `url`.
    image_url: Option<Value>,
}

#[derive(Deserialize, ToSchema)]
struct FilePart {
    file_id: Option<String>,
    file_data: Option<String>,
    filename: Option<String>,
}

/// `param` names the list in the request.
pub(super) fn add_to(request: &mut TaskRequest, param: &str, input: Input) -> Result<(), Problem> {
    let messages = match input {
        Input::Messages(messages) => messages,
        Input::Text(text) => {
            request.input = Some(text);
            return Ok(());
        }
    };
    if messages.len() > MAX_TURNS {
        return Err(Code::TooLarge.because(format!("`{param}` is past the limit of {MAX_TURNS} items.")).at(param));
    }
    for (index, Message { kind, role, content, phase, tool_calls }) in messages.into_iter().enumerate() {
        let param = format!("{param}[{index}]");
        let role = match (kind.as_deref().unwrap_or("message"), role.as_deref()) {
            // An earlier response's trace and remarks, sent back with the rest of its output.
            ("mcp_call" | "reasoning", _) => continue,
            (_, Some("assistant")) if phase.as_deref() == Some("commentary") => continue,
            _ if tool_calls.is_some_and(|calls| !calls.is_empty()) => return Err(unsupported(&param, NO_TOOLS)),
            ("message", Some("user")) => Speaker::User,
            ("message", Some("assistant")) => Speaker::Assistant,
            ("message", Some("system" | "developer")) => Speaker::System,
            ("function_call" | "function_call_output", _) | (_, Some("tool" | "function")) => {
                return Err(unsupported(&param, NO_TOOLS));
            }
            _ => return Err(unsupported(&param, "send messages of the role user, assistant, system or developer")),
        };
        let text = match content {
            None => String::new(),
            Some(Content::Text(text)) => text,
            Some(Content::Parts(parts)) => read_parts(request, &param, parts)?,
        };
        request.translated.turns.push(Turn { role, text });
    }
    let turns = &mut request.translated.turns;
    // A client may put its system message last.
    let last = turns.iter().rposition(|turn| matches!(turn.role, Speaker::User | Speaker::Assistant));
    let Some(Turn { role: Speaker::User, text }) = last.map(|last| turns.remove(last)) else {
        return Err(Code::InvalidRequest.because("End with a message of the role user.").at(param));
    };
    let has_files = request.files.is_some() || !request.translated.inline_files.is_empty();
    request.input = Some(if text.trim().is_empty() && has_files { FILES_ALONE.to_owned() } else { text });
    // A chat's history names the same file again and again.
    let mut seen = std::collections::HashSet::new();
    request.files.iter_mut().for_each(|files| files.retain(|file| seen.insert(file.id.clone())));
    Ok(())
}

/// Returns their text, and attaches their files.
fn read_parts(request: &mut TaskRequest, param: &str, parts: Vec<Part>) -> Result<String, Problem> {
    let (mut texts, earlier_inline) = (Vec::new(), request.translated.inline_files.len());
    let earlier_ids = request.files.as_ref().map_or(0, Vec::len);
    for (index, Part { kind, text, own_file, file, image_url }) in parts.into_iter().enumerate() {
        let param = format!("{param}.content[{index}]");
        match kind.as_str() {
            "text" | "input_text" | "output_text" | "refusal" => texts.extend(text),
            "file" | "input_file" | "image_url" | "input_image" => {
                let url = image_url.as_ref().and_then(|url| url.as_str().or(url["url"].as_str()));
                attach(request, &param, file.unwrap_or(own_file), url.filter(|url| url.starts_with("data:")))?;
            }
            _ => return Err(unsupported(&param, "send text, files or images")),
        }
    }
    // Of two files with one name, the first listed keeps it, and that should be the later message's.
    request.translated.inline_files.rotate_left(earlier_inline);
    request.files.iter_mut().for_each(|files| files.rotate_left(earlier_ids));
    Ok(texts.join("\n"))
}

fn attach(request: &mut TaskRequest, param: &str, file: FilePart, image: Option<&str>) -> Result<(), Problem> {
    if let Some(id) = file.file_id {
        request.files.get_or_insert_default().push(Attachment { id, path: None });
        return Ok(());
    }
    let data = (file.file_data.as_deref().or(image))
        .ok_or_else(|| unsupported(param, "the gateway fetches no URL. Upload the file, or send it as base64"))?;
    let (media_type, base64) = data.split_once(";base64,").unwrap_or(("", data));
    // Not one name for all, or a follow-up's image would replace the one before.
    let unnamed = || {
        let stem = BuildHasherDefault::<DefaultHasher>::default().hash_one(base64) as u32;
        media_type.split_once("image/").map_or(format!("upload-{stem:x}"), |(_, kind)| format!("image-{stem:x}.{kind}"))
    };
    let (name, content) = (file.filename.unwrap_or_else(unnamed), InlineContent::Base64(base64.to_owned()));
    request.translated.inline_files.push(InlineFile { name, content });
    Ok(())
}
