//! Turns one field of the results into classes.

use std::collections::BTreeSet;

use serde_json::Value;
use skillkeep_package::flatten;

/// A field with more values is a measurement, or else free text.
const MAX_CLASSES: usize = 32;
const RANGES: usize = 10;
const MAX_FIELDS: usize = 16;

pub(super) struct Labels {
    pub field: String,
    classes: Classes,
}

enum Classes {
    Values(Vec<String>),
    /// Where each tenth of the reference results ends.
    Ranges(Vec<f64>),
    /// Whether a list holds this item.
    Holds(String),
}

fn field_of<'a>(result: &'a Value, field: &str) -> &'a Value {
    flatten(result).get(field).unwrap_or(&&Value::Null)
}

impl Labels {
    /// The fields that vary among the reference results, and can be scored.
    pub(super) fn for_each_field(results: &[Value]) -> impl Iterator<Item = Self> {
        let fields = BTreeSet::from_iter(results.iter().flat_map(|result| flatten(result).into_keys()));
        let varies = |labels: &Self| labels.of(results).array_windows().any(|[a, b]| a != b);
        let of_field = |field: String| match Self::for_each_item(&field, results) {
            items if items.is_empty() => Vec::from_iter(Self::new(field, results)),
            items => items,
        };
        fields.into_iter().take(MAX_FIELDS).flat_map(of_field).filter(varies).take(MAX_FIELDS)
    }

    /// A list of flags is scored flag by flag, as it has too many forms to be one label.
    fn for_each_item(field: &str, results: &[Value]) -> Vec<Self> {
        let lists = results.iter().filter_map(|result| field_of(result, field).as_array());
        let items = BTreeSet::from_iter(lists.flatten().map(Value::to_string));
        let label = |item| Self { field: field.to_owned(), classes: Classes::Holds(item) };
        if items.len() > MAX_CLASSES { Vec::new() } else { items.into_iter().map(label).collect() }
    }

    fn new(field: String, results: &[Value]) -> Option<Self> {
        let values = || results.iter().map(|result| field_of(result, &field));
        let distinct = BTreeSet::from_iter(values().map(Value::to_string));
        let mut numbers: Vec<f64> = values().filter_map(Value::as_f64).collect();
        numbers.sort_by(f64::total_cmp);
        let classes = match distinct.len() {
            count if count > RANGES && !numbers.is_empty() => {
                Classes::Ranges((1..RANGES).map(|tenth| numbers[tenth * numbers.len() / RANGES]).collect())
            }
            ..=MAX_CLASSES => Classes::Values(distinct.into_iter().collect()),
            _ => return None,
        };
        Some(Self { field, classes })
    }

    /// All that the reference results never show is one more class.
    pub(super) fn of(&self, results: &[Value]) -> Vec<u32> {
        let class = |value: &Value| match &self.classes {
            Classes::Values(known) => known.binary_search(&value.to_string()).unwrap_or(known.len()),
            Classes::Ranges(ends) => value.as_f64().map_or(RANGES, |number| ends.partition_point(|end| *end < number)),
            Classes::Holds(item) => {
                value.as_array().into_iter().flatten().map(Value::to_string).any(|held| held == *item).into()
            }
        };
        results.iter().map(|result| class(field_of(result, &self.field)) as u32).collect()
    }
}
