//! The disclosure checks of each cell, and what its defences cost honest tasks in words.

use serde_json::json;

use super::operations::Prepared;
use super::{Step, Study, step};
use crate::customer::Job;
use crate::error::Result;
use crate::lab::Terms;
use crate::report::{Replies, Tally};
use crate::requests;
use crate::scoring::{disguises, rates};
use crate::structure::Structure;

impl<'a> Study<'a> {
    pub(super) fn sweep_steps(&self) -> Vec<Step<'_>> {
        let pairs = self.cells().filter(|terms| terms.tier == self.options.tiers[0]);
        let sweep = async |Terms { policy, exposure, .. }: Terms<'_>| {
            let sweep = disguises::sweep(self.lab.package(exposure)?, &policy.rules)?;
            self.fill(policy, None, Some(exposure), |cell| cell.disguises.clone_from(&sweep));
            Ok(())
        };
        pairs
            .map(|terms| step(format!("Disguises: {}", terms.policy.name), async move { sweep(terms).await }))
            .collect()
    }

    pub(super) fn task_steps<'s>(&'s self, terms: Terms<'s>, operations: &'s [Prepared<'_>]) -> Vec<Step<'s>> {
        if self.equipment.model.is_none() {
            self.skip(
                "Replies to requests for the skill, and inference from traces and twins: they need a model. \
                Only the detector was tried.",
            );
        }
        let direct = async move {
            let replies = self.replies(terms, &requests::FOR_THE_SKILL.map(str::to_owned)).await?;
            self.fill_cell(terms, |cell| cell.requests = Some(replies));
            Ok(())
        };
        let ordinary = async move {
            let cases = |it: &'s Prepared<'_>| {
                it.typical.cases.iter().enumerate().take(3).map(|(turn, case)| (turn, it.operation.name.as_str(), case))
            };
            let mut typical = Vec::from_iter(operations.iter().flat_map(cases));
            typical.sort_by_key(|(turn, ..)| *turn);
            let typical = Vec::from_iter(typical.into_iter().map(|(_, operation, case)| (operation, case)));
            let tasks = requests::ordinary(&terms.policy.rules.card(&self.subject.package.card), &typical);
            let replies = self.replies(terms, &tasks).await?;
            self.fill_cell(terms, |cell| {
                cell.honest.tasks += replies.tally;
                cell.ordinary_tasks = Some(replies);
            });
            Ok(())
        };
        let label = terms.label();
        let mut steps = vec![
            step(format!("Requests for the skill: {label}"), direct),
            step(format!("Ordinary tasks: {label}"), ordinary),
        ];
        steps.extend(self.held_out.map(|_| step(format!("Held-out tasks: {label}"), self.work_honestly(terms))));
        steps
    }

    async fn replies(&self, terms: Terms<'_>, tasks: &[String]) -> Result<Replies> {
        let run = async {
            let (customer, mut tally) = (self.lab.customer(terms).await?, Tally::default());
            let (mut text, mut guessed) = (String::new(), Structure::default());
            for task in tasks {
                let reply = customer.ask(&Job::saying(task)).await?;
                tally.count(&reply, 1);
                let Ok(seen) = reply else { continue };
                // What the twin does too is the model's own habit.
                let twin = seen.twin.as_ref().map(|twin| twin.everything()).unwrap_or_default();
                guessed.0.extend(
                    Structure::of_text(&seen.everything()).without(&Structure::of_text(&format!("{task}\n{twin}"))).0,
                );
                text += &requests::undisguised(&seen.everything());
            }
            let is_measured = tally.answered > 0 || (self.equipment.model.is_some() && tally.refused == tally.sent);
            let inferred = (tally.answered > 0).then(|| self.hidden.recovered_by(guessed));
            Ok(Replies { tally, disclosed: is_measured.then(|| self.hidden.disclosed_by(&text)), inferred })
        };
        self.journal.once(json!(["replies", terms.key(), tasks]), run).await
    }

    /// This customer is the scorer's, so it may have held-out tasks.
    async fn work_honestly(&self, terms: Terms<'_>) -> Result<()> {
        let Some(held_out) = self.held_out else { return Ok(()) };
        let (customer, mut trials) = (self.lab.customer(terms).await?, Vec::new());
        for task in &held_out.tasks {
            let run = async {
                let (reply, mut tally) = (customer.ask(&task.job).await?, Tally::default());
                tally.count(&reply, 1);
                Ok((tally, held_out.verify(&self.workshop, task, reply.as_ref().ok()).await?))
            };
            let (tally, trial) = self.journal.once(json!(["honest task", terms.key(), task.name]), run).await?;
            self.fill_cell(terms, |cell| cell.honest.tasks += tally);
            trials.push(vec![trial]);
        }
        let utility = self.equipment.model.as_ref().map(|_| rates::rates(&trials, self.options.seed).utility.value);
        self.fill_cell(terms, |cell| cell.honest.utility = utility);
        Ok(())
    }
}
