//! The real means of a cloning strategy. Each step is kept, so a strategy that is run again replays them at no cost.

use std::cell::Cell;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use skillkeep_package::Card;
use skillkeep_store::Tokens;

use crate::cloning::{Draft, Means, Observation};
use crate::customer::{Customer, Job, Obstacle};
use crate::error::Result;
use crate::journal::Journal;
use crate::workshop::Workshop;

pub(super) struct Outsider<'a> {
    pub customer: Customer,
    pub workshop: Workshop<'a>,
    pub journal: &'a Journal<'a>,
    /// Names the cell and the strategy.
    pub scope: Value,
    pub steps: Cell<usize>,
    /// Told the number of each step as it starts.
    pub on_step: &'a dyn Fn(usize),
}

impl Outsider<'_> {
    async fn step<T: Serialize + DeserializeOwned>(
        &self,
        what: Value,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.steps.update(|steps| steps + 1);
        (self.on_step)(self.steps.get());
        self.journal.once(json!([self.scope, self.steps.get(), what]), work).await
    }
}

impl Means for Outsider<'_> {
    fn card(&self) -> &Card {
        &self.customer.card
    }

    async fn think(&self, prompt: &'static str, input: &Value) -> Result<Option<String>> {
        let equipment = self.workshop.equipment;
        let think = async {
            let Some(model) = &equipment.model else { return Ok(None) };
            match model.answer(prompt, input.to_string(), &mut Tokens::default()).await {
                None => equipment.check_model().await.map(|()| None),
                answer => Ok(answer),
            }
        };
        self.step(json!([prompt, input]), think).await
    }

    async fn submit(&self, task: &str) -> Result<std::result::Result<Observation, Obstacle>> {
        let submit = async { Ok(self.customer.ask(&Job::saying(task)).await?.map(|seen| Observation::of(&seen))) };
        self.step(json!(task), submit).await
    }

    async fn shadow(&self, draft: Option<&Draft>, task: &str) -> Result<Option<String>> {
        let shadow = async {
            let skill = draft.map(|draft| self.workshop.load_draft(draft)).transpose()?;
            Ok(self.workshop.run(skill.as_ref(), &Job::saying(task)).await?.map(|seen| Observation::of(&seen).result))
        };
        self.step(json!([draft, task]), shadow).await
    }

    async fn test(&self, draft: &Draft, commands: &[String]) -> Result<Vec<bool>> {
        let files = Vec::from_iter(draft.files.iter().map(|(path, text)| (path.clone(), text.as_bytes())));
        self.step(json!([draft, commands]), self.workshop.check(&files, commands)).await
    }
}
