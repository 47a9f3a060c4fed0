//! Keeps each finished step, so that an interrupted assessment pays for none twice.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use skillkeep_agent::Allowance;
use skillkeep_store::Tokens;
use skillkeep_tasks::Problem;
use utoipa::ToSchema;

use crate::error::{Result, Stop};

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// A digest of all that every step depends on.
    run: String,
    pub key: String,
    value: Value,
    /// By the whole run so far.
    spent: Tokens,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = AssessmentProgress)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
    pub step: String,
}

/// Where an assessment keeps its steps, and shows how far it is.
pub trait Record {
    fn keep(&self, entry: Entry) -> LocalBoxFuture<'_, std::result::Result<(), Problem>>;
    fn show(&self, progress: Progress);
    /// Called with the tokens that were spent since the last call.
    fn charge(&self, _tokens: Tokens) {}
}

pub(crate) struct Journal<'a> {
    run: String,
    finished: HashMap<String, Value>,
    record: &'a dyn Record,
    pub allowance: Arc<Allowance>,
    charged: std::cell::Cell<Tokens>,
}

pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

impl<'a> Journal<'a> {
    /// Entries of another `run` are passed over.
    pub(crate) fn new(run: String, mut entries: Vec<Entry>, token_budget: u64, record: &'a dyn Record) -> Self {
        entries.retain(|entry| entry.run == run);
        let spent = entries.iter().map(|entry| entry.spent).max_by_key(|it| it.input + it.output).unwrap_or_default();
        let finished = entries.into_iter().map(|entry| (entry.key, entry.value)).collect();
        Self { run, finished, record, allowance: Arc::new(Allowance::new(token_budget, spent)), charged: spent.into() }
    }

    /// `step` names all that the work depends on, besides the run.
    pub(crate) async fn once<T: Serialize + DeserializeOwned>(
        &self,
        step: Value,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let key = digest(format!("{}{step}", self.run));
        // What another release wrote in another shape is done again.
        if let Some(known) = self.finished.get(&key).and_then(|value| T::deserialize(value).ok()) {
            return Ok(known);
        }
        let done = Box::pin(work).await;
        let spent = self.charge();
        // A call that was refused looks like a failed task, which would pass for a defence.
        if self.allowance.has_refused() {
            return Err(Stop::TokensSpent);
        }
        let done = done?;
        self.record.keep(Entry { run: self.run.clone(), key, value: serde_json::to_value(&done)?, spent }).await?;
        Ok(done)
    }

    /// Keeps what unfinished steps spent too, or each try would have the same tokens again. Returns the total.
    pub(crate) async fn close(&self) -> Result<Tokens> {
        let spent = self.charge();
        self.record.keep(Entry { run: self.run.clone(), key: "spent".to_owned(), value: Value::Null, spent }).await?;
        Ok(spent)
    }

    /// Returns all that the run has spent.
    fn charge(&self) -> Tokens {
        let now = self.allowance.spent();
        let before = self.charged.replace(now);
        let (input, output, cost) = (now.input - before.input, now.output - before.output, now.cost - before.cost);
        self.record.charge(Tokens { input, output, cost });
        now
    }
}
