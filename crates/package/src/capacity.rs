//! The most that a value can carry and still fit a schema. When in doubt, it errs high.

use std::cell::Cell;

use serde_json::Value;

use crate::grid::Grid;
use crate::schema::{FILE_FORMAT, referenced};

/// Ends recursive schemas, and ones that fan out through `$ref`.
const MAX_VISITS: usize = 10_000;
const MAX_DEPTH: usize = 32;
/// Any 64-bit float, or any signed or unsigned 64-bit integer.
const NUMBER_BITS: f64 = 65.4;
/// Any of Unicode's characters, or none.
const CHARACTER_BITS: f64 = 20.1;
/// Longer lists are estimated, not summed.
const MAX_SUMMED_ITEMS: f64 = 256.0;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Capacity {
    /// Whether it leaves room for free text, however short.
    pub has_text: bool,
    /// The logarithm of how many values fit. Infinite if there is no bound.
    pub bits: f64,
}

const UNBOUNDED: Capacity = Capacity { has_text: true, bits: f64::INFINITY };

impl Capacity {
    pub(crate) fn of(document: &Value, grid: &Grid) -> Self {
        let capacity = Walk { document, visits: Cell::new(0) }.value(document, 0, Rounding::Fields(grid));
        Self { bits: capacity.bits.max(0.0), ..capacity }
    }

    fn choices(count: f64) -> Self {
        Self { has_text: false, bits: count.max(0.0).log2() }
    }

    fn or(self, other: Self) -> Self {
        let (high, low) = (self.bits.max(other.bits), self.bits.min(other.bits));
        let bits = if high.is_finite() { high + (1.0 + (low - high).exp2()).log2() } else { high };
        Self { has_text: self.has_text || other.has_text, bits }
    }

    fn and(self, other: Self) -> Self {
        let bits = self.bits + other.bits;
        // No value at all, together with any number of them.
        if bits.is_nan() { Self::choices(0.0) } else { Self { has_text: self.has_text || other.has_text, bits } }
    }
}

#[derive(Clone, Copy)]
enum Rounding<'a> {
    Fields(&'a Grid),
    Step(Option<f64>),
}

struct Walk<'a> {
    document: &'a Value,
    visits: Cell<usize>,
}

impl Walk<'_> {
    fn value(&self, schema: &Value, depth: usize, rounding: Rounding<'_>) -> Capacity {
        self.visits.set(self.visits.get() + 1);
        if depth > MAX_DEPTH || self.visits.get() > MAX_VISITS {
            return UNBOUNDED;
        }
        let same = |inner: &Value| self.value(inner, depth + 1, rounding);
        let any_of = |parts: Vec<Capacity>| parts.into_iter().fold(Capacity::choices(0.0), Capacity::or);
        // Older drafts ignore the keywords beside a $ref, so only its target counts.
        if schema.get("$ref").is_some() {
            return referenced(self.document, schema).map_or(UNBOUNDED, same);
        }
        let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        let mut bounds = vec![any_of(types.iter().map(|name| self.typed(name, schema, depth, rounding)).collect())];
        bounds.extend((*schema == false).then(|| Capacity::choices(0.0)));
        bounds.extend(schema.get("const").map(|_| Capacity::choices(1.0)));
        bounds.extend(schema["enum"].as_array().map(|values| Capacity::choices(values.len() as f64)));
        bounds.extend(schema["allOf"].as_array().into_iter().flatten().map(same));
        let choices = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array());
        bounds.extend(choices.map(|choices| any_of(choices.iter().map(same).collect())));
        bounds.into_iter().fold(UNBOUNDED, |least, bound| if bound < least { bound } else { least })
    }

    fn typed(&self, name: &Value, schema: &Value, depth: usize, rounding: Rounding<'_>) -> Capacity {
        let inner = |inner: &Value, step| self.value(inner, depth + 1, Rounding::Step(step));
        let (grid, step) = match rounding {
            Rounding::Fields(grid) => (Some(grid), None),
            Rounding::Step(step) => (None, step),
        };
        match name.as_str() {
            Some("null") => Capacity::choices(1.0),
            Some("boolean") => Capacity::choices(2.0),
            Some("integer") => numbers(schema, [step, Some(1.0)]),
            Some("number") => numbers(schema, [step, None]),
            Some("string") if schema["format"] != FILE_FORMAT => (schema["maxLength"].as_f64())
                .map_or(UNBOUNDED, |length| Capacity { has_text: true, bits: length * CHARACTER_BITS }),
            Some("array") => {
                let first = schema["prefixItems"].as_array().into_iter().flatten();
                let first = first.map(|item| inner(item, None).or(Capacity::choices(1.0)));
                first.fold(lists(schema, inner(&schema["items"], None)), Capacity::and)
            }
            Some("object") if schema["additionalProperties"] == false && schema["patternProperties"].is_null() => {
                let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
                    let is_required = schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
                    let absence = Capacity::choices(if is_required { 0.0 } else { 1.0 });
                    inner(field, grid.and_then(|grid| grid.step(name))).or(absence)
                });
                fields.fold(Capacity::choices(1.0), Capacity::and)
            }
            _ => UNBOUNDED,
        }
    }
}

