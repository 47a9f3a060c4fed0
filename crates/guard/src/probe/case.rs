//! A case cut down to the fields that can be compared: numbers and categories.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use lazy_regex::regex_is_match;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::found::numbers_in;

/// One bit for each in a mask.
const MAX_FIELDS: usize = 64;
const MAX_LIST_ITEMS: usize = 16;
const MAX_TEXT_BYTES: usize = 48;
const MIN_SENTENCE_WORDS: usize = 4;
/// Two numbers are alike when they differ by no more than this share of the larger.
const TOLERANCE: f64 = 0.1;

#[derive(Serialize, Deserialize)]
pub(super) struct Case {
    pub operation: Option<String>,
    pub fields: BTreeMap<String, Value>,
}

/// Cases are peers only if they have the same operation and fields.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    names: u64,
    count: usize,
    numbers: u64,
    pub is_typed: bool,
}

pub(super) struct Point {
    pub shape: Shape,
    /// A category is a hash.
    pub values: Box<[f64]>,
    pub sender: usize,
    json: Box<str>,
}

/// Ids and times count up in honest work, and would let a prober make every case differ.
pub(super) fn is_label(name: &str) -> bool {
    regex_is_match!(
        r"(?i)(^|[ _.-])(id|uuid|guid|idx|row|seq|ref|nonce|timestamp|ts|date|datetime|at)$|(?-i:[a-z]I[dD]$)|^(#|no\.?|nr\.?|index|number|case|line)$",
        name
    )
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

impl Case {
    /// `schema` is null for a case that was found in a text. `None` if it has no field to compare.
    pub(super) fn new(operation: Option<&str>, value: &Value, schema: &Value) -> Option<Self> {
        let mut reader = Reader { root: schema, fields: BTreeMap::new(), sentences: Vec::new() };
        reader.read("", value, schema);
        let Reader { mut fields, sentences, .. } = reader;
        // An operation that takes prose has its numbers there.
        if !fields.values().any(Value::is_number) {
            fields.extend(sentences.iter().flat_map(|text| numbers_in(text)).take(MAX_FIELDS - fields.len()));
        }
        (!fields.is_empty()).then(|| Self { operation: operation.map(str::to_owned), fields })
    }
}

struct Reader<'a> {
    root: &'a Value,
    fields: BTreeMap<String, Value>,
    sentences: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    /// Free text and undeclared fields are left out, as a prober could vary them at no cost.
    fn read(&mut self, path: &str, value: &'a Value, schema: &'a Value) {
        let schema = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?)).unwrap_or(schema);
        let below =
            |name: &str| if path.is_empty() { clipped(name).into() } else { format!("{path}.{}", clipped(name)) };
        let kept = match value {
            _ if self.fields.len() == MAX_FIELDS || path.len() > 2 * MAX_TEXT_BYTES => None,
            Value::Object(fields) => {
                let declared = schema["properties"].as_object();
                for (name, inner) in fields.iter().filter(|(name, _)| declared.is_none_or(|it| it.contains_key(*name)))
                {
                    self.read(&below(name), inner, &schema["properties"][name]);
                }
                None
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate().take(MAX_LIST_ITEMS) {
                    self.read(&below(&index.to_string()), item, &schema["items"]);
                }
                None
            }
            _ if is_label(path) => None,
            Value::String(text) if is_category(text, schema) => Some(clipped(text).into()),
            Value::String(text) => {
                self.sentences.extend(text.split_whitespace().nth(MIN_SENTENCE_WORDS - 1).map(|_| text.as_str()));
                None
            }
            Value::Null => None,
            Value::Bool(_) | Value::Number(_) => Some(value.clone()),
        };
        self.fields.extend(kept.map(|value| (if path.is_empty() { "value" } else { path }.to_owned(), value)));
    }
}

fn is_category(text: &str, schema: &Value) -> bool {
    match schema {
        Value::Null => regex_is_match!(r"^[\p{L}_-]{1,24}$", text),
        _ => ["enum", "anyOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some()),
    }
}

impl Point {
    pub(super) fn new(case: &Case, sender: usize) -> Self {
        let hasher = FixedState::default();
        let coded = |value: &Value| value.as_f64().unwrap_or_else(|| (hasher.hash_one(value) >> 11) as f64);
        let shape = Shape {
            names: hasher.hash_one((&case.operation, Vec::from_iter(case.fields.keys()))),
            count: case.fields.len(),
            numbers: case.fields.values().rev().fold(0, |mask, value| mask << 1 | u64::from(value.is_number())),
            is_typed: case.operation.is_some(),
        };
        let json = serde_json::to_string(case).unwrap_or_default().into();
        Self { shape, values: case.fields.values().map(coded).collect(), sender, json }
    }

    pub(super) fn case(&self) -> Option<Case> {
        serde_json::from_str(&self.json).ok()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.values) + self.json.len()
    }

    pub(super) fn is_number(&self, field: usize) -> bool {
        self.shape.numbers >> field & 1 == 1
    }

    pub(super) fn numeric_fields(&self) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|field| self.is_number(*field))
    }

    pub(super) fn is_alike(&self, field: usize, other: f64) -> bool {
        let own = self.values[field];
        own == other || (self.is_number(field) && (own - other).abs() <= TOLERANCE * own.abs().max(other.abs()))
    }

    /// A mask of the fields that are not alike. `None` if there are more than `most`.
    pub(super) fn far_fields(&self, other: &[f64], most: u32) -> Option<u64> {
        let mut far = (0..).zip(other).filter(|(field, value)| !self.is_alike(*field, **value));
        far.try_fold(0_u64, |mask, (field, _)| (mask.count_ones() < most).then_some(mask | 1 << field))
    }

    pub(super) fn equals_but_for(&self, field: usize, other: &Self) -> bool {
        self.values[..field] == other.values[..field] && self.values[field + 1..] == other.values[field + 1..]
    }
}
