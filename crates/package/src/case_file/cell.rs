//! Turns a cell's text into the kind of value that its field takes.

use lazy_regex::{regex_captures, regex_is_match};
use serde_json::Value;

use super::numbers::Notation;
use crate::schema::referenced;

const MISSING: [&str; 8] = ["-", "–", "na", "n/a", "#n/a", "null", "none", "nan"];
const TRUE: [&str; 12] = ["true", "yes", "y", "t", "1", "x", "on", "wahr", "ja", "vrai", "oui", "verdadero"];
const FALSE: [&str; 11] = ["false", "no", "n", "f", "0", "off", "falsch", "nein", "faux", "non", "falso"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const MAX_PARTS: usize = 64;

/// What a field takes. With no types and no choices, it takes anything.
#[derive(Clone, Default)]
pub(super) struct Kinds {
    types: Vec<String>,
    choices: Vec<Value>,
    is_date: bool,
    is_share: bool,
    items: Option<Box<Kinds>>,
}

/// A name or a choice, without its case, spaces and punctuation.
pub(super) fn plain(text: &str) -> String {
    text.to_lowercase().chars().filter(|character| character.is_alphanumeric()).collect()
}

impl Kinds {
    /// The schema, and those that it refers to or chooses among.
    pub(super) fn parts<'a>(document: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
        let (mut parts, mut done) = (vec![schema], 0);
        while let Some(part) = parts.get(done).copied().filter(|_| done < MAX_PARTS) {
            let combined = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| part[keyword].as_array());
            parts.extend(combined.flatten().chain(referenced(document, part)));
            done += 1;
        }
        parts
    }

    pub(super) fn of(document: &Value, schema: &Value) -> Self {
        let items = Self::parts(document, schema).into_iter().find_map(|part| part.get("items"));
        Self { items: items.map(|items| Self::of_one(document, items).into()), ..Self::of_one(document, schema) }
    }

    fn of_one(document: &Value, schema: &Value) -> Self {
        let mut kinds = Self::default();
        for part in Self::parts(document, schema) {
            let types = part["type"].as_array().map_or(std::slice::from_ref(&part["type"]), Vec::as_slice);
            kinds.types.extend(types.iter().filter_map(Value::as_str).map(str::to_owned));
            kinds.choices.extend(part["enum"].as_array().into_iter().flatten().chain(part.get("const")).cloned());
            kinds.is_date |= part["format"] == "date";
            kinds.is_share |= part["maximum"].as_f64() == Some(1.0);
        }
        kinds
    }

    /// Where no schema says otherwise, a leading zero shows that a column holds codes, and not numbers.
    pub(super) fn learn_from<'a>(&mut self, mut cells: impl Iterator<Item = &'a String>) {
        if self.is_open() && cells.any(|cell| regex_is_match!("^0[0-9]+$", cell)) {
            self.types.push("string".to_owned());
        }
    }

    fn takes(&self, name: &str) -> bool {
        self.types.iter().any(|known| known == name)
    }

    fn is_open(&self) -> bool {
        self.types.is_empty() && self.choices.is_empty()
    }

    pub(super) fn may_be_number(&self) -> bool {
        self.is_open() || self.takes("number") || self.takes("integer") || self.choices.iter().any(Value::is_number)
    }

    pub(super) fn empty_value(&self) -> Option<Value> {
        let takes_null = self.takes("null") || self.choices.contains(&Value::Null);
        takes_null.then_some(Value::Null).or(self.takes("array").then(|| Value::Array(Vec::new())))
    }

    /// "A+" and "A-" are plainly alike, so the closest spelling goes first, and a tie is no match.
    fn choice(&self, text: &str) -> Option<&Value> {
        let spaced = |text: &str| text.to_lowercase().replace(['_', '-'], " ");
        [&str::to_owned as &dyn Fn(&str) -> String, &str::to_lowercase, &spaced].into_iter().find_map(|fold| {
            let wanted = fold(text);
            let mut alike = self.choices.iter().filter(|choice| choice.as_str().is_some_and(|it| fold(it) == wanted));
            alike.next().filter(|_| alike.next().is_none())
        })
    }
}

/// `None` for a cell with nothing in it. Text that is of no kind stays text, for the schema to judge.
pub(super) fn parse(text: &str, kinds: &Kinds, notation: Notation) -> Result<Option<Value>, String> {
    let lower = text.to_lowercase();
    let is_free_text = kinds.takes("string") && kinds.choices.is_empty() && !kinds.is_date;
    if let Some(choice) = kinds.choice(text) {
        return Ok(Some(choice.clone()));
    }
    if text.is_empty() || (MISSING.contains(&lower.as_str()) && !is_free_text && !kinds.is_open()) {
        return Ok(None);
    }
    if kinds.may_be_number() {
        let is_whole = kinds.takes("integer") && !kinds.takes("number");
        match notation.parse(text, is_whole, kinds.is_share) {
            Ok(Some(number)) => return Ok(Some(number)),
            Err(reason) if !kinds.is_open() => return Err(reason),
            _ => {}
        }
    }
    let spellings = if kinds.takes("boolean") { usize::MAX } else { kinds.is_open().into() };
    for (words, value) in [(TRUE.as_slice(), true), (&FALSE, false)] {
        if words.iter().take(spellings).any(|word| *word == lower) {
            return Ok(Some(value.into()));
        }
    }
    if (kinds.takes("array") || kinds.takes("object")) && text.starts_with(['[', '{']) {
        return serde_json::from_str(text).map(Some).map_err(|_| format!("{text:.40?} is not JSON"));
    }
    if kinds.takes("array") {
        let (any, parts) =
            (Kinds::default(), text.split(if text.contains([';', '|']) { &[';', '|'][..] } else { &[','] }));
        let items = parts.map(|item| parse(item.trim(), kinds.items.as_deref().unwrap_or(&any), notation));
        return items.filter_map(Result::transpose).collect::<Result<Value, _>>().map(Some);
    }
    Ok(Some(kinds.is_date.then(|| date(&lower)).flatten().transpose()?.unwrap_or(text.to_owned()).into()))
}

/// As 2026-03-31.
fn date(text: &str) -> Option<Result<String, String>> {
    let (_, first, mark, second, third) =
        regex_captures!(r"^(\w+)([-/. ]) ?(\w+)[-/., ]+(\d+)(?:[ t]0?0:00(?::00)?)?$", text)?;
    let named = |word: &str| (1..).zip(MONTHS).find(|(_, month)| word.starts_with(month)).map(|(number, _)| number);
    let number = |word: &str| word.parse::<u32>().ok();
    let (year, month, day) = match (number(first), number(second)) {
        (Some(year), month) if first.len() == 4 => (year, month.or(named(second))?, number(third)?),
        _ if third.len() != 4 => return None,
        (None, day) => (number(third)?, named(first)?, day?),
        (Some(day), None) => (number(third)?, named(second)?, day),
        (Some(day), Some(month)) if mark == "." || day > 12 || day == month => (number(third)?, month, day),
        (Some(month), Some(day)) if day > 12 => (number(third)?, month, day),
        _ => return Some(Err(format!("{text:?} could have its day or its month first. Write it as YYYY-MM-DD"))),
    };
    Some(Ok(format!("{year:04}-{month:02}-{day:02}")))
}
