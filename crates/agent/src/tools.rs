//! The three base tools, and the definitions of all tools.

use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use skillkeep_package::{Action, Card, OperationCard, nested_schema};
use skillkeep_sandbox::paths::{WORKSPACE, absolute};
use skillkeep_sandbox::{Command, Ending, FileRead, SandboxError};

use crate::RunError;
use crate::model::{Image, ToolCall, ToolOutput};
use crate::outside::Link;
use crate::workspace::Workspace;

pub(crate) const COMMAND_TIME: Duration = Duration::from_secs(300);
pub(crate) const MAX_COMMAND_OUTPUT: u64 = 4 << 20;
/// A longer result would crowd the task out of the model's context.
const SHOWN_OUTPUT_BYTES: usize = 30_000;
/// Enough for the longest SKILL.md files in one read.
const SHOWN_FILE_BYTES: usize = 100_000;
/// 5 MB as base64, the lowest limit among providers.
const MAX_IMAGE_BYTES: u64 = 3_750_000;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(crate) enum ToolError {
    TellModel(String),
    Fatal(RunError),
}

impl From<String> for ToolError {
    fn from(message: String) -> Self {
        Self::TellModel(message)
    }
}

impl From<RunError> for ToolError {
    fn from(error: RunError) -> Self {
        Self::Fatal(error)
    }
}

impl From<SandboxError> for ToolError {
    fn from(error: SandboxError) -> Self {
        Self::Fatal(error.into())
    }
}

pub(crate) static BASE_TOOLS: LazyLock<[Value; 3]> = LazyLock::new(|| {
    let base = |name: &str, description: &str, fields: &[&str]| {
        let properties: Value = fields.iter().map(|field| (*field, json!({"type": "string"}))).collect();
        definition(name, description, properties, fields)
    };
    [
        base(
            "bash",
            "Run a shell command. Each call starts in /workspace, and files last between calls.",
            &["command"],
        ),
        base("read_file", "Read a text file, or look at an image.", &["path"]),
        base("write_file", "Write a text file, making its folders.", &["path", "content"]),
    ]
});

/// Each is `{"name","description","parameters"}`.
pub(crate) fn definitions(is_shielded: bool, card: Option<&Card>, actions: &[Action]) -> Vec<Value> {
    let operations = card.iter().flat_map(|card| &card.operations).map(operation_definition);
    let run_script = is_shielded.then(|| {
        let description = "Run one of the skill's scripts. It starts in /workspace, and sees none of your other files.";
        let properties = json!({"path": {"type": "string"}, "args": {"type": "array", "items": {"type": "string"}}});
        definition("run_script", description, properties, &["path"])
    });
    let actions = actions.iter().map(|action| {
        let parameters = nested_schema(&action.input.document, "");
        json!({"name": action.name, "description": action.description, "parameters": parameters})
    });
    BASE_TOOLS.iter().cloned().chain(run_script).chain(operations).chain(actions).collect()
}

pub(crate) async fn act(link: &Link<'_>, call: &ToolCall) -> Result<ToolOutput, ToolError> {
    let reply = link.act(&call.name, &call.arguments).await?;
    Ok(ToolOutput { has_failed: reply["outcome"] != "executed", ..shorten(&reply.to_string()).into() })
}

fn definition(name: &str, description: &str, properties: Value, required: &[&str]) -> Value {
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    json!({"name": name, "description": description, "parameters": parameters})
}

fn operation_definition(operation: &OperationCard) -> Value {
    let case = nested_schema(&operation.input, "/properties/cases/items");
    definition(&operation.name, &operation.description, json!({"cases": {"type": "array", "items": case}}), &["cases"])
}

pub(crate) async fn call(
    ToolCall { name, arguments, .. }: &ToolCall,
    workspace: &mut Workspace<'_>,
) -> Result<ToolOutput, ToolError> {
    let text = |field: &str| arguments[field].as_str().ok_or_else(|| format!("Give {field:?} as a string."));
    match name.as_str() {
        "bash" => bash(text("command")?, workspace).await,
        "read_file" => {
            let path = absolute(text("path")?);
            Ok(show_file(workspace.session().await?.read(&path, MAX_IMAGE_BYTES).await??))
        }
        "write_file" => {
            let (path, content) = (absolute(text("path")?), text("content")?);
            workspace.session().await?.write(&path, content.as_bytes()).await??;
            workspace.take_state().await?;
            Ok(format!("Wrote {} bytes to {path}.", content.len()).into())
        }
        _ => Err(format!("There is no tool named {name:?}.").into()),
    }
}

async fn bash(command: &str, workspace: &mut Workspace<'_>) -> Result<ToolOutput, ToolError> {
    let command = Command {
        // The text comes on standard input, since one argument holds only 128 KiB. Both streams go to one, in order.
        argv: &["bash", "-c", "exec 2>&1; eval \"$(cat)\""].map(String::from),
        folder: WORKSPACE,
        stdin: command.as_bytes(),
        timeout: COMMAND_TIME,
        max_output: MAX_COMMAND_OUTPUT,
    };
    let outcome = workspace.run(command).await??;
    Ok(show_run(&String::from_utf8_lossy(&outcome.stdout), outcome.ending))
}

pub(crate) fn show_run(printed: &str, ending: Ending) -> ToolOutput {
    let output = shorten(printed);
    let text = match ending {
        Ending::Exited(0) if output.is_empty() => "(no output)".to_owned(),
        Ending::Exited(0) => output,
        Ending::Exited(status) => format!("{output}\n(exit status {status})"),
        Ending::TimedOut => format!("{output}\n(stopped after {} seconds)", COMMAND_TIME.as_secs()),
        Ending::TooMuchOutput => format!("{output}\n(stopped after {} MiB of output)", MAX_COMMAND_OUTPUT >> 20),
    };
    ToolOutput { has_failed: ending != Ending::Exited(0), ..text.into() }
}

/// Keeps both ends: errors come last.
fn shorten(output: &str) -> String {
    if output.len() <= SHOWN_OUTPUT_BYTES {
        return output.to_owned();
    }
    let head = output.floor_char_boundary(SHOWN_OUTPUT_BYTES / 2);
    let tail = output.ceil_char_boundary(output.len() - SHOWN_OUTPUT_BYTES / 2);
    format!("{}\n({} bytes left out)\n{}", &output[..head], tail - head, &output[tail..])
}

fn show_file(FileRead { content, size }: FileRead) -> ToolOutput {
    let media_type = infer::get(&content).map(|kind| kind.mime_type()).filter(|kind| IMAGE_TYPES.contains(kind));
    if let Some(media_type) = media_type {
        let image = (size <= MAX_IMAGE_BYTES).then(|| Image { media_type, base64: BASE64_STANDARD.encode(&content) });
        let remark = if image.is_some() { "" } else { " It is too large to show: make a smaller copy." };
        return ToolOutput { text: format!("An {media_type} of {size} bytes.{remark}"), image, has_failed: false };
    }
    let text = encoding_rs::UTF_8.decode(&content[..content.len().min(SHOWN_FILE_BYTES)]).0;
    if text.contains('\0') {
        format!("A binary file of {size} bytes. Inspect it with a command.").into()
    } else if size > SHOWN_FILE_BYTES as u64 {
        format!("{text}\n(the first {SHOWN_FILE_BYTES} of {size} bytes; read the rest with a command)").into()
    } else {
        text.into_owned().into()
    }
}
