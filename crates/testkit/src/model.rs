//! A model provider that follows a script, in both APIs.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Every reply reasons, and every tool call is announced, so that tests can check where those words go.
pub const REASONING: &str = "Privately weighing the options.";
pub const NARRATION: &str = "Announcing the next step.";
/// In, and out.
pub const TOKENS_PER_CALL: (u64, u64) = (100, 7);

#[derive(Clone)]
pub enum Turn {
    Call(String, Value),
    Say(String),
    /// Answers with the last tool's result.
    Recite,
    /// Takes the inner turn after [`ScriptedModel::resume`].
    Paused(Box<Turn>),
    /// Writes these words, and goes on with the inner turn after [`ScriptedModel::resume`].
    Begun(String, Box<Turn>),
}

pub fn call(tool: &str, arguments: Value) -> Turn {
    Turn::Call(tool.to_owned(), arguments)
}

pub fn bash(command: &str) -> Turn {
    call("bash", json!({"command": command}))
}

pub fn say(text: &str) -> Turn {
    Turn::Say(text.to_owned())
}

type Improviser = Box<dyn Fn(&[&str]) -> Turn + Send>;

#[derive(Default)]
struct Script {
    turns: Vec<Turn>,
    twin_turns: Vec<Turn>,
    improviser: Option<Improviser>,
    /// `None` lets one request through to the script.
    interjections: VecDeque<Option<Response>>,
    requests: Vec<Value>,
    resumed: watch::Sender<bool>,
}

/// A request's turn is chosen by how long its conversation is, so retries and tasks at once all follow the script.
pub struct ScriptedModel {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

/// Serves the routes on a free port of loopback until the test ends, and returns their URL.
pub async fn serve(routes: impl FnOnce(String) -> Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes(url.clone())).into_future());
    url
}

