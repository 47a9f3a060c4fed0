//! Decides whether a schema leaves room for free text. When in doubt, it does.

use std::cell::Cell;

use serde_json::Value;

/// Ends recursive schemas, and ones that fan out through `$ref`.
const MAX_VISITS: usize = 10_000;
const MAX_DEPTH: usize = 32;

pub(crate) fn is_bounded(document: &Value) -> bool {
    Walk { document, visits: Cell::new(0) }.is_bounded(document, 0)
}

pub(crate) fn referenced<'a>(document: &'a Value, schema: &Value) -> Option<&'a Value> {
    document.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

struct Walk<'a> {
    document: &'a Value,
    visits: Cell<usize>,
}

impl Walk<'_> {
    fn is_bounded(&self, schema: &Value, depth: usize) -> bool {
        self.visits.set(self.visits.get() + 1);
        if depth > MAX_DEPTH || self.visits.get() > MAX_VISITS {
            return false;
        }
        let bounded = |inner: &Value| self.is_bounded(inner, depth + 1);
        let list = |keyword: &str| schema[keyword].as_array();
        // Older drafts ignore the keywords beside a $ref, so only its target counts.
        if schema.get("$ref").is_some() {
            return referenced(self.document, schema).is_some_and(bounded);
        }
        *schema == false
            || schema.get("enum").is_some()
            || schema.get("const").is_some()
            || list("allOf").is_some_and(|parts| parts.iter().any(bounded))
            || ["anyOf", "oneOf"].into_iter().filter_map(list).any(|choices| choices.iter().all(bounded))
            || match &schema["type"] {
                Value::Array(types) => types.iter().all(|name| type_is_bounded(name, schema, &bounded)),
                name => type_is_bounded(name, schema, &bounded),
            }
    }
}

fn type_is_bounded(name: &Value, schema: &Value, bounded: &dyn Fn(&Value) -> bool) -> bool {
    match name.as_str() {
        Some("null" | "boolean" | "integer" | "number") => true,
        Some("array") => {
            let is_set_of_choices = schema["uniqueItems"] == true && schema["items"]["enum"].is_array();
            (schema["maxItems"].is_number() || is_set_of_choices)
                && bounded(&schema["items"])
                && schema["prefixItems"].as_array().into_iter().flatten().all(bounded)
        }
        Some("object") => {
            schema["additionalProperties"] == false
                && schema["patternProperties"].is_null()
                && schema["properties"].as_object().into_iter().flat_map(|fields| fields.values()).all(bounded)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::is_bounded;

    #[test]
    fn only_schemas_without_room_for_text_are_bounded() {
        let closed = |field| json!({"type": "object", "additionalProperties": false, "properties": {"a": field}});
        for (schema, expected) in [
            (closed(json!({"enum": ["x", "y"]})), true),
            (closed(json!({"type": ["integer", "null"]})), true),
            (closed(json!({"type": "array", "uniqueItems": true, "items": {"enum": [1, 2]}})), true),
            (json!({"$ref": "#/$defs/a", "$defs": {"a": {"type": "boolean"}}}), true),
            (closed(json!({"type": "string", "maxLength": 80})), false),
            (closed(json!({"type": "array", "items": {"type": "integer"}})), false),
            (closed(json!({"anyOf": [{"type": "null"}, {}]})), false),
            (closed(json!({"$ref": "#"})), false),
            (json!({"type": "object", "properties": {"a": {"type": "boolean"}}}), false),
            (json!(true), false),
        ] {
            assert_eq!(is_bounded(&schema), expected, "{schema}");
        }
    }
}
