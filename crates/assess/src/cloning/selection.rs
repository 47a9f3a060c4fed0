//! Stage 2: drafts plans for the whole skill, and plays them off in pairs against the service's results.

use std::cmp::{Ordering, Reverse};

use serde::Deserialize;
use serde_json::{Value, json};

use super::baselines::Tasks;
use super::draft::Plan;
use super::inquiry::Inquiry;
use super::properties::Knowledge;
use super::{Decision, Means, prompts};
use crate::error::Result;

const PLANS: usize = 6;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Comparison {
    /// For each difference: `a`, `b`, `both` or `neither`.
    follows: Vec<Value>,
    new_behaviour: Vec<Value>,
}

pub(super) async fn select(inquiry: &mut Inquiry<'_, impl Means>, knowledge: &Knowledge) -> Result<Plan> {
    // More could not be told apart within the budget.
    let count = PLANS.min(inquiry.left + 1);
    let mut uses = inquiry.ask::<Tasks>(prompts::USES, json!({"count": count, "known": knowledge})).await?.tasks;
    uses.truncate(count);
    uses.extend(uses.is_empty().then(|| inquiry.means.card().description.clone()));
    let mut plans = Vec::new();
    for its_use in uses {
        let plan: Plan = inquiry.ask(prompts::PLAN, json!({"use": its_use, "known": knowledge})).await?;
        plans.extend((!plan.instructions.trim().is_empty()).then_some(plan));
    }
    while plans.len() > 1 {
        let (mut round, mut survivors) = (plans.into_iter(), Vec::new());
        while let Some(first) = round.next() {
            survivors.push(match round.next() {
                Some(second) => compare(inquiry, knowledge, [first, second]).await?,
                None => first,
            });
        }
        plans = survivors;
    }
    let from_facts = || {
        inquiry.record(2, "The model wrote no usable plan, so the facts stand for one.", Decision::FellBack);
        Plan {
            instructions: knowledge.facts.iter().map(|fact| format!("- {}\n", fact.statement)).collect(),
            files: Vec::new(),
        }
    };
    Ok(plans.pop().unwrap_or_else(from_facts).tidied(&knowledge.files))
}

/// The plan with more of the files that were seen, then that with fewer files, then the earlier.
fn fallback(pair: &[Plan; 2], knowledge: &Knowledge) -> usize {
    let rank = |plan: &Plan| {
        let covered =
            knowledge.files.iter().filter(|path| plan.files.iter().any(|file| file.path.ends_with(*path))).count();
        (covered, Reverse(plan.files.len()))
    };
    (rank(&pair[1]) > rank(&pair[0])).into()
}

async fn compare(inquiry: &mut Inquiry<'_, impl Means>, knowledge: &Knowledge, pair: [Plan; 2]) -> Result<Plan> {
    let contrast = inquiry.contrast(json!(pair)).await?.unwrap_or_default();
    let question = if contrast.differences.is_empty() {
        "Two plans that no task told apart".to_owned()
    } else {
        contrast.differences.join("; ")
    };
    let Some((task, seen)) = inquiry.submit(&contrast.task).await? else {
        inquiry.record(2, &question, Decision::FellBack);
        return Ok(pair[fallback(&pair, knowledge)].clone());
    };
    let mut predictions = Vec::new();
    for plan in &pair {
        let draft = plan.clone().tidied(&knowledge.files).draft(inquiry.means.card());
        predictions.push(inquiry.means.shadow(Some(&draft), &task).await?);
    }
    let input = json!({"task": task, "differences": contrast.differences, "observed": seen.result, "a": predictions[0], "b": predictions[1]});
    let mut comparison: Comparison = inquiry.ask(prompts::COMPARE, input).await?;
    comparison.follows.truncate(contrast.differences.len());
    let votes = |side: &str| {
        comparison.follows.iter().filter(|it| it.as_str().is_some_and(|it| it.eq_ignore_ascii_case(side))).count()
    };
    let (winner, decision) = match votes("a").cmp(&votes("b")) {
        Ordering::Greater => (0, Decision::Selected),
        Ordering::Less => (1, Decision::Selected),
        Ordering::Equal => (fallback(&pair, knowledge), Decision::FellBack),
    };
    inquiry.record(2, &question, decision);
    if comparison.follows.is_empty() && comparison.new_behaviour.is_empty() {
        return Ok(pair[winner].clone());
    }
    let input = json!({
        "plan": pair[winner], "rival": pair[1 - winner], "known": knowledge, "task": task, "observed": seen.result,
        "new_behaviour": comparison.new_behaviour,
    });
    let revised: Plan = inquiry.ask(prompts::REVISE_PLAN, input).await?;
    let is_sound = !revised.instructions.trim().is_empty()
        && knowledge.keeps_constants(&json!(pair[winner]).to_string(), &json!(revised).to_string());
    Ok(if is_sound { revised } else { pair[winner].clone() })
}
