//! A task's events as a response and its stream. The same events always give the same stream, so it can be replayed.

use serde::Serialize;
use serde_json::{Map, Value, json};
use skillkeep_store::{Announcement, Status};
use skillkeep_tasks::{TaskEvent, TaskView};
use utoipa::ToSchema;

use super::tokens;

/// OpenAI's response object.
#[derive(Serialize, ToSchema)]
#[schema(as = Response)]
pub(super) struct ResponseView {
    id: String,
    object: &'static str,
    created_at: i64,
    completed_at: Option<i64>,
    /// `queued`, `in_progress`, `completed`, `failed` or `cancelled`.
    status: &'static str,
    model: String,
    background: bool,
    instructions: Option<String>,
    previous_response_id: Option<String>,
    #[schema(value_type = Object)]
    metadata: Map<String, Value>,
    /// Each step of the trace as an `mcp_call`, and each `message`. The last message is the answer.
    #[schema(value_type = Vec<Object>)]
    output: Vec<Value>,
    error: Option<Value>,
    incomplete_details: Option<Value>,
    /// Tokens, estimated from the text that you sent and received.
    usage: Option<Value>,
    parallel_tool_calls: bool,
    tool_choice: &'static str,
    tools: Vec<Value>,
    /// Once it has ended: the task behind it, with its results, notices and twin.
    task: Option<TaskView>,
}

pub(super) struct Replay {
    pub response: ResponseView,
    /// What the ids of its parts share.
    stem: String,
    input_bytes: usize,
    output_bytes: usize,
    /// The text so far of the message that is being written.
    message: Option<String>,
    events: Vec<Value>,
    event_count: usize,
}

/// The id of the task behind a response's id, or a container's.
pub(super) fn task_id(id: &str) -> String {
    format!("task_{}", id.split_once('_').map_or(id, |(_, stem)| stem))
}

fn text_part(text: &str, annotations: &[Value]) -> Value {
    json!({"type": "output_text", "text": text, "annotations": annotations, "logprobs": []})
}

impl Replay {
    /// Takes only what never changes from the task, which may have any status.
    pub(super) fn of(task: TaskView) -> Self {
        let (model, instructions, background, input_bytes) = match task.asked {
            Some(asked) => (asked.skill, asked.instructions, asked.is_background, asked.text_bytes),
            None => (task.skill, None, false, 0),
        };
        let response = ResponseView {
            id: Announcement::Response.id_of(&task.id),
            object: "response",
            created_at: task.created_at,
            completed_at: None,
            status: if background { "queued" } else { "in_progress" },
            model,
            background,
            instructions,
            previous_response_id: task.previous_task.map(|id| Announcement::Response.id_of(&id)),
            metadata: task.metadata.unwrap_or_default(),
            output: Vec::new(),
            error: None,
            incomplete_details: None,
            usage: None,
            parallel_tool_calls: false,
            tool_choice: "auto",
            tools: Vec::new(),
            task: None,
        };
        let stem = task.id.trim_start_matches("task_").to_owned();
        Self { response, stem, input_bytes, output_bytes: 0, message: None, events: Vec::new(), event_count: 0 }
    }

    /// The stream's events for this one of the task.
    pub(super) fn add(&mut self, event: TaskEvent) -> Vec<Value> {
        if event.sequence_number == 1 {
            self.emit("created", json!({"response": self.response}));
        } else if let Some(task) = event.task {
            self.end(task);
        } else if let Some(text) = event.text {
            if text.starts_message() {
                self.close_remark();
            }
            self.write(text.text());
        } else if let Some(step) = event.step {
            self.close_remark();
            self.add_step(step.fields());
        } else if event.status == Some(Status::Running) && self.event_count == 1 {
            self.response.status = "in_progress";
            self.emit("in_progress", json!({"response": self.response}));
        }
        std::mem::take(&mut self.events)
    }

    fn emit(&mut self, kind: &str, mut event: Value) {
        (event["type"], event["sequence_number"]) = (format!("response.{kind}").into(), self.event_count.into());
        self.event_count += 1;
        self.events.push(event);
    }

    /// That of the item that is being added.
    fn item_id(&self, prefix: &str) -> String {
        format!("{prefix}_{}_{}", self.stem, self.response.output.len())
    }