fn numbers(schema: &Value, steps: [Option<f64>; 2]) -> Capacity {
    // A bound that is a whole number of steps may not be one in binary.
    const SLACK: f64 = 1e-9;
    let bound = |keyword: &str, slack: f64, step: f64| schema[keyword].as_f64().map(|bound| bound / step + slack);
    let count = |step: f64| {
        let lowest = bound("minimum", -SLACK, step).or(bound("exclusiveMinimum", SLACK, step))?;
        let highest = bound("maximum", SLACK, step).or(bound("exclusiveMaximum", -SLACK, step))?;
        Some(highest.floor() - lowest.ceil() + 1.0).filter(|count| count.is_finite())
    };
    let counts = steps.into_iter().chain([schema["multipleOf"].as_f64()]).flatten().filter_map(count);
    Capacity::choices(counts.fold(NUMBER_BITS.exp2(), f64::min))
}

/// The order of a list counts, as it can carry a message.
fn lists(schema: &Value, item: Capacity) -> Capacity {
    let choices = item.bits.exp2().round();
    let is_set = schema["uniqueItems"] == true && choices <= MAX_SUMMED_ITEMS;
    let by_items = if is_set || choices == 0.0 { choices } else { f64::INFINITY };
    let longest = schema["maxItems"].as_f64().unwrap_or(f64::INFINITY).min(by_items);
    if longest > MAX_SUMMED_ITEMS {
        let bits = longest * item.bits + (longest + 1.0).log2();
        return if bits.is_finite() { Capacity { bits, ..item } } else { UNBOUNDED };
    }
    let shortest = schema["minItems"].as_f64().filter(|_| schema["prefixItems"].is_null()).unwrap_or(0.0);
    let (mut all, mut of_length) = (Capacity::choices(0.0), Capacity::choices(1.0));
    for length in (0..=longest as u32).map(f64::from) {
        all = if length >= shortest { all.or(of_length) } else { all };
        of_length = of_length.and(if is_set {
            Capacity { has_text: item.has_text, ..Capacity::choices(choices - length) }
        } else {
            item
        });
    }
    all
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Capacity;

    fn closed(field: Value) -> Value {
        json!({"type": "object", "additionalProperties": false, "required": ["a"], "properties": {"a": field}})
    }

    fn capacity(schema: &Value, grid: &str) -> Capacity {
        Capacity::of(schema, &toml::from_str(grid).unwrap())
    }

    #[test]
    fn it_counts_the_values_that_fit() {
        let flag = json!({"type": "boolean"});
        for (schema, grid, count) in [
            (closed(json!({"enum": ["x", "y", "z"]})), "", 3),
            (json!({"type": "object", "additionalProperties": false, "properties": {"a": flag, "b": flag}}), "", 9),
            (closed(json!({"type": ["integer", "null"], "minimum": 0, "exclusiveMaximum": 100})), "", 101),
            (closed(json!({"type": "number", "minimum": 0, "maximum": 0.3})), "a = 0.1", 4),
            (closed(json!({"type": "integer", "minimum": 1, "maximum": 100, "multipleOf": 5})), "a = 50", 2),
            (json!({"type": "array", "uniqueItems": true, "items": {"enum": [1, 2, 3]}}), "", 16),
            (json!({"type": "array", "minItems": 1, "maxItems": 3, "items": flag}), "", 14),
            (json!({"oneOf": [flag, {"const": "unsure"}]}), "", 3),
            (json!({"$ref": "#/$defs/a", "$defs": {"a": {"type": "string", "enum": ["x", "y"]}}}), "", 2),
        ] {
            let Capacity { has_text, bits } = capacity(&schema, grid);
            assert_eq!((has_text, bits.exp2().round()), (false, f64::from(count)), "{schema}");
        }
        assert_eq!(capacity(&closed(json!({"type": "number"})), "a = 10").bits.ceil(), 66.0);
    }

    #[test]
    fn room_for_text_is_known() {
        let short = capacity(&closed(json!({"type": "string", "maxLength": 10})), "");
        assert_eq!((short.has_text, short.bits.round()), (true, 201.0));
        for schema in [
            closed(json!({"type": "string"})),
            closed(json!({"type": "string", "format": "file", "maxLength": 80})),
            closed(json!({"type": "array", "items": {"const": 1}})),
            closed(json!({"type": "array", "maxItems": 2})),
            closed(json!({"anyOf": [{"type": "null"}, {}]})),
            closed(json!({"$ref": "#"})),
            json!({"type": "object", "properties": {"a": {"type": "boolean"}}}),
            json!(true),
        ] {
            assert_eq!(capacity(&schema, ""), super::UNBOUNDED, "{schema}");
        }
    }
}
