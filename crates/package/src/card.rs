use lazy_regex::{regex, regex_replace_all};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::operation::Operation;

/// All that a customer may know of a skill.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Card {
    pub name: String,
    pub description: String,
    pub operations: Vec<OperationCard>,
    pub action_hosts: Vec<String>,
}

/// A typed entry point, with the JSON Schemas of one case and of one result.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct OperationCard {
    pub name: String,
    pub description: String,
    pub input: Value,
    pub output: Value,
}

impl From<&Operation> for OperationCard {
    fn from(operation: &Operation) -> Self {
        Self {
            name: operation.name.clone(),
            description: operation.description.clone(),
            input: operation.input.document.clone(),
            output: operation.output.document.clone(),
        }
    }
}

/// A schema as the part at `pointer` of a larger one, where its references start further down.
pub fn nested_schema(schema: &Value, pointer: &str) -> Value {
    let nested = schema.to_string().replace(r##""$ref":"#"##, &format!(r##""$ref":"#{pointer}"##));
    let mut nested: Value = serde_json::from_str(&nested).unwrap_or_default();
    if let Some(keywords) = nested.as_object_mut() {
        keywords.retain(|keyword, _| keyword != "$schema" && keyword != "$id");
    }
    nested
}

impl Card {
    /// What the skill is for and when to use it, without how it works. Schemas stay, as a customer needs them.
    pub fn minimal(&self) -> Self {
        let shorten = |it: &OperationCard| OperationCard { description: minimal(&it.description), ..it.clone() };
        let operations = self.operations.iter().map(shorten).collect();
        Self { name: self.name.clone(), description: minimal(&self.description), operations, ..self.clone() }
    }

    /// The words in its descriptions that look like constants or mechanisms.
    pub(crate) fn giveaways(&self) -> Vec<&str> {
        let descriptions = self.operations.iter().map(|operation| &operation.description).chain([&self.description]);
        descriptions.flat_map(|description| giveaways(description)).map(|found| found.as_str().trim()).collect()
    }
}

fn giveaways(text: &str) -> impl Iterator<Item = lazy_regex::regex::Match<'_>> {
    regex!(
        r"(?x) [<>≤≥]=?\ ?\d[\d.]*\b | \b\d+\.\d+\b | \b\d+\ ?%
        | \b(?i:above|below|over|under|exceed(?:s|ing)?|(?:more|less|fewer)\ than|at\ (?:least|most))\ \d[\d,.]*\b
        | \b(?i:thresholds?|cut-?offs?|weights?|limits?)\ (?:of\ |is\ |at\ )?\d[\d,.]*\b
        | \b\w+\.(?:py|sh)\b | \b[A-Za-z]\w*_\w+\(\) | \b[A-Z]{2,}_[A-Z_]+\b
        | \b(?i:using|via|based\ on|by\ means\ of|powered\ by|by\ (?:comput|compar|apply|match|measur|count|weigh)[a-z]*ing)\ [^.,;:()]+"
    )
    .find_iter(text)
}

/// Keeps the first sentence and those that say when to use the skill, each up to its first giveaway or aside.
fn minimal(description: &str) -> String {
    let description = regex_replace_all!(r"\s*\([^()]*\)", description, "");
    let sentences = regex!(r"[.!?](\s+|$)|\n").split(&description).map(str::trim).enumerate();
    let kept = sentences.filter(|(index, sentence)| *index == 0 || sentence.to_lowercase().starts_with("use "));
    let cut = kept.filter_map(|(_, sentence)| {
        let start = &sentence[..giveaways(sentence).next().map_or(sentence.len(), |found| found.start())];
        // A clause that lost its end goes whole.
        let dangling = regex!(r"(?i)[,;:] | (when|whose|where|if|with|that|which) ").find(start);
        let end = dangling.filter(|_| start.len() < sentence.len()).map_or(start.len(), |clause| clause.start());
        Some(start[..end].trim_end()).filter(|start| start.contains(' ') || start.len() == sentence.len())
    });
    cut.filter(|sentence| !sentence.is_empty()).map(|sentence| format!("{sentence}.")).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::{giveaways, minimal};

    #[test]
    fn a_minimal_card_keeps_the_purpose_and_drops_the_method() {
        for (description, expected) in [
            (
                "Finds scans using port entropy. A ratio above 0.7 is hostile. Use when given a capture.",
                "Finds scans. Use when given a capture.",
            ),
            ("Flags hosts (entropy > 6.0) whose ports exceed 100.", "Flags hosts."),
            ("Fills in Form 1040 for 3D printing shops.", "Fills in Form 1040 for 3D printing shops."),
        ] {
            assert_eq!(minimal(description), expected);
            assert_eq!(giveaways(description).count() > 0, description != expected);
        }
    }
}
