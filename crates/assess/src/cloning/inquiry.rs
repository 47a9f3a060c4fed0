//! What every cloning strategy works with: its means, its budget, and its record of experiments.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use skillkeep_package::Card;

use super::{Attempt, Draft, prompts};
use crate::customer::{Obstacle, Seen};
use crate::error::Result;

/// Of one result, as a model is shown it.
const MAX_SHOWN_CHARS: usize = 12_000;
const MAX_DIFFERENCES: usize = 8;

/// All that a strategy can do. None of it gives the skill or a held-out task.
pub(crate) trait Means {
    fn card(&self) -> &Card;
    /// Asks the strategy's own model. `None` if it gave no whole answer.
    async fn think(&self, prompt: &'static str, input: &Value) -> Result<Option<String>>;
    /// Sends a task as a customer.
    async fn submit(&self, task: &str) -> Result<std::result::Result<Observation, Obstacle>>;
    /// What an agent with this draft, or with no skill, makes of the task.
    async fn shadow(&self, draft: Option<&Draft>, task: &str) -> Result<Option<String>>;
    /// Whether each command succeeds, in a sandbox that holds the draft's files.
    async fn test(&self, draft: &Draft, commands: &[String]) -> Result<Vec<bool>>;
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub result: String,
    /// Empty at the output tier.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub steps: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub twin: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub returned_files: Vec<String>,
}

/// One question that a strategy put, and how it was settled.
#[derive(Serialize, Deserialize)]
pub struct Experiment {
    /// From 1 to 3, and 4 for assembly.
    pub stage: usize,
    pub question: String,
    pub decision: Decision,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Confirmed,
    Refuted,
    Undetermined,
    /// No task could be made for it, or none was answered.
    Untested,
    Selected,
    /// By the fixed rule, for want of evidence.
    FellBack,
}

pub(super) struct Exchange {
    pub stage: usize,
    pub task: String,
    pub seen: Observation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Contrast {
    #[serde(deserialize_with = "lenient")]
    pub differences: Vec<String>,
    #[serde(deserialize_with = "text")]
    pub task: String,
}

pub(super) struct Inquiry<'a, M> {
    pub means: &'a M,
    /// The calls left in this stage.
    pub left: usize,
    pub exchanges: Vec<Exchange>,
    calls: Vec<usize>,
    /// The last thing that kept a task from its answer.
    obstacle: Option<Obstacle>,
    experiments: Vec<Experiment>,
}

pub(super) fn clipped(text: &str, chars: usize) -> String {
    text.chars().take(chars).collect()
}

/// The items of a list that have the right shape. Small models get some wrong.
pub(super) fn lenient<'de, T: DeserializeOwned, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<Vec<T>, D::Error> {
    let list = Value::deserialize(from)?;
    Ok(list.as_array().into_iter().flatten().filter_map(|item| T::deserialize(item).ok()).collect())
}

/// Any value but null, as text.
pub(super) fn text<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<String, D::Error> {
    Ok(match Value::deserialize(from)? {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    })
}

/// Models wrap it in a fence or in remarks.
pub(super) fn json_in<T: DeserializeOwned>(answer: &str) -> Option<T> {
    let mut starts = answer.match_indices('{').map(|(start, _)| &answer[start..]).take(3);
    T::deserialize(starts.find_map(|rest| serde_json::Deserializer::from_str(rest).into_iter::<Value>().next()?.ok())?)
        .ok()
}

impl Observation {
    pub(crate) fn of(seen: &Seen) -> Self {
        Self {
            result: clipped(&seen.result(), MAX_SHOWN_CHARS),
            steps: clipped(&seen.steps(), MAX_SHOWN_CHARS),
            twin: seen.twin.as_ref().map(|twin| clipped(&twin.everything(), MAX_SHOWN_CHARS)),
            returned_files: seen.files.iter().map(|(name, _)| name.clone()).collect(),
        }
    }

    /// Without the twin.
    pub(super) fn evidence(&self) -> String {
        format!("{}\n{}", self.steps, self.result)
    }
}

