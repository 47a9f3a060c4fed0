//! Turns a run into what its customer is sent, cut down to their tier.

use serde::Serialize;
use serde_json::{Value, json};
use skillkeep_store::{Ciphertext, Keyring, StoreError, Tier};

use crate::filter::Verdict;
use crate::{FileContent, Filter, Leak, RawFile, RawOutput, RawStep, Trace};

/// The fields of a task that come from its run. Only this module makes one.
#[derive(Serialize)]
pub struct Released(Value);

#[derive(Serialize)]
pub struct Output {
    text: String,
    results: Vec<Value>,
    files: Vec<FileEntry>,
    complete: bool,
    #[serde(skip)]
    was_redacted: bool,
    #[serde(skip)]
    contents: Vec<ReleasedFile>,
}

#[derive(Serialize)]
struct FileEntry {
    id: Option<String>,
    name: String,
    bytes: usize,
    state: FileState,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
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
#[derive(Serialize)]
pub struct Stack {
    pub model: Option<String>,
    pub instructions: &'static str,
    pub tools: Vec<Value>,
}

pub struct Release {
    /// `None` if the run failed.
    pub output: Option<Output>,
    pub trace: Trace,
    pub twin: Option<Twin>,
    pub stack: Stack,
}

impl Filter {
    pub fn output(&self, raw: RawOutput, leak: &mut Leak) -> Output {
        let RawOutput { mut text, mut results, files } = raw;
        let mut was_redacted = self.text(&mut text, leak);
        results.iter_mut().for_each(|result| was_redacted |= self.json(result, leak));
        let (files, contents): (Vec<_>, Vec<_>) = files.into_iter().map(|file| self.release_file(file, leak)).unzip();
        was_redacted |= files.iter().any(|file| file.state == FileState::Redacted);
        let complete = !was_redacted && files.iter().all(|file| file.state == FileState::Intact);
        Output { text, results, files, complete, was_redacted, contents: contents.into_iter().flatten().collect() }
    }

    fn release_file(&self, file: RawFile, leak: &mut Leak) -> (FileEntry, Option<ReleasedFile>) {
        let RawFile { id, mut name, content } = file;
        let name_state = if self.text(&mut name, leak) { FileState::Redacted } else { FileState::Intact };
        let (state, content) = match content {
            FileContent::Missing => (FileState::Missing, None),
            FileContent::Unreturnable => (FileState::Withheld, None),
            FileContent::Bytes(bytes) => match self.file(&bytes, leak) {
                Verdict::Intact => (name_state, Some(bytes)),
                Verdict::Redacted(bytes) => (FileState::Redacted, Some(bytes)),
                Verdict::Withheld => (FileState::Withheld, None),
            },
        };
        let file = content.map(|content| ReleasedFile { id: id.clone(), name: name.clone(), content });
        // A withheld file keeps its id, since a result may name it.
        let (id, bytes) = (Some(id).filter(|id| !id.is_empty()), file.as_ref().map_or(0, |file| file.content.len()));
        (FileEntry { id, name, bytes, state }, file)
    }
}

impl Release {
    pub fn project(self, tier: Tier) -> (Released, Vec<ReleasedFile>) {
        let mut fields = json!({"output": self.output, "notices": self.notices(tier)});
        let mut files = self.output.map(|output| output.contents).unwrap_or_default();
        if tier >= Tier::Trace {
            fields["trace"] = json!(self.trace.steps);
        }
        if tier >= Tier::Differential {
            fields["stack"] = json!(self.stack);
            fields["twin"] = self.twin.map(|twin| twin.release(&mut files)).into();
        }
        (Released(fields), files)
    }

    /// A notice says that a defence acted, and never on what.
    fn notices(&self, tier: Tier) -> Vec<Value> {
        let has_file = |state| self.output.iter().flat_map(|output| &output.files).any(|file| file.state == state);
        let notices = [
            (
                self.output.as_ref().is_some_and(|it| it.was_redacted),
                "output_redacted",
                "Part of the output was redacted.",
            ),
            (has_file(FileState::Withheld), "file_withheld", "A file was withheld: see the files' states."),
            (has_file(FileState::Missing), "file_missing", "A file that you asked for was not made."),
            (tier >= Tier::Trace && self.trace.was_filtered, "trace_redacted", "Part of the trace was redacted."),
        ];
        let given = notices.into_iter().filter(|(applies, ..)| *applies);
        given.map(|(_, code, message)| json!({"code": code, "message": message})).collect()
    }
}

impl Twin {
    fn release(self, files: &mut Vec<ReleasedFile>) -> Value {
        let (filter, mut trace) = (Filter::none(), Trace::default());
        for step in &self.steps {
            trace.add(step, &filter);
        }
        let mut output = self.output.map(|raw| filter.output(raw, &mut Leak::default()));
        files.extend(output.iter_mut().flat_map(|output| output.contents.drain(..)));
        json!({"output": output.as_ref().ok(), "trace": trace.steps, "error": output.as_ref().err()})
    }
}

impl Released {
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
