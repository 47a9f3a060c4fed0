//! The chat completions API, as OpenAI and its imitators speak it.

use serde_json::{Map, Value, json};
use skillkeep_store::Tokens;

use super::{Assembler, Conversation, Reply, ToolCall, parse_arguments, text_of, token_count, visible_text};

/// Some providers repeat these in every delta. Other strings come in pieces.
const WHOLE_FIELDS: [&str; 5] = ["id", "type", "role", "name", "thought_signature"];

pub(super) fn request(model: &str, conversation: &Conversation) -> Value {
    let mut messages = vec![
        json!({"role": "system", "content": conversation.system}),
        json!({"role": "user", "content": conversation.task}),
    ];
    for turn in &conversation.turns {
        messages.push(turn.message.clone());
        messages.extend(
            turn.outputs.iter().map(|(id, output)| json!({"role": "tool", "tool_call_id": id, "content": output.text})),
        );
        // A tool message holds only text.
        let images: Vec<Value> = (turn.outputs.iter().filter_map(|(_, output)| output.image.as_ref()))
            .map(|image| format!("data:{};base64,{}", image.media_type, image.base64))
            .map(|url| json!({"type": "image_url", "image_url": {"url": url}}))
            .collect();
        messages.extend((!images.is_empty()).then(|| json!({"role": "user", "content": images})));
        messages.extend(turn.objection.iter().map(|objection| json!({"role": "user", "content": objection})));
    }
    let tools: Vec<Value> =
        conversation.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    let mut request = json!({"model": model, "stream": true, "stream_options": {"include_usage": true}});
    // Within `json!` they would be copied.
    request["messages"] = messages.into();
    request["tools"] = tools.into();
    request
}

#[derive(Default)]
pub(super) struct Assembly {
    message: Map<String, Value>,
    calls: Vec<Map<String, Value>>,
    usage: Value,
    has_ended: bool,
    is_cut_off: bool,
}

impl Assembly {
    fn add(&mut self, mut chunk: Value, part: &str) {
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].take();
        }
        let reason = chunk["choices"][0]["finish_reason"].as_str();
        self.has_ended |= chunk.is_null() || reason.is_some();
        self.is_cut_off |= matches!(reason, Some("length" | "content_filter"));
        let Some(Value::Object(mut delta)) = chunk.pointer_mut(&format!("/choices/0/{part}")).map(Value::take) else {
            return;
        };
        if let Some(Value::Array(calls)) = delta.remove("tool_calls") {
            for call in calls {
                let Value::Object(call) = call else { continue };
                match self.continued_call(&call).filter(|_| part == "delta") {
                    Some(earlier) => merge(earlier, call),
                    None => self.calls.push(call),
                }
            }
        }
        delta.insert("role".into(), "assistant".into());
        merge(&mut self.message, delta);
    }

    /// Deltas may lack `index`, and some providers give every call index 0, so an id counts first.
    fn continued_call(&mut self, delta: &Map<String, Value>) -> Option<&mut Map<String, Value>> {
        let given = |field: &str| delta.get(field).filter(|value| !value.is_null() && *value != "");
        let has_name =
            given("function").is_some_and(|function| function["name"].as_str().is_some_and(|name| !name.is_empty()));
        match ["id", "index"].into_iter().find(|field| given(field).is_some()) {
            Some(field) => self.calls.iter_mut().rfind(|call| call.get(field) == given(field)),
            None if has_name => None,
            None => self.calls.last_mut(),
        }
    }
}

impl Assembler for Assembly {
    fn text_in(&self, event: &Value) -> String {
        text_of(&event["choices"][0]["delta"]["content"])
    }

    /// `null` stands for the stream's `[DONE]`.
    fn add_event(&mut self, event: Value) {
        self.add(event, "delta");
    }

    fn add_body(&mut self, body: Value) {
        self.add(body, "message");
        self.has_ended = true;
    }

    fn tokens(&self) -> Tokens {
        Tokens {
            input: token_count(&self.usage["prompt_tokens"]),
            output: token_count(&self.usage["completion_tokens"]),
            cost: 0,
        }
    }

