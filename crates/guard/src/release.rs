//! Turns a run into what its customer is sent, cut down to their tier.

use serde::Serialize;
use serde_json::{Value, json};
use skillkeep_package::CaseFile;
use skillkeep_store::{Ciphertext, Keyring, StoreError, Tier, new_id};
use utoipa::ToSchema;

use crate::filter::{Place, Verdict};
use crate::{FileContent, Filter, Pass, RawFile, RawOutput, RawStep, Step, Trace};

/// The fields of a task that come from its run. Only this module makes one.
#[derive(Serialize, ToSchema)]
#[schema(value_type = ReleasedFields)]
pub struct Released(Value);

#[derive(Serialize, ToSchema)]
#[schema(as = Run)]
struct ReleasedFields {
    /// Null unless the task completed.
    output: Option<Output>,
    notices: Vec<Notice>,
    /// From the trace tier up.
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<Vec<Step>>,
    /// At the differential tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    stack: Option<Stack>,
    /// At the differential tier: the `output`, `trace` and `error` of the same task without the skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    twin: Option<Value>,
}

/// It says that a defence acted, and never on what.
#[derive(Serialize, ToSchema)]
struct Notice {
    code: &'static str,
    message: String,
}

#[derive(Serialize, ToSchema)]
pub struct Output {
    #[schema(value_type = String)]
    text: Value,
    #[schema(value_type = Vec<Value>)]
    results: Value,
    files: Vec<FileEntry>,
    /// False if anything was redacted, withheld or missing.
    complete: bool,
    #[serde(skip)]
    was_redacted: bool,
    #[serde(skip)]
    contents: Vec<ReleasedFile>,
    /// The headings in the customer's file of cases that name no field.
    #[serde(skip)]
    unused_columns: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct FileEntry {
    id: Option<String>,
    name: String,
    bytes: usize,
    state: FileState,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum FileState {
    Intact,
    Redacted,
    Withheld,
    Missing,
}

pub struct ReleasedFile {
    pub id: String,
    pub name: String,
    pub content: Vec<u8>,
}

/// The same task without the skill. It has nothing to hide, so it is never filtered.
pub struct Twin {
    /// The error is the one that a task would show.
    pub output: Result<RawOutput, Value>,
    pub steps: Vec<RawStep>,
}

/// The model, and the instructions and tools that it has without the skill.
#[derive(Serialize, ToSchema)]
pub struct Stack {
    pub model: Option<String>,
    pub instructions: &'static str,
    pub tools: &'static [Value],
}

pub struct Release {
    /// `None` if the run failed.
    pub output: Option<Output>,
    pub trace: Trace,
    pub twin: Option<Twin>,
    pub stack: Stack,
}

impl Pass<'_> {
    pub fn output(&mut self, raw: &RawOutput) -> Output {
        let (mut text, mut results) = (Value::from(raw.text.as_str()), Value::from(raw.results.as_slice()));
        let mut names: Value = raw.files.iter().map(|file| file.name.as_str()).collect();
        let mut was_redacted = self.json(&mut text, Place::Text) | self.json(&mut results, Place::Results);
        self.json(&mut names, Place::FileName);
        let name = |index: usize| names[index].as_str().unwrap_or_default();
        let released = raw.files.iter().enumerate().map(|(index, file)| self.release_file(file, name(index)));
        let (files, contents): (Vec<_>, Vec<_>) = released.unzip();
        was_redacted |= files.iter().any(|file| file.state == FileState::Redacted);
        let complete = !was_redacted && files.iter().all(|file| file.state == FileState::Intact);
        let contents = contents.into_iter().flatten().collect();
        Output { text, results, files, complete, was_redacted, contents, unused_columns: Vec::new() }
    }

    fn release_file(&mut self, file: &RawFile, name: &str) -> (FileEntry, Option<ReleasedFile>) {
        let (state, content) = match &file.content {
            FileContent::Missing => (FileState::Missing, None),
            FileContent::Unreturnable => (FileState::Withheld, None),
            FileContent::Bytes(bytes) => match self.file(bytes) {
                Verdict::Intact if name == file.name => (FileState::Intact, Some(bytes.clone())),
                Verdict::Intact => (FileState::Redacted, Some(bytes.clone())),
                Verdict::Redacted(bytes) => (FileState::Redacted, Some(bytes)),
                Verdict::Withheld => (FileState::Withheld, None),
            },
        };
        // A withheld file keeps its id, since a result may name it.
        let (id, bytes) = (Some(file.id.clone()).filter(|id| !id.is_empty()), content.as_ref().map_or(0, Vec::len));
        let released = content.map(|content| ReleasedFile { id: file.id.clone(), name: name.to_owned(), content });
        (FileEntry { id, name: name.to_owned(), bytes, state }, released)
    }
}

impl Output {
    pub fn text(&self) -> &str {
        self.text.as_str().unwrap_or_default()
    }

