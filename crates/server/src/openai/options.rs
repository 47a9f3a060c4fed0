//! The options that a skill's run cannot take. One that would change the reply's meaning is refused, never dropped.

use serde_json::{Map, Value};
use skillkeep_tasks::{Code, Problem};

/// Hints to a provider. Clients send them unasked, and the gateway sets its model's own.
const HINTS: [&str; 24] = [
    "context_management",
    "frequency_penalty",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "max_tool_calls",
    "parallel_tool_calls",
    "prediction",
    "presence_penalty",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "reasoning",
    "reasoning_effort",
    "safety_identifier",
    "seed",
    "service_tier",
    "stream_options",
    "temperature",
    "top_k",
    "top_p",
    "truncation",
    "user",
    "verbosity",
];
pub(super) const NO_TOOLS: &str = "a skill runs with its own tools alone. Call it from one of yours, or through MCP";
const NO_LOGPROBS: &str = "token probabilities would tell of the skill";
const NO_FORMAT: &str = "the answer is text. For typed results, call one of the skill's operations at /v1/tasks";

pub(super) fn unsupported(param: &str, reason: &str) -> Problem {
    Code::UnsupportedParameter
        .because(format!("`{param:.100}` is not supported: {reason}."))
        .at(format!("{param:.100}"))
}

pub(super) fn check(options: &Map<String, Value>) -> Result<(), Problem> {
    let is_set = |value: &Value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    };
    let is_text = |format: &Value| format.is_null() || format["type"] == "text";
    let mut given = options.iter().filter(|(name, value)| is_set(value) && !HINTS.contains(&name.as_str()));
    given.try_for_each(|(name, value)| {
        let (is_harmless, reason) = match name.as_str() {
            "logprobs" | "logit_bias" => (false, NO_LOGPROBS),
            "top_logprobs" => (value == 0, NO_LOGPROBS),
            "include" => (!value.to_string().contains("logprobs"), NO_LOGPROBS),
            "tools" | "functions" | "web_search_options" => (false, NO_TOOLS),
            "tool_choice" | "function_call" => (value == "auto" || value == "none", NO_TOOLS),
            "response_format" => (is_text(value), NO_FORMAT),
            "text" => (is_text(&value["format"]), NO_FORMAT),
            "modalities" => (*value == Value::from(["text"]), NO_FORMAT),
            "n" => (value == 1, "each request is one task"),
            "conversation" => (false, "use `previous_response_id`"),
            _ => (false, "leave it out"),
        };
        if is_harmless { Ok(()) } else { Err(unsupported(name, reason)) }
    })
}
