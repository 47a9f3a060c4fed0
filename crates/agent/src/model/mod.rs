//! A small, tolerant client for chat completions and for messages. Strict ones reject real providers' replies.

mod allowance;
mod anthropic;
mod client;
mod openai;
mod speech;

pub use allowance::Allowance;
pub use client::{Api, Model, ModelSettings, TokenPrices};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillkeep_store::Tokens;

pub(crate) struct Conversation {
    system: String,
    task: String,
    tools: Vec<Value>,
    turns: Vec<Turn>,
}

struct Turn {
    /// As the provider sent it. Opaque fields such as thought signatures must go back unchanged.
    message: Value,
    /// Each with the id of its call.
    outputs: Vec<(String, ToolOutput)>,
    /// Our answer to a message that called no tool.
    objection: Option<String>,
}

pub(crate) struct ToolOutput {
    pub text: String,
    pub image: Option<Image>,
    pub has_failed: bool,
}

pub(crate) struct Image {
    pub media_type: &'static str,
    pub base64: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub id: String,
    pub name: String,
    /// A string if the model wrote something other than JSON.
    pub arguments: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub message: Value,
    /// Without the model's reasoning.
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The provider stopped it: at its limit of length, or by its own filter.
    pub is_cut_off: bool,
}

/// Gathers one reply, from a stream's events or from one JSON body.
trait Assembler: Send {
    /// What an event adds to the reply's text.
    fn text_in(&self, event: &Value) -> String;
    fn add_event(&mut self, event: Value);
    fn add_body(&mut self, body: Value);
    fn tokens(&self) -> Tokens;
    /// `None` if the reply was empty or cut short.
    fn finish(self: Box<Self>) -> Option<Reply>;
}

impl Conversation {
    pub(crate) fn new(system: String, task: String, tools: Vec<Value>) -> Self {
        Self { system, task, tools, turns: Vec::new() }
    }

    pub(crate) fn add_turn(&mut self, message: Value, outputs: Vec<(String, ToolOutput)>) {
        self.turns.push(Turn { message, outputs, objection: None });
    }

    pub(crate) fn object(&mut self, mut message: Value, objection: String) {
        // Providers refuse an empty list of calls.
        message.as_object_mut().map(|fields| fields.remove("tool_calls"));
        self.turns.push(Turn { message, outputs: Vec::new(), objection: Some(objection) });
    }

    /// All of it that is text.
    pub(crate) fn transcript(&self) -> String {
        let outputs = |turn: &Turn| Vec::from_iter(turn.outputs.iter().map(|(_, output)| output.text.clone()));
        let turns = Vec::from_iter(self.turns.iter().map(|turn| json!([turn.message, outputs(turn), turn.objection])));
        json!([self.system, self.task, turns]).to_string()
    }

    /// Whether there were any.
    fn drop_images(&mut self) -> bool {
        let outputs = self.turns.iter_mut().flat_map(|turn| &mut turn.outputs).map(|(_, output)| output);
        let mut dropped = false;
        for output in outputs.filter(|output| output.image.is_some()) {
            (output.image, dropped) = (None, true);
            output.text += " This model cannot view it.";
        }
        dropped
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, image: None, has_failed: false }
    }
}

/// A count that a provider reported. A wild one must not overflow the ledger.
fn token_count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0).clamp(0, i32::MAX.into())
}

/// The text of a string, or of a list of typed parts.
fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["type"] == "text");
    content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect()
}

/// Some servers leave the reasoning in the text, between think tags.
fn visible_text(content: &Value) -> String {
    let text = text_of(content);
    match text.rsplit_once("</think>") {
        Some((_, answer)) => answer.trim_start().to_owned(),
        None if text.trim_start().starts_with("<think>") => String::new(),
        None => text,
    }
}

fn parse_arguments(text: &str) -> Value {
    if text.trim().is_empty() {
        Value::Object(Default::default())
    } else {
        serde_json::from_str(text).unwrap_or(text.into())
    }
}
