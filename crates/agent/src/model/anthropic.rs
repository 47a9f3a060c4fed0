//! The messages API.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use skillkeep_store::Tokens;

use super::{Assembler, Conversation, Reply, ToolCall, ToolOutput, parse_arguments, token_count, visible_text};

pub(super) const VERSION: &str = "2023-06-01";
/// The API needs a figure, and every current model accepts this one.
const MAX_REPLY_TOKENS: u32 = 8_192;

pub(super) fn request(model: &str, conversation: &Conversation) -> Value {
    let mut messages = vec![json!({"role": "user", "content": conversation.task})];
    for turn in &conversation.turns {
        let results: Vec<Value> = turn.outputs.iter().map(|(id, output)| tool_result(id, output)).collect();
        let content = turn.objection.as_deref().map_or(results.into(), Value::from);
        messages.extend([turn.message.clone(), json!({"role": "user", "content": content})]);
    }
    let tools: Vec<Value> = (conversation.tools.iter())
        .map(|tool| json!({"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}))
        .collect();
    json!({
        "model": model, "system": conversation.system, "messages": messages, "tools": tools, "stream": true,
        "max_tokens": MAX_REPLY_TOKENS,
    })
}

fn tool_result(id: &str, output: &ToolOutput) -> Value {
    let content = match &output.image {
        None => json!(output.text),
        Some(image) => json!([
            {"type": "text", "text": output.text},
            {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}},
        ]),
    };
    json!({"type": "tool_result", "tool_use_id": id, "content": content})
}

#[derive(Default)]
pub(super) struct Assembly {
    /// By their index in the stream.
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop_reason: Value,
    has_ended: bool,
}

impl Assembly {
    /// Later figures replace earlier ones: they are running totals.
    fn add_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_number());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }

    fn add_to_block(&mut self, index: u64, fields: &Value) {
        let block = self.blocks.entry(index).or_default();
        for (name, piece) in fields.as_object().into_iter().flatten() {
            match (block.entry(name).or_insert(Value::Null), piece) {
                // A delta's own type is not the block's.
                (Value::String(_), _) if name == "type" => {}
                (Value::String(text), Value::String(piece)) => *text += piece,
                (slot, piece) => *slot = piece.clone(),
            }
        }
    }
}

impl Assembler for Assembly {
    fn text_in(&self, event: &Value) -> String {
        ["content_block", "delta"].into_iter().filter_map(|part| event[part]["text"].as_str()).collect()
    }

    fn add_event(&mut self, event: Value) {
        let index = event["index"].as_u64().unwrap_or(0);
        match event["type"].as_str() {
            Some("message_start") => self.add_usage(&event["message"]["usage"]),
            Some("content_block_start") => self.add_to_block(index, &event["content_block"]),
            Some("content_block_delta") => self.add_to_block(index, &event["delta"]),
            Some("message_delta") => {
                self.add_usage(&event["usage"]);
                self.stop_reason = event["delta"]["stop_reason"].clone();
            }
            Some("message_stop") => self.has_ended = true,
            _ => {}
        }
    }

    fn add_body(&mut self, body: Value) {
        self.add_usage(&body["usage"]);
        self.stop_reason = body["stop_reason"].clone();
        self.has_ended = body["content"].is_array();
        (0..)
            .zip(body["content"].as_array().into_iter().flatten())
            .for_each(|(index, block)| self.add_to_block(index, block));
    }

    fn tokens(&self) -> Tokens {
        let count = |name: &str| self.usage.get(name).map_or(0, token_count);
        let input = count("input_tokens") + count("cache_read_input_tokens") + count("cache_creation_input_tokens");
        Tokens { input, output: count("output_tokens"), cost: 0 }
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let (mut content, mut calls) = (Vec::new(), Vec::new());
        for mut block in self.blocks.into_values() {
            let streamed_input = block.remove("partial_json");
            let mut block = Value::Object(block);
            if block["type"] == "tool_use" {
                let text = |field: &str| block[field].as_str().unwrap_or_default().to_owned();
                let arguments =
                    streamed_input.as_ref().and_then(Value::as_str).map_or(block["input"].clone(), parse_arguments);
                let call = ToolCall { id: text("id"), name: text("name"), arguments };
                block["input"] = if call.arguments.is_object() { call.arguments.clone() } else { json!({}) };
                calls.push(call);
            }
            // The API sends empty text blocks, and refuses to take them back.
            if block["text"].as_str().is_none_or(|text| !text.trim().is_empty()) {
                content.push(block);
            }
        }
        let message = json!({"role": "assistant", "content": content});
        let is_cut_off =
            matches!(self.stop_reason.as_str(), Some("max_tokens" | "model_context_window_exceeded" | "refusal"));
        self.has_ended.then(|| Reply { text: visible_text(&message["content"]), message, calls, is_cut_off })
    }
}
