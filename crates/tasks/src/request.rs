use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A task as a customer writes it.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct TaskRequest {
    pub(crate) skill: String,
    pub(crate) input: Option<String>,
    pub(crate) operation: Option<String>,
    pub(crate) cases: Option<Vec<Value>>,
    pub(crate) cases_file: Option<String>,
    pub(crate) files: Option<Vec<Attachment>>,
    pub(crate) collect: Option<Vec<String>>,
    pub background: Option<bool>,
    pub(crate) metadata: Option<Map<String, Value>>,
    pub(crate) case_ids: Option<Vec<Value>>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attachment {
    pub id: String,
    pub path: Option<String>,
}

/// The customer's own labels. They are echoed back, and reach neither the model nor the skill.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Labels {
    pub metadata: Option<Map<String, Value>>,
    pub case_ids: Option<Vec<Value>>,
}

impl Labels {
    pub(crate) fn context(task_id: &str) -> String {
        format!("{task_id}/labels")
    }
}