    /// Tool calls count by their presence: they may come with `finish_reason: "stop"`.
    fn finish(self: Box<Self>) -> Option<Reply> {
        if !self.has_ended || self.message.is_empty() {
            return None;
        }
        let (calls, echoes): (Vec<ToolCall>, Vec<Value>) = self.calls.into_iter().map(tool_call).unzip();
        let mut message = Value::Object(self.message);
        let text = visible_text(if message["refusal"].is_string() { &message["refusal"] } else { &message["content"] });
        message["tool_calls"] = echoes.into();
        Some(Reply { message, text, calls, is_cut_off: self.is_cut_off })
    }
}

/// The call, and the form in which it goes back: well-formed, with its opaque fields kept.
fn tool_call(mut fields: Map<String, Value>) -> (ToolCall, Value) {
    fields.remove("index");
    let mut echo = Value::Object(fields);
    let id =
        echo["id"].as_str().filter(|id| !id.is_empty()).map_or_else(|| skillkeep_store::new_id("call"), str::to_owned);
    let name = echo["function"]["name"].as_str().unwrap_or_default().to_owned();
    let (arguments, text) = match &echo["function"]["arguments"] {
        object @ Value::Object(_) => (object.clone(), object.to_string()),
        other => (parse_arguments(other.as_str().unwrap_or_default()), other.as_str().unwrap_or_default().to_owned()),
    };
    let text = if arguments.is_object() && !text.trim().is_empty() { &text } else { "{}" };
    (echo["id"], echo["type"], echo["function"]) =
        (json!(id), json!("function"), json!({"name": name, "arguments": text}));
    (ToolCall { id, name, arguments }, echo)
}

fn merge(whole: &mut Map<String, Value>, delta: Map<String, Value>) {
    for (field, piece) in delta {
        let is_whole = WHOLE_FIELDS.contains(&field.as_str());
        match (whole.entry(field).or_insert(Value::Null), piece) {
            (_, Value::Null) => {}
            (Value::String(text), Value::String(piece)) if !is_whole || text.is_empty() => *text += &piece,
            (Value::String(_), Value::String(_)) => {}
            (Value::Array(items), Value::Array(pieces)) => items.extend(pieces),
            (Value::Object(inner), Value::Object(piece)) => merge(inner, piece),
            (slot, piece) => *slot = piece,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assemble(deltas: &[Value]) -> Option<Reply> {
        let mut assembly = Box::<Assembly>::default();
        deltas.iter().for_each(|delta| assembly.add_event(json!({"choices": [{"delta": delta}]})));
        assembly.add_event(json!({"choices": [{"finish_reason": "stop"}]}));
        assembly.finish()
    }

    #[test]
    fn calls_are_told_apart_with_or_without_index_and_id() {
        for (first, second, rest) in [
            (json!({"index": 0, "id": "a"}), json!({"index": 1, "id": "b"}), json!({"index": 1})),
            (json!({"index": 0, "id": "a"}), json!({"index": 0, "id": "b"}), json!({"index": 0, "id": ""})),
            (json!({"id": "a"}), json!({"id": "b"}), json!({"id": "b"})),
            (json!({}), json!({}), json!({})),
        ] {
            let with = |mut call: Value, function: Value| {
                call["function"] = function;
                json!({"tool_calls": [call]})
            };
            let reply = assemble(&[
                with(first, json!({"name": "one", "arguments": ""})),
                with(second, json!({"name": "two", "arguments": "{\"x\":"})),
                with(rest, json!({"arguments": "1}"})),
            ]);
            let calls: Vec<Value> =
                reply.unwrap().calls.iter().map(|call| json!([call.name, call.arguments])).collect();
            assert_eq!(calls, [json!(["one", {}]), json!(["two", {"x": 1}])]);
        }
    }

    #[test]
    fn reasoning_stays_out_of_the_text() {
        let deltas = [
            json!({"reasoning_content": "why"}),
            json!({"content": "<think>how</th"}),
            json!({"content": "ink>\nSo."}),
        ];
        assert_eq!(assemble(&deltas).unwrap().text, "So.");
    }

    #[test]
    fn an_empty_or_cut_stream_is_no_reply() {
        assert!(assemble(&[]).is_none());
        let mut cut = Box::<Assembly>::default();
        cut.add_event(json!({"choices": [{"delta": {"content": "Half"}}]}));
        assert!(cut.finish().is_none());
    }
}
