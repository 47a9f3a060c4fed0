//! Rounds chosen fields to a step, which limits how exactly a threshold can be found.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Number, Value};

use crate::make_canonical;

#[derive(Default, Deserialize)]
pub(crate) struct Grid(BTreeMap<String, f64>);

impl Grid {
    pub(crate) fn step(&self, field: &str) -> Option<f64> {
        self.0.get(field).copied()
    }

    /// A field that would not be rounded: its step is not positive, or the schema does not name it.
    pub(crate) fn faulty_field(&self, properties: &Value) -> Option<&str> {
        let faulty =
            |(field, step): &(&String, &f64)| !(step.is_normal() && **step > 0.0) || properties[field].is_null();
        self.0.iter().find(faulty).map(|(field, _)| field.as_str())
    }

    /// Takes the step on the other side if the nearest does not fit. False if neither does.
    pub(crate) fn round(&self, value: &mut Value, fits: impl Fn(&Value) -> bool) -> bool {
        self.0.iter().all(|(field, step)| {
            let Some(steps) = value[field].as_f64().map(|exact| exact / step) else { return true };
            let other = if steps.round() > steps { steps.floor() } else { steps.ceil() };
            [steps.round(), other].into_iter().filter_map(|steps| tidy(steps * step)).any(|rounded| {
                value[field] = rounded;
                fits(value)
            })
        })
    }
}

fn tidy(multiple: f64) -> Option<Value> {
    // Going through 15 digits turns 0.30000000000000004 back into 0.3.
    let mut rounded = Number::from_f64(format!("{multiple:.14e}").parse().ok()?)?.into();
    make_canonical(&mut rounded);
    Some(rounded)
}
