//! A customer's own cases, and what they show of each field.

use std::collections::BTreeMap;

use rand::prelude::*;
use serde_json::Value;
use skillkeep_package::{Schema, make_canonical};

const MAX_DECIMALS: i32 = 6;
/// Past the 10% within which the auditor takes two numbers to be alike.
const JITTER: std::ops::Range<f64> = 0.12..0.3;

pub(crate) struct Typical {
    pub cases: Vec<Value>,
    fields: Vec<Field>,
    /// From the card.
    schema: Schema,
}

pub(super) struct Field {
    pointer: String,
    /// Distinct, and in order if they are numbers.
    values: Vec<Value>,
    /// The same, if all are numbers.
    pub numbers: Vec<f64>,
    decimals: i32,
}

fn add_leaves<'a>(value: &'a Value, pointer: String, leaves: &mut BTreeMap<String, BTreeMap<String, &'a Value>>) {
    match value.as_object() {
        Some(fields) => fields.iter().for_each(|(name, field)| {
            add_leaves(field, format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")), leaves);
        }),
        None => drop(leaves.entry(pointer).or_default().insert(value.to_string(), value)),
    }
}

fn rounded(number: f64, decimals: i32) -> f64 {
    (number * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals)
}

impl Field {
    fn new(pointer: String, mut values: Vec<Value>) -> Self {
        let mut numbers: Vec<f64> = values.iter().map(Value::as_f64).collect::<Option<_>>().unwrap_or_default();
        numbers.sort_by(f64::total_cmp);
        if !numbers.is_empty() {
            values = numbers.iter().map(|number| json_number(*number)).collect();
        }
        let decimals = (0..MAX_DECIMALS).find(|decimals| numbers.iter().all(|it| rounded(*it, *decimals) == *it));
        Self { pointer, values, numbers, decimals: decimals.unwrap_or(MAX_DECIMALS) }
    }

    /// Up to `count` of its values, from the first to the last.
    pub(super) fn spread(&self, count: usize) -> impl Iterator<Item = &Value> {
        let count = count.min(self.values.len());
        (0..count).map(move |step| &self.values[step * (self.values.len() - 1) / (count - 1).max(1)])
    }

    pub(super) fn number_in(&self, case: &Value) -> Option<f64> {
        case.pointer(&self.pointer)?.as_f64().filter(|_| !self.numbers.is_empty())
    }

    /// The median of the usual values between the two, or else their middle. `None` if they are neighbours.
    pub(super) fn between(&self, low: f64, high: f64) -> Option<f64> {
        let usual = Vec::from_iter(self.numbers.iter().copied().filter(|it| low < *it && *it < high));
        let middle = usual.get(usual.len() / 2).copied().unwrap_or(rounded(low.midpoint(high), self.decimals));
        (low < middle && middle < high).then_some(middle)
    }
}

pub(super) fn json_number(number: f64) -> Value {
    let mut value = number.into();
    make_canonical(&mut value);
    value
}

impl Typical {
    pub(crate) fn new(cases: Vec<Value>, schema: Schema) -> Self {
        let mut leaves = BTreeMap::new();
        cases.iter().for_each(|case| add_leaves(case, String::new(), &mut leaves));
        let varied = leaves.into_iter().filter(|(_, values)| values.len() > 1);
        let fields =
            varied.map(|(pointer, values)| Field::new(pointer, values.into_values().cloned().collect())).collect();
        Self { cases, fields, schema }
    }

    pub(crate) fn has_numbers(&self) -> bool {
        self.fields.iter().any(|field| !field.numbers.is_empty())
    }

    pub(super) fn fields_of(&self, case: &Value) -> Vec<&Field> {
        self.fields.iter().filter(|field| case.pointer(&field.pointer).is_some()).collect()
    }

    /// `None` if that would not be a valid case.
    pub(super) fn changed(&self, base: &Value, field: &Field, value: Value) -> Option<Value> {
        let mut case = base.clone();
        *case.pointer_mut(&field.pointer)? = value;
        self.schema.fits(&case).then_some(case)
    }

    /// With each number moved a little, within its usual range.
    pub(super) fn jittered(&self, base: &Value, random: &mut StdRng) -> Value {
        self.fields.iter().fold(base.clone(), |case, field| {
            let (Some(number), [low, .., high]) = (field.number_in(&case), &field.numbers[..]) else { return case };
            let factor = 1.0 + random.random_range(JITTER) * if random.random() { 1.0 } else { -1.0 };
            let moved = json_number(rounded(number * factor, field.decimals).clamp(*low, *high));
            self.changed(&case, field, moved).unwrap_or(case)
        })
    }
}
