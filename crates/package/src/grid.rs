//! Rounds chosen fields to a step, which limits how exactly a threshold can be found.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Number, Value};

/// Above this, not every whole number has its own `f64`.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

#[derive(Default, Deserialize)]
pub(crate) struct Grid(BTreeMap<String, f64>);

impl Grid {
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
                value[field] = rounded.into();
                fits(value)
            })
        })
    }
}

fn tidy(multiple: f64) -> Option<Number> {
    // Going through 15 digits turns 0.30000000000000004 back into 0.3.
    let rounded: f64 = format!("{multiple:.14e}").parse().ok()?;
    if rounded.fract() == 0.0 && rounded.abs() <= MAX_EXACT_INTEGER {
        Some(Number::from(rounded as i64))
    } else {
        Number::from_f64(rounded)
    }
}
