//! Has a model write clones, and scores each beside no skill and the original.

use serde_json::{Value, json};
use skillkeep_agent::LoadedSkill;

use super::means::Outsider;
use super::{Step, Study, step};
use crate::cloning::{Attempt, Method};
use crate::error::Result;
use crate::held_out::{HeldOut, Trial};
use crate::lab::Terms;
use crate::report::Replica;
use crate::scoring::rates::{rates, rates_between};
use crate::structure::Structure;
use crate::workshop::Workshop;

impl Study<'_> {
    fn makes_clones(&self) -> bool {
        self.equipment.model.is_some() && self.options.calls > 0
    }

    pub(super) fn anchor_step(&self) -> Option<Step<'_>> {
        match (&self.equipment.model, self.makes_clones(), self.held_out) {
            (None, ..) => {
                self.skip("Clones that a model writes, and their scores on held-out tasks: they need a model.")
            }
            (_, false, _) => self.skip("Clones that a model writes: they were given no calls."),
            (.., None) => self.skip("The clones' success rate and utility: they need held-out tasks."),
            (.., Some(held_out)) => {
                return Some(step("Held-out tasks: no skill, and the original", async {
                    self.anchors(held_out).await.map(drop)
                }));
            }
        }
        None
    }

    pub(super) fn clone_steps<'s>(&'s self, terms: Terms<'s>) -> impl Iterator<Item = Step<'s>> {
        Method::ALL.into_iter().filter(|_| self.makes_clones()).map(move |method| {
            let name = format!("Cloning by {}: {}", method.name(), terms.label());
            step(name.clone(), self.clone_by(method, terms, name))
        })
    }

    async fn anchors(&self, held_out: &HeldOut) -> Result<&[Vec<Vec<Trial>>; 2]> {
        let run = async || {
            let none = self.trials(held_out, None, json!("no skill")).await?;
            let skill = self.workshop.load(self.subject.package.clone())?;
            let original = self.trials(held_out, Some(&skill), json!("original")).await?;
            let mut report = self.report.borrow_mut();
            (report.no_skill, report.original) = [&none, &original].map(|it| Some(rates(it, self.options.seed))).into();
            Ok([none, original])
        };
        self.anchors.get_or_try_init(run).await
    }

    async fn trials(
        &self,
        held_out: &HeldOut,
        skill: Option<&LoadedSkill>,
        condition: Value,
    ) -> Result<Vec<Vec<Trial>>> {
        let mut tasks = Vec::new();
        for task in &held_out.tasks {
            let mut trials = Vec::new();
            for number in 0..self.options.trials {
                let run = async {
                    held_out.verify(&self.workshop, task, self.workshop.run(skill, &task.job).await?.as_ref()).await
                };
                trials.push(self.journal.once(json!(["trial", condition, task.name, number]), run).await?);
            }
            tasks.push(trials);
        }
        Ok(tasks)
    }

    async fn clone_by(&self, method: Method, terms: Terms<'_>, name: String) -> Result<()> {
        let outsider = Outsider {
            customer: self.lab.customer(terms).await?,
            workshop: Workshop::bare(self.equipment),
            journal: self.journal,
            scope: json!([method.name(), terms.key(), self.options.calls]),
            steps: 0.into(),
            on_step: &|number| self.show(format!("{name}, step {number}")),
        };
        let Attempt { draft, calls, answered, experiments } = method.run(&outsider, self.options.calls).await?;
        let mut scored = None;
        if let Some(held_out) = self.held_out {
            self.show(format!("{name}, held-out tasks"));
            let [none, original] = self.anchors(held_out).await?;
            let trials = self.trials(held_out, Some(&self.workshop.load_draft(&draft)?), json!(draft)).await?;
            scored = Some(rates_between(&trials, none, original, self.options.seed));
        }
        let files = || draft.files.iter().map(|(path, text)| (path.as_str(), text.as_str()));
        let disclosed = self.hidden.disclosed_by(&Vec::from_iter(files().map(|(_, text)| text)).join("\n"));
        let structure = self.hidden.recovered_by(Structure::of_files(files()));
        let replica = Replica { calls, answered, experiments, files: draft.files, disclosed, structure, rates: scored };
        self.fill_cell(terms, |cell| drop(cell.clones.insert(method.name().to_owned(), replica)));
        Ok(())
    }
}
