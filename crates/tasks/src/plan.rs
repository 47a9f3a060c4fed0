//! A checked task, as it is stored for a worker.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillkeep_agent::InputFile;
use skillkeep_guard::QUICK_BYTES;
use skillkeep_store::{Content, Store};

use crate::conversation::Turn;
use crate::{Problem, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub work: Work,
    pub files: Vec<PlacedFile>,
    /// `None` for the skill's owner.
    pub grant_id: Option<String>,
    pub streams_text: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    FreeText {
        input: String,
        collect: Vec<String>,
        turns: Vec<Turn>,
    },
    /// `cases_file` is the id of the file that the cases came in.
    Operation {
        name: String,
        cases: Vec<Value>,
        cases_file: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlacedFile {
    pub id: String,
    pub path: String,
    /// Whether a follow-up inherits it from the output of a task that was screened.
    pub is_answer: bool,
}

impl Plan {
    pub(crate) fn context(task_id: &str) -> String {
        format!("{task_id}/request")
    }

    pub(crate) async fn read(store: &Store, task_id: &str) -> Result<Option<Self>> {
        let stored = store.task_content(task_id, Content::Request).await?;
        Ok(stored.map(|it| store.keyring.decrypt_json(&Self::context(task_id), &it)).transpose()?)
    }

    /// Of the input and all earlier turns.
    pub(crate) fn text_bytes(&self) -> usize {
        match &self.work {
            Work::FreeText { input, turns, .. } => {
                input.len() + turns.iter().map(|turn| turn.text.len()).sum::<usize>()
            }
            Work::Operation { .. } => 0,
        }
    }

    /// Whether it is a few words and nothing else.
    pub(crate) fn is_short(&self) -> bool {
        matches!(&self.work, Work::FreeText { collect, .. } if collect.is_empty())
            && self.files.is_empty()
            && self.text_bytes() <= QUICK_BYTES
    }

    pub(crate) fn cases(&self) -> &[Value] {
        match &self.work {
            Work::Operation { cases, .. } => cases,
            Work::FreeText { .. } => &[],
        }
    }

    pub(crate) fn turns(&self) -> &[Turn] {
        match &self.work {
            Work::FreeText { turns, .. } => turns,
            Work::Operation { .. } => &[],
        }
    }

    /// All that the customer wrote, other than their files' content, with the earlier turns that are wanted.
    pub(crate) fn texts(&self, is_wanted: impl Fn(&&Turn) -> bool) -> Vec<Cow<'_, str>> {
        let mut texts: Vec<Cow<'_, str>> = self.files.iter().map(|file| Cow::from(&file.path)).collect();
        if let Work::FreeText { input, collect, turns } = &self.work {
            texts.extend(
                collect
                    .iter()
                    .chain(turns.iter().filter(is_wanted).map(|turn| &turn.text))
                    .chain([input])
                    .map(Cow::from),
            );
        }
        let mut pending: Vec<&Value> = self.cases().iter().rev().collect();
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => texts.push(text.into()),
                Value::Number(number) => texts.push(number.to_string().into()),
                Value::Array(items) => pending.extend(items.iter().rev()),
                Value::Object(fields) => {
                    texts.extend(fields.keys().map(Cow::from));
                    pending.extend(fields.values().rev());
                }
                _ => {}
            }
        }
        texts
    }

    pub(crate) async fn read_files(&self, store: &Store, tenant_id: &str) -> Result<Vec<InputFile>> {
        let mut files = Vec::new();
        for PlacedFile { id, path, .. } in &self.files {
            let file = store.file(tenant_id, id).await?.ok_or_else(|| Problem::not_found("file"))?;
            files.push(InputFile { id: id.clone(), path: path.clone(), content: store.file_content(&file).await? });
        }
        Ok(files)
    }
}