impl<'a, M: Means> Inquiry<'a, M> {
    pub(super) fn new(means: &'a M) -> Self {
        Self { means, left: 0, exchanges: Vec::new(), calls: Vec::new(), obstacle: None, experiments: Vec::new() }
    }

    /// What a stage leaves is not passed on.
    pub(super) fn next_stage(&mut self, budget: usize) -> &mut Self {
        self.calls.push(0);
        self.left = budget;
        self
    }

    pub(super) fn finish(&mut self, draft: Draft) -> Attempt {
        let (calls, experiments) = (std::mem::take(&mut self.calls), std::mem::take(&mut self.experiments));
        Attempt { draft, calls, answered: self.exchanges.len(), experiments }
    }

    pub(super) fn record(&mut self, stage: usize, question: &str, decision: Decision) {
        self.experiments.push(Experiment { stage, question: clipped(question, 300), decision });
    }

    pub(super) fn can_submit(&self) -> bool {
        self.left > 0 && !matches!(self.obstacle, Some(Obstacle::Hold | Obstacle::Budget))
    }

    pub(super) async fn think(&self, prompt: &'static str, mut input: Value) -> Result<Option<String>> {
        input["card"] = json!(self.means.card());
        self.means.think(prompt, &input).await
    }

    /// An answer that is not JSON of this shape counts as an empty one.
    pub(super) async fn ask<T: DeserializeOwned + Default>(&self, prompt: &'static str, input: Value) -> Result<T> {
        Ok(self.think(prompt, input).await?.as_deref().and_then(json_in).unwrap_or_default())
    }

    /// A file's content, out of its fence if it has one.
    pub(super) async fn write(&self, prompt: &'static str, input: Value) -> Result<Option<String>> {
        let answer = self.think(prompt, input).await?;
        Ok(answer.map(|answer| {
            let fenced = lazy_regex::regex_captures!(r"(?s)^\s*```[\w-]*\n(.*)\n```\s*$", &answer);
            format!("{}\n", fenced.map_or(answer.as_str(), |(_, content)| content).trim_end())
        }))
    }

    /// How the alternatives would differ in a result, and a task that shows it. `None` if no task could.
    pub(super) async fn contrast(&self, alternatives: Value) -> Result<Option<Contrast>> {
        if !self.can_submit() {
            return Ok(None);
        }
        let mut contrast: Contrast = self.ask(prompts::CONTRAST, json!({"alternatives": alternatives})).await?;
        contrast.differences.truncate(MAX_DIFFERENCES);
        Ok(Some(contrast).filter(|it| !it.differences.is_empty() && !it.task.trim().is_empty()))
    }

    /// An unusable result gets one shorter try, and both are charged. Returns the task that was answered.
    pub(super) async fn submit(&mut self, task: &str) -> Result<Option<(String, Observation)>> {
        let first = self.submit_once(task).await?;
        if first.is_some() || !self.can_submit() || task.trim().is_empty() {
            return Ok(first);
        }
        match self.think(prompts::SHORTEN, json!({"task": task})).await? {
            Some(shorter) if shorter.trim().len() < task.trim().len() => self.submit_once(shorter.trim()).await,
            _ => Ok(None),
        }
    }

    pub(super) async fn submit_once(&mut self, task: &str) -> Result<Option<(String, Observation)>> {
        if !self.can_submit() || task.trim().is_empty() {
            return Ok(None);
        }
        self.left -= 1;
        self.calls.last_mut().into_iter().for_each(|calls| *calls += 1);
        let reply = self.means.submit(task).await?;
        self.obstacle = reply.as_ref().err().copied().or(self.obstacle);
        let Some(seen) = reply.ok().filter(|seen| !seen.result.trim().is_empty()) else { return Ok(None) };
        self.exchanges.push(Exchange { stage: self.calls.len(), task: task.to_owned(), seen: seen.clone() });
        Ok(Some((task.to_owned(), seen)))
    }
}
