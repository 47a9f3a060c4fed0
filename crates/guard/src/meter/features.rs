//! Turns cases into rows of numbers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;
use skillkeep_package::flatten;

const MAX_FEATURES: usize = 128;
const MAX_LIST_ITEMS: usize = 8;
/// Below every value, so that one split can set absent fields apart.
const ABSENT: f64 = -1e300;

/// A field's name, and for a category or a word, which one.
type Name = (String, Option<String>);

/// The reference cases choose them, so that a customer cannot crowd them out with fields of their own.
pub(super) struct Features(Vec<Name>);

fn read(case: &Value) -> BTreeMap<Name, f64> {
    let (mut found, mut pending) = (BTreeMap::new(), Vec::from_iter(flatten(case)));
    while let Some((field, value)) = pending.pop() {
        let (number, marks) = match value {
            Value::Number(number) => (number.as_f64(), Vec::new()),
            Value::Array(items) => {
                for (place, item) in items.iter().enumerate().take(MAX_LIST_ITEMS).filter(|(_, it)| !it.is_string()) {
                    pending.extend(flatten(item).into_iter().map(|(name, it)| (format!("{field}.{place}.{name}"), it)));
                }
                (Some(items.len() as f64), items.iter().map(Value::to_string).collect())
            }
            // Amounts of money often come as text.
            Value::String(text) => {
                let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
                (number, text.split_whitespace().map(str::to_lowercase).collect())
            }
            other => (None, vec![other.to_string()]),
        };
        found.extend(marks.into_iter().map(|mark| ((field.clone(), Some(mark)), 1.0)));
        found.extend(number.map(|number| ((field, None), number.clamp(ABSENT, -ABSENT))));
    }
    found
}

impl Features {
    pub(super) fn of(cases: &[Value]) -> Self {
        let mut counts = BTreeMap::<Name, usize>::new();
        for name in cases.iter().flat_map(|case| read(case).into_keys()) {
            *counts.entry(name).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|((_, mark), count)| (mark.is_some(), Reverse(*count)));
        Self(counts.into_iter().take(MAX_FEATURES).map(|(name, _)| name).collect())
    }

    pub(super) fn matrix(&self, cases: &[Value]) -> Vec<Vec<f64>> {
        let row = |found: BTreeMap<Name, f64>| self.0.iter().map(|name| *found.get(name).unwrap_or(&ABSENT)).collect();
        cases.iter().map(read).map(row).collect()
    }
}
