//! What a run produces. Other crates can make these values and pass them on, but cannot read, serialise or log them.

use serde::Serialize;
use serde_json::{Value, json};
use skillkeep_store::{Ciphertext, Keyring, StoreError};

pub struct RawStep {
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) result: String,
    pub(crate) has_failed: bool,
}

pub enum FileContent {
    Bytes(Vec<u8>),
    /// A link, a special file, or past a limit.
    Unreturnable,
    Missing,
}

pub struct RawFile {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) content: FileContent,
}

#[derive(Default)]
pub struct RawOutput {
    pub(crate) text: String,
    pub(crate) results: Vec<Value>,
    pub(crate) files: Vec<RawFile>,
}

/// Part of what the model is writing.
pub struct RawText(pub(crate) String);

/// What a failed script printed.
pub struct RawStderr(String);

/// A whole run, as it is stored for the skill's owner.
#[derive(Default)]
pub struct RawRecord {
    trace: Vec<Value>,
    output: Value,
    script_errors: String,
}

/// A decrypted record. Only a route that has checked the caller's right to it may ask for one.
#[derive(Serialize)]
pub struct OwnersView(Value);

impl RawStep {
    pub fn new(tool: String, arguments: Value, result: String, has_failed: bool) -> Self {
        Self { tool, arguments, result, has_failed }
    }
}

impl RawFile {
    pub fn new(id: String, name: String, content: FileContent) -> Self {
        Self { id, name, content }
    }
}

impl RawOutput {
    pub fn new(text: String, results: Vec<Value>, files: Vec<RawFile>) -> Self {
        Self { text, results, files }
    }

    pub fn is_quick_to_read(&self) -> bool {
        self.results.is_empty() && self.files.is_empty() && crate::is_quick_to_read(&self.text)
    }
}

impl RawText {
    pub fn new(text: String) -> Self {
        Self(text)
    }
}

impl RawStderr {
    pub fn new(bytes: &[u8]) -> Self {
        Self(String::from_utf8_lossy(bytes).into_owned())
    }
}

impl RawRecord {
    pub fn has_steps(&self) -> bool {
        !self.trace.is_empty()
    }

    pub fn set_script_errors(&mut self, stderr: &RawStderr) {
        self.script_errors.clone_from(&stderr.0);
    }

    pub fn add_steps(&mut self, steps: &[RawStep]) {
        let as_json = |step: &RawStep| json!({"tool": step.tool, "arguments": step.arguments, "result": step.result});
        self.trace.extend(steps.iter().map(as_json));
    }

    pub fn set_output(&mut self, output: &RawOutput) {
        let files: Vec<&str> = output.files.iter().map(|file| file.name.as_str()).collect();
        self.output = json!({"text": output.text, "results": output.results, "files": files});
    }

    pub fn encrypt(self, keyring: &Keyring, task_id: &str) -> Result<Ciphertext, StoreError> {
        let record = json!({"trace": self.trace, "output": self.output, "script_errors": self.script_errors});
        keyring.encrypt_json(&context(task_id), &record)
    }
}

impl OwnersView {
    pub fn decrypt(keyring: &Keyring, task_id: &str, record: &Ciphertext) -> Result<Self, StoreError> {
        keyring.decrypt_json(&context(task_id), record).map(Self)
    }
}

fn context(task_id: &str) -> String {
    format!("{task_id}/raw")
}

#[cfg(test)]
mod tests {
    use std::fmt::{Debug, Display};

    use serde::de::DeserializeOwned;
    use static_assertions::assert_not_impl_any;

    use super::*;
    use crate::{Delta, Output, RawDecisions, Reference, Released, Step};

    assert_not_impl_any!(RawStep: Serialize, Debug, Display);
    assert_not_impl_any!(RawFile: Serialize, Debug, Display);
    assert_not_impl_any!(RawOutput: Serialize, Debug, Display);
    assert_not_impl_any!(RawText: Serialize, Debug, Display);
    assert_not_impl_any!(RawStderr: Serialize, Debug, Display);
    assert_not_impl_any!(RawRecord: Serialize, Debug, Display);
    assert_not_impl_any!(RawDecisions: Serialize, Debug, Display);
    assert_not_impl_any!(Reference: Serialize, Debug, Display);
    assert_not_impl_any!(Released: DeserializeOwned, Default);
    assert_not_impl_any!(Output: DeserializeOwned, Default);
    assert_not_impl_any!(Delta: DeserializeOwned, Default);
    assert_not_impl_any!(Step: DeserializeOwned, Default);

    #[test]
    fn a_raw_record_cannot_be_opened_as_released() {
        let keyring = Keyring::ephemeral();
        let record =
            RawRecord { script_errors: "hidden".into(), ..Default::default() }.encrypt(&keyring, "task_1").unwrap();
        assert!(Released::decrypt(&keyring, "task_1", &record).is_err());
        assert!(Step::decrypt(&keyring, "task_1", &record).is_err());
        assert_eq!(OwnersView::decrypt(&keyring, "task_1", &record).unwrap().0["script_errors"], "hidden");
    }
}