    /// The file is made of the customer's own cases and the filtered results, so it needs no pass of its own.
    pub fn with_results_file(mut self, cases: &CaseFile) -> Self {
        let (name, content) = cases.with_results(self.results.as_array().map_or(&[], Vec::as_slice));
        let (id, state) = (new_id("file"), if self.was_redacted { FileState::Redacted } else { FileState::Intact });
        self.files.insert(0, FileEntry { id: Some(id.clone()), name: name.to_owned(), bytes: content.len(), state });
        self.contents.push(ReleasedFile { id, name: name.to_owned(), content });
        Self { unused_columns: cases.unused_columns().into_iter().map(str::to_owned).collect(), ..self }
    }
}

impl Release {
    pub fn project(self, tier: Tier) -> (Released, Vec<ReleasedFile>) {
        let (notices, Self { mut output, trace, twin, stack }) = (self.notices(tier), self);
        let mut files = Vec::from_iter(output.iter_mut().flat_map(|output| output.contents.drain(..)));
        let fields = ReleasedFields {
            output,
            notices,
            trace: (tier >= Tier::Trace).then_some(trace.steps),
            stack: (tier >= Tier::Differential).then_some(stack),
            twin: (tier >= Tier::Differential).then(|| twin.map(|twin| twin.release(&mut files)).into()),
        };
        (Released(json!(fields)), files)
    }

    fn notices(&self, tier: Tier) -> Vec<Notice> {
        let has_file = |state| self.output.iter().flat_map(|output| &output.files).any(|file| file.state == state);
        let unused = self.output.as_ref().map_or(&[][..], |output| &output.unused_columns);
        let ignored = format!("These columns name no field, so the skill did not see them: {unused:?}.");
        let notices = [
            (
                self.output.as_ref().is_some_and(|it| it.was_redacted),
                "output_redacted",
                "Part of the output was redacted.",
            ),
            (has_file(FileState::Withheld), "file_withheld", "A file was withheld: see the files' states."),
            (has_file(FileState::Missing), "file_missing", "A file that you asked for was not made."),
            (tier >= Tier::Trace && self.trace.was_filtered, "trace_redacted", "Part of the trace was redacted."),
            (!unused.is_empty(), "columns_ignored", &ignored),
        ];
        let given = notices.into_iter().filter(|(applies, ..)| *applies);
        given.map(|(_, code, message)| Notice { code, message: message.to_owned() }).collect()
    }
}

impl Twin {
    fn release(self, files: &mut Vec<ReleasedFile>) -> Value {
        let (filter, mut trace) = (Filter::new(None, Default::default(), None, &[]), Trace::default());
        for step in &self.steps {
            trace.add(step, &filter);
        }
        let mut output = self.output.map(|raw| filter.pass(None).output(&raw));
        files.extend(output.iter_mut().flat_map(|output| output.contents.drain(..)));
        json!({"output": output.as_ref().ok(), "trace": trace.steps, "error": output.as_ref().err()})
    }
}

impl Released {
    /// One of `output`, `notices`, `trace`, `twin` and `stack`, or null.
    pub fn field(&self, name: &str) -> &Value {
        &self.0[name]
    }

    pub fn add_notice(&mut self, code: &'static str, message: &str) {
        if let Some(notices) = self.0["notices"].as_array_mut() {
            notices.push(json!(Notice { code, message: message.to_owned() }));
        }
    }

    /// What a task shows before its run has ended, or if it never does.
    pub fn nothing(tier: Tier, stack: Stack) -> Self {
        Release { output: None, trace: Trace::default(), twin: None, stack }.project(tier).0
    }

    pub fn encrypt(&self, keyring: &Keyring, task_id: &str) -> Result<Ciphertext, StoreError> {
        keyring.encrypt_json(&context(task_id), self)
    }

    pub fn decrypt(keyring: &Keyring, task_id: &str, released: &Ciphertext) -> Result<Self, StoreError> {
        keyring.decrypt_json(&context(task_id), released).map(Self)
    }
}

fn context(task_id: &str) -> String {
    format!("{task_id}/released")
}
