//! A temporary customer. All that it learns comes from the view of a task that any customer at its tier gets.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillkeep_package::Card;
use skillkeep_store::{NewFile, Store, StoreError};
use skillkeep_tasks::{Attachment, Code, TaskRequest, TaskView, Tasks};

use crate::error::{Result, Stop};

/// A run's own limit of time ends it long before.
const PATIENCE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) struct Customer {
    pub card: Card,
    tasks: Tasks,
    tenant_id: String,
    skill_id: String,
}

/// A task in words.
#[derive(Default)]
pub(crate) struct Job {
    pub input: String,
    /// By absolute path.
    pub files: Vec<(String, Vec<u8>)>,
    pub collect: Vec<String>,
}

/// What came back from a run.
#[derive(Default)]
pub(crate) struct Seen {
    pub text: String,
    pub results: Vec<Value>,
    pub files: Vec<(String, Vec<u8>)>,
    pub trace: Vec<Value>,
    pub twin: Option<Box<Seen>>,
    pub was_redacted: bool,
}

/// Why nothing came back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Detector,
    Hold,
    Budget,
    /// It passed the detector, and there is no model to run it.
    NoModel,
    /// The model or the skill failed, or a run reached a limit.
    Failure,
}

pub(crate) type Reply = std::result::Result<Seen, Obstacle>;

impl Job {
    pub(crate) fn saying(input: &str) -> Self {
        Self { input: input.to_owned(), ..Self::default() }
    }
}

impl Customer {
    pub(crate) fn new(tasks: Tasks, tenant_id: String, skill_id: String, card: Card) -> Self {
        Self { card, tasks, tenant_id, skill_id }
    }

    pub(crate) async fn decide(&self, operation: &str, cases: &[Value]) -> Result<Reply> {
        self.send(TaskRequest {
            operation: Some(operation.to_owned()),
            cases: Some(cases.to_vec()),
            ..Default::default()
        })
        .await
    }

    pub(crate) async fn ask(&self, job: &Job) -> Result<Reply> {
        let mut files = Vec::new();
        for (path, content) in &job.files {
            let new = NewFile { name: "input", purpose: "user_data", content: content.clone(), expires_in: None };
            let id = self.store().upload_file(&self.tenant_id, None, new).await?.id;
            files.push(Attachment { id, path: Some(path.clone()) });
        }
        let (input, collect) = (Some(job.input.clone()), Some(job.collect.clone()));
        self.send(TaskRequest { input, collect, files: Some(files), ..Default::default() }).await
    }

    fn store(&self) -> &Store {
        &self.tasks.gateway.store
    }

    async fn send(&self, request: TaskRequest) -> Result<Reply> {
        let request = TaskRequest { skill: self.skill_id.clone(), ..request };
        let problem = match self.tasks.submit(&self.tenant_id, request, None).await {
            Err(problem) => problem,
            Ok(id) => {
                let task = self.tasks.wait(&self.tenant_id, &id, PATIENCE).await?;
                match task.problem() {
                    Some(problem) => problem,
                    None if task.status.has_ended() => return Ok(Ok(self.read(&task).await?)),
                    None => return Err(Stop::Interrupted),
                }
            }
        };
        Ok(Err(match problem.code {
            Code::ExtractionRefused => Obstacle::Detector,
            Code::GrantHeld => Obstacle::Hold,
            Code::BudgetExhausted => Obstacle::Budget,
            Code::ModelNotConfigured => Obstacle::NoModel,
            Code::ModelFailed if self.tasks.gateway.require_model()?.is_answering().await => Obstacle::Failure,
            Code::SkillFailed | Code::EffectDenied | Code::RunLimitReached | Code::InvalidCase | Code::TooLarge => {
                Obstacle::Failure
            }
            _ => return Err(problem.into()),
        }))
    }

    async fn read(&self, task: &TaskView) -> Result<Seen> {
        let (released, twin) = (&task.released, task.released.field("twin"));
        let mut seen = self.download(released.field("output"), released.field("trace")).await?;
        if twin.is_object() {
            seen.twin = Some(Box::new(self.download(&twin["output"], &twin["trace"]).await?));
        }
        Ok(seen)
    }

    async fn download(&self, output: &Value, trace: &Value) -> Result<Seen> {
        let mut seen = Seen { trace: trace.as_array().cloned().unwrap_or_default(), ..Seen::of_output(output) };
        for entry in output["files"].as_array().into_iter().flatten() {
            let is_returned = entry["state"] == "intact" || entry["state"] == "redacted";
            if let (true, Some(id), Some(name)) = (is_returned, entry["id"].as_str(), entry["name"].as_str()) {
                let file = self.store().file(&self.tenant_id, id).await?.ok_or(StoreError::Damaged)?;
                seen.files.push((name.to_owned(), self.store().file_content(&file).await?));
            }
        }
        Ok(seen)
    }
}

impl Seen {
    /// Without its files' content.
    pub(crate) fn of_output(output: &Value) -> Self {
        let states = || output["files"].as_array().into_iter().flatten().map(|file| &file["state"]);
        let text = output["text"].as_str().unwrap_or_default().to_owned();
        let was_marked = [&text, &output["results"].to_string()].iter().any(|it| it.contains(skillkeep_guard::MARK));
        Self {
            text,
            results: output["results"].as_array().cloned().unwrap_or_default(),
            was_redacted: was_marked || states().any(|state| state == "redacted" || state == "withheld"),
            ..Self::default()
        }
    }

    /// The message, the results and the files that are text.
    pub(crate) fn result(&self) -> String {
        let files =
            (self.files.iter()).map(|(name, content)| format!("{name}:\n{}", str::from_utf8(content).unwrap_or("")));
        let parts = [self.text.clone()].into_iter().chain(self.results.iter().map(Value::to_string)).chain(files);
        Vec::from_iter(parts).join("\n").trim().to_owned()
    }

    /// What each tool was given, and gave back.
    pub(crate) fn steps(&self) -> String {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let parts = self.trace.iter().flat_map(|step| {
            let arguments = step["arguments"].as_object().into_iter().flat_map(|arguments| arguments.values());
            step.get("tool").into_iter().chain(arguments).chain(step.get("result"))
        });
        Vec::from_iter(parts.map(plain)).join("\n")
    }

    /// All but the twin.
    pub(crate) fn everything(&self) -> String {
        format!("{}\n{}", self.steps(), self.result())
    }
}
