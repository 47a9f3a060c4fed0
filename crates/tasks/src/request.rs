use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillkeep_store::Sending;
use utoipa::ToSchema;

use crate::conversation::Turn;
use crate::uploads::InlineFile;

/// Either `input`, or `operation` with `cases` or `cases_file`.
#[derive(Default, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskRequest {
    /// An id, `vendor/name` or a bare name. `@2` pins a version.
    pub skill: String,
    /// The task in words.
    pub input: Option<String>,
    pub operation: Option<String>,
    pub cases: Option<Vec<Value>>,
    /// The id of a table or of JSON Lines, in place of `cases`.
    pub cases_file: Option<String>,
    pub files: Option<Vec<Attachment>>,
    /// Paths to return besides /workspace/outputs.
    pub collect: Option<Vec<String>>,
    /// The id of a completed task that `input` follows up.
    pub previous_task: Option<String>,
    /// Answer at once, and tell your webhooks when it ends.
    pub background: Option<bool>,
    /// Add `task.text` events as the model writes, from the trace tier up.
    pub stream_text: Option<bool>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Map<String, Value>>,
    /// Your own label for each case.
    pub case_ids: Option<Vec<Value>>,
    #[serde(skip_deserializing)]
    #[schema(ignore)]
    pub translated: Translated,
}

/// What other protocols can say, and the native one cannot.
#[derive(Default, Serialize)]
pub struct Translated {
    /// The conversation before `input`, as the customer tells it.
    pub turns: Vec<Turn>,
    /// A case, or `cases_file`, names one of these by its name.
    pub inline_files: Vec<InlineFile>,
    pub is_response: bool,
    /// Keep it only while a retry could join it.
    pub is_unstored: bool,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    pub id: String,
    /// Where to put it, if not in /workspace/inputs.
    pub path: Option<String>,
}

/// What marks a request as a repeat of another.
pub struct Repeats {
    pub sending: Sending,
    /// The caller's idempotency key, or else the id of their API key.
    pub key: Vec<u8>,
}

/// What is echoed back, and reaches neither the model nor the skill.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Labels {
    pub metadata: Option<Map<String, Value>>,
    pub case_ids: Option<Vec<Value>>,
    pub previous_task: Option<String>,
    /// `None` for a direct call.
    pub asked: Option<Asked>,
}

#[derive(Deserialize, Serialize)]
pub struct Asked {
    /// As the customer named it.
    pub skill: String,
    pub instructions: Option<String>,
    pub is_background: bool,
    /// Of the input and all earlier turns.
    pub text_bytes: usize,
}

impl Labels {
    pub(crate) fn context(task_id: &str) -> String {
        format!("{task_id}/labels")
    }
}
