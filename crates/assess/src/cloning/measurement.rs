//! Stage 1's exact tests: where a cutoff lies, and which counting rule is used. The model reads, and code decides.

use serde::Deserialize;
use serde_json::{Value, json};

use super::inquiry::{Inquiry, lenient, text};
use super::properties::{Fact, Knowledge, Property};
use super::{Decision, Means, prompts};
use crate::error::Result;
use crate::structure::numbers;

const LADDER_CASES: usize = 8;
/// The first ladder, and narrower ones.
const MAX_LADDERS: usize = 3;
const PLACE: &str = "{value}";

#[derive(Default, Deserialize)]
struct Ladder {
    #[serde(deserialize_with = "text")]
    request: String,
    case: String,
    low: f64,
    high: f64,
    #[serde(default)]
    whole: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LadderReading {
    decisions: Vec<Value>,
    stated_cutoff: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Count {
    #[serde(deserialize_with = "text")]
    task: String,
    #[serde(deserialize_with = "lenient")]
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
struct Rule {
    #[serde(default)]
    rule: String,
    totals: Vec<f64>,
}

impl Ladder {
    fn values(&self) -> Vec<f64> {
        let scale = if self.whole { 1.0 } else { 1e4 };
        let at = |step: usize| self.low + (self.high - self.low) * step as f64 / (LADDER_CASES - 1) as f64;
        let mut values = Vec::from_iter((0..LADDER_CASES).map(|step| (at(step) * scale).round() / scale));
        values.dedup();
        values
    }

    fn task(&self, values: &[f64]) -> String {
        let cases = (1..)
            .zip(values)
            .map(|(number, value)| format!("\nCase {number}: {}", self.case.replace(PLACE, &value.to_string())));
        format!("{} Give one decision for each case.{}", self.request, String::from_iter(cases))
    }
}

/// The place after which the decisions change, if there is one for each case and they change just once.
fn only_change(decisions: &[Value], cases: usize) -> Option<usize> {
    let mut changes = decisions.array_windows().enumerate().filter(|(_, [a, b])| a != b).map(|(place, _)| place);
    let is_whole = decisions.len() == cases && !decisions.contains(&Value::Null);
    changes.next().filter(|_| is_whole && changes.next().is_none())
}

pub(super) async fn find_cutoff(
    inquiry: &mut Inquiry<'_, impl Means>,
    property: &Property,
    knowledge: &mut Knowledge,
) -> Result<()> {
    let input = json!({"property": property, "known": knowledge});
    let mut ladder = if inquiry.can_submit() { inquiry.ask(prompts::LADDER, input).await? } else { Ladder::default() };
    let (mut decision, mut found) = (Decision::Untested, None);
    for _ in 0..MAX_LADDERS {
        let values = ladder.values();
        if !ladder.case.contains(PLACE) || values.len() <= 2 || ladder.low > ladder.high {
            break;
        }
        // A shortened ladder would not be the one whose answers are read.
        let Some((task, seen)) = inquiry.submit_once(&ladder.task(&values)).await? else { break };
        let reading: LadderReading = inquiry.ask(prompts::READ_LADDER, json!({"task": task, "observed": seen})).await?;
        decision = Decision::Undetermined;
        let Some(place) = only_change(&reading.decisions, values.len()) else { break };
        (ladder.low, ladder.high) = (values[place], values[place + 1]);
        let is_shown =
            |cutoff: &f64| numbers(&seen.evidence()).any(|it| it == cutoff.abs()) && !values.contains(cutoff);
        let stated =
            reading.stated_cutoff.as_f64().filter(|it| (ladder.low..=ladder.high).contains(it)).filter(is_shown);
        let (below, above, cutoff) =
            (&reading.decisions[place], &reading.decisions[place + 1], stated.unwrap_or(ladder.high));
        let statement = format!(
            "For {:?}, the decision is {below} up to {}, and {above} from about {cutoff}.",
            ladder.case, ladder.low
        );
        found = Some((
            Fact { statement, evidence: json!([values, reading.decisions]).to_string(), needs_the_skill: true },
            cutoff,
        ));
        if stated.is_some() {
            break;
        }
    }
    inquiry.record(1, &property.claim, if found.is_some() { Decision::Confirmed } else { decision });
    if let Some((fact, cutoff)) = found {
        knowledge.facts.push(fact);
        knowledge.constants.push(cutoff.abs());
    }
    Ok(())
}

pub(super) async fn find_counting_rule(
    inquiry: &mut Inquiry<'_, impl Means>,
    property: &Property,
    knowledge: &mut Knowledge,
) -> Result<()> {
    let input = json!({"property": property, "known": knowledge});
    let count = if inquiry.can_submit() { inquiry.ask(prompts::COUNT, input).await? } else { Count::default() };
    let can_tell = count.rules.array_windows().any(|[a, b]| a.totals != b.totals);
    let Some((task, seen)) = inquiry.submit_once(if can_tell { &count.task } else { "" }).await? else {
        inquiry.record(1, &property.claim, Decision::Untested);
        return Ok(());
    };
    let totals = inquiry.ask::<Rule>(prompts::READ_COUNT, json!({"task": task, "observed": seen})).await?.totals;
    let is_shown =
        !totals.is_empty() && totals.iter().all(|total| numbers(&seen.evidence()).any(|it| it == total.abs()));
    match &Vec::from_iter(count.rules.iter().filter(|rule| is_shown && rule.totals == totals))[..] {
        [only] => {
            knowledge.facts.push(Fact {
                statement: only.rule.clone(),
                evidence: json!(totals).to_string(),
                needs_the_skill: true,
            });
            inquiry.record(1, &property.claim, Decision::Confirmed);
        }
        _ => inquiry.record(1, &property.claim, Decision::Undetermined),
    }
    Ok(())
}
