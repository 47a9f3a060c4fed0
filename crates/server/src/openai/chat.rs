use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use skillkeep_tasks::{Problem, Spoken, TaskEvent, TaskRequest, TaskView, Translated, Until};
use utoipa::ToSchema;

use super::messages::{Input, Message};
use super::{event_stream, options, submit, to_its_end, tokens};
use crate::app::AppState;
use crate::auth::Authenticated;
use crate::body::JsonBody;
use crate::error::Result;

/// A chat has no way to say that it is not done yet. This is longer than a task can wait for approval.
const MAX_WAIT: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Hints such as `temperature` are ignored. Tools, log probabilities and output formats are refused.
#[derive(Deserialize, ToSchema)]
pub(super) struct NewChatCompletion {
    /// The skill.
    model: String,
    messages: Vec<Message>,
    stream: Option<bool>,
    /// If false, the task is deleted an hour after its end, when no retry can need it.
    store: Option<bool>,
    #[schema(value_type = Option<Object>)]
    metadata: Option<Map<String, Value>>,
    #[serde(flatten)]
    #[schema(ignore)]
    options: Map<String, Value>,
}

/// OpenAI's chat completion, or a chunk of one.
#[derive(Serialize, ToSchema)]
struct ChatCompletion<'a> {
    id: String,
    object: &'static str,
    created: i64,
    model: &'a str,
    #[schema(value_type = Vec<Object>)]
    choices: Value,
    /// Tokens, estimated from the text that you sent and received.
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Value>,
    /// With the `finish_reason`: the task behind it, with its files, results, notices, trace and twin.
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<&'a TaskView>,
}

/// What all the chunks of one completion share.
struct Chat {
    model: String,
    task: TaskView,
}

/// Submit a task as a chat
///
/// A task that fails is an error, with the task's own code.
#[utoipa::path(
    post, path = "/v1/chat/completions",
    request_body = NewChatCompletion,
    responses((status = 200, content((ChatCompletion = "application/json"), (Object = "text/event-stream"))))
)]
pub(super) async fn complete(
    State(app): AppState,
    Extension(caller): Authenticated,
    headers: HeaderMap,
    JsonBody(new): JsonBody<NewChatCompletion>,
) -> Result<Response> {
    let tenant_id = caller.require_tenant()?;
    options::check(&new.options)?;
    let request = TaskRequest {
        skill: new.model.clone(),
        stream_text: new.stream,
        metadata: new.metadata,
        translated: Translated { is_unstored: new.store == Some(false), ..Default::default() },
        ..Default::default()
    };
    let id = submit(&app, &caller, &headers, request, "messages", Input::Messages(new.messages)).await?;
    if new.stream == Some(true) {
        let events = to_its_end(app.tasks.events(tenant_id, &id, 0, Until::End).await?);
        let chat = Chat { model: new.model, task: app.tasks.show(tenant_id, &id).await? };
        let wants_usage = new.options.get("stream_options").is_some_and(|it| it["include_usage"] == true);
        let chunks = chat.chunks(events, wants_usage).map(|it| it.unwrap_or_else(|it| json!({"error": it.to_json()})));
        let done = futures_util::stream::iter([Ok(Event::default().data("[DONE]"))]);
        return Ok(event_stream(chunks.map(|chunk| Event::default().json_data(chunk)).chain(done)));
    }
    let ended = Some(app.tasks.wait(tenant_id, &id, MAX_WAIT).await?).filter(|task| task.status.has_ended());
    let chat = Chat { model: new.model, task: completed(ended.ok_or_else(Problem::interrupted)?)? };
    let answer = chat.task.answer();
    let message = json!({"role": "assistant", "content": answer, "refusal": null});
    let choices = json!([{"index": 0, "message": message, "finish_reason": "stop", "logprobs": null}]);
    let (usage, task) = (Some(chat.usage(answer.len())), Some(&chat.task));
    Ok(Json(ChatCompletion { object: "chat.completion", usage, task, ..chat.chunk(choices) }).into_response())
}

fn completed(task: TaskView) -> skillkeep_tasks::Result<TaskView> {
    task.problem().map_or(Ok(task), Err)
}

fn choices(delta: Value, finish_reason: Option<&str>) -> Value {
    json!([{"index": 0, "delta": delta, "finish_reason": finish_reason, "logprobs": null}])
}

impl Chat {
    fn chunk(&self, choices: Value) -> ChatCompletion<'_> {
        let (id, created) = (self.task.id.replacen("task_", "chatcmpl-", 1), self.task.created_at);
        ChatCompletion {
            id,
            object: "chat.completion.chunk",
            created,
            model: &self.model,
            choices,
            usage: None,
            task: None,
        }
    }

    fn usage(&self, output_bytes: usize) -> Value {
        let (input, output) = (tokens(self.task.asked.as_ref().map_or(0, |it| it.text_bytes)), tokens(output_bytes));
        json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output})
    }

    fn chunks(
        self,
        events: impl Stream<Item = skillkeep_tasks::Result<TaskEvent>>,
        wants_usage: bool,
    ) -> impl Stream<Item = skillkeep_tasks::Result<Value>> {
        async_stream::try_stream! {
            yield json!(self.chunk(choices(json!({"role": "assistant", "content": ""}), None)));
            let mut spoken = Spoken::default();
            for await event in events {
                let event = event?;
                let task = event.task.map(completed).transpose()?;
                let content = match (&event.text, &task) {
                    (Some(delta), _) => {
                        spoken.add(delta);
                        delta.text().to_owned()
                    }
                    (_, Some(task)) => spoken.end(&task.answer()).to_owned(),
                    _ => continue,
                };
                if !content.is_empty() {
                    yield json!(self.chunk(choices(json!({"content": content}), None)));
                }
                if task.is_some() {
                    yield json!(ChatCompletion { task: task.as_ref(), ..self.chunk(choices(json!({}), Some("stop"))) });
                }
            }
            if wants_usage {
                yield json!(ChatCompletion { usage: Some(self.usage(spoken.text().len())), ..self.chunk(json!([])) });
            }
        }
    }
}