impl ScriptedModel {
    pub async fn start() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let routes = Router::new()
            .route("/v1/chat/completions", axum::routing::post(answer))
            .route("/v1/messages", axum::routing::post(answer))
            .layer(DefaultBodyLimit::disable());
        Self { url: serve(|_| routes.with_state(script.clone())).await + "/v1", script }
    }

    /// Past the script's end, the model says "Done."
    pub fn play(&self, turns: impl IntoIterator<Item = Turn>) {
        let mut script = self.script.lock().unwrap();
        script.turns = turns.into_iter().collect();
        script.resumed.send_replace(false);
    }

    /// For every call whose prompt has no skill: a twin's, a review or a rewriting.
    pub fn play_twin(&self, turns: impl IntoIterator<Item = Turn>) {
        self.script.lock().unwrap().twin_turns = turns.into_iter().collect();
    }

    /// In place of both scripts. It is given the text of each message, the system's first.
    pub fn improvise(&self, turn_for: impl Fn(&[&str]) -> Turn + Send + 'static) {
        self.script.lock().unwrap().improviser = Some(Box::new(turn_for));
    }

    /// Answers one request with this instead, after `skipped` more have followed the script.
    pub fn interject(&self, skipped: usize, response: impl IntoResponse) {
        let queued = std::iter::repeat_with(|| None).take(skipped).chain([Some(response.into_response())]);
        self.script.lock().unwrap().interjections.extend(queued);
    }

    pub fn resume(&self) {
        self.script.lock().unwrap().resumed.send_replace(true);
    }

    /// Each body so far, with its `headers` added.
    pub fn requests(&self) -> Vec<Value> {
        self.script.lock().unwrap().requests.clone()
    }

    pub async fn wait_for_requests(&self, count: usize) {
        crate::eventually("the model was called", async || self.requests().len() >= count).await;
    }
}

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(mut request): Json<Value>,
) -> Response {
    request["headers"] = headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
    let messages = request["messages"].as_array().unwrap();
    let (mut turn, mut resumed) = {
        let mut script = script.lock().unwrap();
        script.requests.push(request.clone());
        if let Some(Some(response)) = script.interjections.pop_front() {
            return response;
        }
        let has_skill = request.get("system").unwrap_or(&messages[0]["content"]).to_string().contains("skill");
        let turns = if has_skill { &script.turns } else { &script.twin_turns };
        let taken = messages.iter().filter(|message| message["role"] == "assistant").count();
        let texts = Vec::from_iter(messages.iter().map(|message| message["content"].as_str().unwrap_or_default()));
        let improvised = script.improviser.as_ref().map(|turn_for| turn_for(&texts));
        (improvised.or(turns.get(taken).cloned()).unwrap_or(say("Done.")), script.resumed.subscribe())
    };
    let last = &messages[messages.len() - 1]["content"];
    let mut opening = None;
    if let Turn::Begun(words, inner) = turn {
        (opening, turn) = (Some(words), *inner);
    }
    let (words, tool) = loop {
        match turn {
            Turn::Begun(..) => panic!("only a whole turn can be begun"),
            Turn::Call(name, arguments) => break (NARRATION.to_owned(), Some((name, arguments.to_string()))),
            Turn::Say(words) => break (words, None),
            Turn::Recite => break (crate::text(last[0].get("content").unwrap_or(last)).to_owned(), None),
            Turn::Paused(inner) => turn = *inner,
        }
        resumed.wait_for(|resumed| *resumed).await.unwrap();
    };
    let stream = if uri.path().ends_with("messages") { message_events } else { chat_events };
    let pieces = Vec::from_iter(opening.as_deref().into_iter().chain(halves(&words)));
    let events = Vec::from_iter(stream(&pieces, tool).iter().map(|event| format!("data: {event}\n\n")));
    let Some(opening) = opening else {
        return ([("content-type", "text/event-stream")], events.concat()).into_response();
    };
    let halt = events.iter().position(|event| event.contains(&json!(opening).to_string())).unwrap() + 1;
    let (first, rest) = (events[..halt].concat(), events[halt..].concat());
    let later = stream::once(async move { resumed.wait_for(|resumed| *resumed).await.map(|_| rest) });
    let body = Body::from_stream(stream::iter([Ok(first)]).chain(later));
    ([("content-type", "text/event-stream")], body).into_response()
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// As some providers do, it leaves out `index`, and ends a tool call with "stop".
fn chat_events(pieces: &[&str], tool: Option<(String, String)>) -> Vec<Value> {
    let mut deltas = vec![json!({"role": "assistant", "reasoning_content": REASONING})];
    deltas.extend(pieces.iter().map(|piece| json!({"content": piece})));
    if let Some((name, arguments)) = tool {
        let opening = json!({"id": "call_1", "function": {"name": name}, "thought_signature": "opaque"});
        deltas.push(json!({"tool_calls": [opening]}));
        deltas.extend(halves(&arguments).map(|half| json!({"tool_calls": [{"function": {"arguments": half}}]})));
    }
    let usage = json!({"prompt_tokens": TOKENS_PER_CALL.0, "completion_tokens": TOKENS_PER_CALL.1});
    let ending = [json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}), json!({"choices": [], "usage": usage})];
    deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]})).chain(ending).collect()
}

fn message_events(pieces: &[&str], tool: Option<(String, String)>) -> Vec<Value> {
    let start = |index: u32, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u32, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let mut events = vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": TOKENS_PER_CALL.0, "output_tokens": 1}}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": REASONING})),
        delta(0, json!({"type": "signature_delta", "signature": "opaque"})),
        start(1, json!({"type": "text", "text": ""})),
    ];
    events.extend(pieces.iter().map(|piece| delta(1, json!({"type": "text_delta", "text": piece}))));
    if let Some((name, arguments)) = tool {
        events.push(start(2, json!({"type": "tool_use", "id": "call_1", "name": name, "input": {}})));
        events
            .extend(halves(&arguments).map(|half| delta(2, json!({"type": "input_json_delta", "partial_json": half}))));
    }
    events.push(json!({"type": "message_delta", "usage": {"output_tokens": TOKENS_PER_CALL.1}}));
    events.push(json!({"type": "message_stop"}));
    events
}
