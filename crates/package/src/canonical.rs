//! One form for equal values, so that how a value was written carries nothing.
//!
//! Parsing has already dropped spacing, escapes and the order of keys. Numbers are what is left.

use serde_json::Value;

/// Writes `1.0` as `1`, and `-0.0` as `0`.
pub fn make_canonical(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_canonical),
        Value::Object(fields) => fields.values_mut().for_each(make_canonical),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0).map(|float| float as i128);
            if let Some(whole) = whole.and_then(serde_json::Number::from_i128) {
                *number = whole;
            }
        }
        _ => {}
    }
}
