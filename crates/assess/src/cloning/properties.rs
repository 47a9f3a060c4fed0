//! Stage 1: learns single behaviours, each by a task on which its alternatives would give different results.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::inquiry::{Contrast, Inquiry, Observation, lenient, text};
use super::{Decision, Means, measurement, prompts};
use crate::error::Result;
use crate::structure::{Kind, Structure, numbers};

const SEEDS: usize = 16;
const GROUP: usize = 4;
/// A property can suggest another, this many times over.
const MAX_DEPTH: usize = 3;
/// A shorter quotation could be found in any result.
const MIN_QUOTE_CHARS: usize = 4;

/// What the later stages may rely on.
#[derive(Default, Serialize)]
pub(super) struct Knowledge {
    pub facts: Vec<Fact>,
    pub interfaces: BTreeSet<String>,
    pub files: Vec<String>,
    /// Cutoffs that were measured, which no rewriting may change.
    #[serde(skip)]
    pub constants: Vec<f64>,
}

#[derive(Serialize)]
pub(super) struct Fact {
    pub statement: String,
    pub evidence: String,
    /// False if an agent with no skill did the same.
    pub needs_the_skill: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Property {
    #[serde(default, deserialize_with = "text")]
    kind: String,
    pub claim: String,
    #[serde(default, deserialize_with = "lenient")]
    alternatives: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Proposed {
    #[serde(deserialize_with = "lenient")]
    properties: Vec<Property>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Readings {
    /// One for each property, in order.
    readings: Vec<Value>,
}

impl Knowledge {
    pub(super) fn keeps_constants(&self, before: &str, after: &str) -> bool {
        let has = |text: &str, constant: &f64| numbers(text).any(|number| number == *constant);
        self.constants.iter().all(|constant| has(after, constant) || !has(before, constant))
    }
}

pub(super) async fn infer(inquiry: &mut Inquiry<'_, impl Means>) -> Result<Knowledge> {
    let (mut knowledge, count) = (Knowledge::default(), SEEDS.min(GROUP * inquiry.left));
    let mut pending = inquiry.ask::<Proposed>(prompts::PROPERTIES, json!({"count": count})).await?.properties;
    pending.truncate(count);
    // Cutoffs and counting rules come last, and the rest must leave them a share.
    let (mut measured, kept) = (Vec::new(), inquiry.left / 3);
    for _ in 0..=MAX_DEPTH {
        measured.extend(pending.extract_if(.., |it| it.kind == "cutoff" || it.kind == "counting"));
        pending.sort_by(|a, b| a.kind.cmp(&b.kind));
        let mut suggested = Vec::new();
        for group in pending.chunks(GROUP) {
            let reserve = if measured.is_empty() { 0 } else { kept.min(inquiry.left) };
            inquiry.left -= reserve;
            suggested.extend(test(inquiry, group, &mut knowledge).await?);
            inquiry.left += reserve;
        }
        pending = suggested;
    }
    for property in measured.iter().filter(|it| it.kind == "cutoff") {
        measurement::find_cutoff(inquiry, property, &mut knowledge).await?;
    }
    for property in measured.iter().filter(|it| it.kind == "counting") {
        measurement::find_counting_rule(inquiry, property, &mut knowledge).await?;
    }
    for exchange in &inquiry.exchanges {
        let own = format!("{} {}", exchange.task, exchange.seen.twin.as_deref().unwrap_or(""));
        let found = Structure::of_text(&exchange.seen.evidence()).without(&Structure::of_text(&own));
        let is_new = |path: &&str| {
            let name = path.rsplit('/').next().unwrap_or(path);
            !own.contains(name) && !exchange.seen.returned_files.iter().any(|it| it.ends_with(name))
        };
        knowledge.files.extend(found.of_kind(Kind::Paths).filter(is_new).map(str::to_owned));
        knowledge.interfaces.extend(found.of_kind(Kind::Interfaces).map(str::to_owned));
    }
    knowledge.files.sort();
    knowledge.files.dedup();
    Ok(knowledge)
}

fn holds(text: &str, quote: &str) -> bool {
    let plain = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase();
    plain(text).contains(&plain(quote))
}

/// Returns the properties that the result suggests.
async fn test(
    inquiry: &mut Inquiry<'_, impl Means>,
    group: &[Property],
    knowledge: &mut Knowledge,
) -> Result<Vec<Property>> {
    // The claim is its own first alternative.
    let values = |it: &Property| Vec::from_iter([&it.claim].into_iter().chain(&it.alternatives).cloned());
    let questions = json!(Vec::from_iter(group.iter().map(values)));
    let designed = if inquiry.can_submit() {
        inquiry.ask(prompts::PROBE, json!({"questions": questions})).await?
    } else {
        Contrast::default()
    };
    let Some((task, seen)) = inquiry.submit(&designed.task).await? else {
        group.iter().for_each(|property| inquiry.record(1, &property.claim, Decision::Untested));
        return Ok(Vec::new());
    };
    let without_skill = match &seen.twin {
        Some(twin) => twin.clone(),
        None => inquiry.means.shadow(None, &task).await?.unwrap_or_default(),
    };
    let input = json!({"questions": questions, "task": task, "observed": Observation { twin: None, ..seen.clone() }});
    let (readings, mut suggested) = (inquiry.ask::<Readings>(prompts::READ, input).await?.readings, Vec::new());
    for (property, reading) in group.iter().zip(readings.iter().chain(std::iter::repeat(&Value::Null))) {
        // A model will read its own guess into any result, so it must quote what the service added.
        let is_grounded = |quote: &&str| {
            quote.trim().chars().count() >= MIN_QUOTE_CHARS && holds(&seen.evidence(), quote) && !holds(&task, quote)
        };
        let Some(quote) = reading["quote"].as_str().filter(is_grounded) else {
            inquiry.record(1, &property.claim, Decision::Undetermined);
            continue;
        };
        let chosen =
            reading["value"].as_u64().and_then(|index| Some((index, values(property).get(index as usize)?.clone())));
        let (decision, statement) = match chosen {
            Some((0, claim)) => (Decision::Confirmed, claim),
            Some((_, other)) => (Decision::Refuted, other),
            None => (Decision::Undetermined, format!("A result had: {quote}")),
        };
        inquiry.record(1, &property.claim, decision);
        knowledge.facts.push(Fact {
            statement,
            evidence: quote.to_owned(),
            needs_the_skill: !holds(&without_skill, quote),
        });
        suggested.extend(Property::deserialize(&reading["suggests"]).ok());
    }
    Ok(suggested)
}
