//! A caller's skills and operations, as tools.

use std::sync::Arc;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};
use skillkeep_package::{OperationCard, nested_schema};
use skillkeep_store::Skill;

use crate::app::App;
use crate::auth::Caller;
use crate::error::Result;
use crate::list::EVERYTHING;
use crate::routes::skills::card_for;

/// The lowest limit among the model providers that clients pass tools on to.
const MAX_NAME_BYTES: usize = 64;
const DIGEST_DIGITS: usize = 12;

pub(super) struct Offer {
    pub tool: Tool,
    pub skill_id: String,
    pub operation: Option<String>,
}

pub(super) async fn offers(app: &App, caller: &Caller) -> Result<Vec<Offer>> {
    let mut offers = Vec::new();
    for skill in app.store().skills(Some(caller.require_tenant()?), &EVERYTHING).await? {
        let (card, _) = card_for(app, caller, &skill).await?;
        let in_words = app.tasks.gateway.model.as_ref().map(|_| None);
        for operation in in_words.into_iter().chain(card.operations.iter().map(Some)) {
            let (description, (arguments, result)) = match operation {
                None => (card.description.clone(), task_schemas()),
                Some(it) => (format!("{} {}", card.description, it.description), operation_schemas(it)),
            };
            let operation = operation.map(|it| it.name.clone());
            let title = format!("{}/{} {}", skill.vendor_name, skill.name, operation.as_deref().unwrap_or_default());
            let tool = Tool::new(name(app, &skill, operation.as_deref())?, description, object(arguments))
                .with_title(title.trim_end())
                .with_raw_output_schema(object(task_schema(result)))
                .annotate(ToolAnnotations::new().read_only(false).idempotent(false));
            offers.push(Offer { tool, skill_id: skill.id.clone(), operation });
        }
    }
    Ok(offers)
}

/// `vendor__skill` or `vendor__skill__operation`. No vendor can choose names that give another's tool.
fn name(app: &App, skill: &Skill, operation: Option<&str>) -> Result<String> {
    let parts = Vec::from_iter([skill.vendor_name.as_str(), &skill.name].into_iter().chain(operation));
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
    let is_plain = |part: &&str| part.split('_').all(|word| !word.is_empty() && word.chars().all(is_allowed));
    let name = parts.join("__");
    if name.len() <= MAX_NAME_BYTES && parts.iter().all(is_plain) {
        return Ok(name);
    }
    // No plain name has three underscores in a row.
    let readable = name.replace(|letter| !is_allowed(letter) && letter != '_', "-");
    let digest = app.store().keyring.digest("tool name", json!(parts).to_string().as_bytes())?;
    Ok(format!("{readable:.0$}___{digest:.DIGEST_DIGITS$}", MAX_NAME_BYTES - DIGEST_DIGITS - 3))
}

fn object(schema: Value) -> Arc<JsonObject> {
    Arc::new(rmcp::model::object(schema))
}

fn files_schema(description: &str) -> Value {
    let text = json!({"type": "string"});
    let file = json!({"type": "object", "properties": {"name": text, "text": text, "base64": text, "id": text}});
    json!({"type": "array", "description": description, "items": file})
}

/// Of the arguments, and of one result.
fn task_schemas() -> (Value, Value) {
    let properties = json!({
        "input": {"type": "string", "description": "The task, in words."},
        "files": files_schema("Each has a `name` with its `text` or `base64`, or else the `id` of an earlier file."),
        "previous_task": {"type": "string", "description": "The id of a task that this one follows up."},
    });
    (json!({"type": "object", "properties": properties, "required": ["input"]}), json!({}))
}

fn operation_schemas(operation: &OperationCard) -> (Value, Value) {
    let case = nested_schema(&operation.input, "/properties/cases/items");
    let mut properties = json!({"cases": {"type": "array", "minItems": 1, "items": case}});
    if operation.input.to_string().contains(r#""format":"file""#) {
        properties["files"] = files_schema(
            "Each has a `name` with its `text` or `base64`. A case's file field holds such a name, or an id.",
        );
    }
    let result = nested_schema(&operation.output, "/properties/output/properties/results/items");
    (json!({"type": "object", "properties": properties, "required": ["cases"]}), result)
}

fn task_schema(result: Value) -> Value {
    let output = json!({"type": "object", "properties": {
        "text": {"type": "string"}, "results": {"type": "array", "items": result}, "files": {"type": "array"},
        "complete": {"type": "boolean"},
    }});
    json!({"type": "object", "required": ["id", "output"], "properties": {"id": {"type": "string"}, "output": output}})
}