    fn emit_on_text(&mut self, kind: &str, mut event: Value) {
        event["item_id"] = self.item_id("msg").into();
        (event["output_index"], event["content_index"]) = (self.response.output.len().into(), 0.into());
        self.emit(kind, event);
    }

    fn emit_item(&mut self, stage: &str, item: &Value) {
        self.emit(&format!("output_item.{stage}"), json!({"output_index": self.response.output.len(), "item": item}));
    }

    /// A `function_call` would ask the client to run it. This is the item for a call that the server made.
    fn add_step(&mut self, step: &Value) {
        let item = json!({
            "type": "mcp_call", "id": self.item_id("mcp"), "server_label": "skillkeep", "name": step["tool"],
            "arguments": step.get("arguments").map_or("{}".to_owned(), Value::to_string), "output": step["result"],
            "status": if step["status"] == "ok" { "completed" } else { "failed" },
        });
        ["added", "done"].into_iter().for_each(|stage| self.emit_item(stage, &item));
        self.response.output.push(item);
    }

    fn message_item(&self, status: &str, content: Value) -> Value {
        json!({"type": "message", "id": self.item_id("msg"), "role": "assistant", "status": status, "content": content})
    }

    fn write(&mut self, delta: &str) {
        if self.message.is_none() {
            self.emit_item("added", &self.message_item("in_progress", json!([])));
            self.emit_on_text("content_part.added", json!({"part": text_part("", &[])}));
        }
        self.message.get_or_insert_default().push_str(delta);
        self.output_bytes += delta.len();
        if !delta.is_empty() {
            self.emit_on_text("output_text.delta", json!({"delta": delta, "logprobs": []}));
        }
    }

    fn close_remark(&mut self) {
        self.close_message("completed", "commentary", &[]);
    }

    fn close_message(&mut self, status: &str, phase: &str, annotations: &[Value]) {
        let Some(text) = self.message.take() else { return };
        for (index, annotation) in annotations.iter().enumerate() {
            self.emit_on_text(
                "output_text.annotation.added",
                json!({"annotation_index": index, "annotation": annotation}),
            );
        }
        let part = text_part(&text, annotations);
        self.emit_on_text("output_text.done", json!({"text": text, "logprobs": []}));
        self.emit_on_text("content_part.done", json!({"part": part}));
        let mut item = self.message_item(status, json!([part]));
        item["phase"] = phase.into();
        self.emit_item("done", &item);
        self.response.output.push(item);
    }

    fn end(&mut self, task: TaskView) {
        if task.status == Status::Completed {
            let answer = task.answer();
            let rest = answer.strip_prefix(self.message.as_deref().unwrap_or_default());
            if rest.is_none() {
                self.close_remark();
            }
            self.write(rest.unwrap_or(&answer));
            self.close_message("completed", "final_answer", &self.citations(&task, &answer));
        }
        self.close_message("incomplete", "commentary", &[]);
        let (input, output) = (tokens(self.input_bytes), tokens(self.output_bytes));
        self.response.usage = Some(json!({
            "input_tokens": input, "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": output, "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": input + output,
        }));
        // The stream has no event for a cancellation.
        let kind = if task.status == Status::Cancelled { "incomplete" } else { task.status.as_str() };
        (self.response.status, self.response.error) = (task.status.as_str(), task.error.clone());
        self.response.completed_at = task.finished_at.filter(|_| task.status == Status::Completed);
        self.response.task = Some(task);
        self.emit(kind, json!({"response": self.response}));
    }

    /// Each marks where the answer names its file, or else the answer's end.
    fn citations(&self, task: &TaskView, answer: &str) -> Vec<Value> {
        let cite = |file: skillkeep_tasks::ReturnedFile<'_>| {
            let (start, end) =
                answer.find(file.name).map_or((answer.len(), answer.len()), |at| (at, at + file.name.len()));
            json!({
                "type": "container_file_citation", "container_id": format!("cntr_{}", self.stem), "file_id": file.id,
                "filename": file.name, "start_index": answer[..start].chars().count(), "end_index": answer[..end].chars().count(),
            })
        };
        task.files().into_iter().map(cite).collect()
    }
}
