//! Refuses a schema whose references would make checking one value overflow the stack, or take exponential time.

use serde_json::Value;

use crate::schema::referenced;

const MAX_DEPTH: usize = 64;
const MAX_PARTS: usize = 20_000;
/// Keywords whose values are not applied to the value that is being checked.
const INERT: [&str; 6] = ["$defs", "definitions", "enum", "const", "default", "examples"];

/// The error completes a sentence about the schema's file.
pub(crate) fn check(document: &Value) -> Result<(), String> {
    match (Walk { document, path: Vec::new(), parts: 0 }).recursions(document)? {
        0 | 1 => Ok(()),
        _ => Err("refers back to itself more than once for the same value".to_owned()),
    }
}

struct Walk<'a> {
    document: &'a Value,
    path: Vec<&'a Value>,
    parts: usize,
}

impl<'a> Walk<'a> {
    /// How many times `schema` can lead back into itself, or a schema around it, for any one value.
    fn recursions(&mut self, schema: &'a Value) -> Result<usize, String> {
        if self.path.iter().any(|outer| std::ptr::eq(*outer, schema)) {
            return Ok(1);
        }
        self.parts += 1;
        if self.path.len() >= MAX_DEPTH || self.parts > MAX_PARTS {
            return Err(format!("is past the limit of {MAX_DEPTH} levels or {MAX_PARTS} parts, with its references"));
        }
        self.path.push(schema);
        let mut total = 0;
        for item in schema.as_array().into_iter().flatten() {
            total += self.recursions(item)?;
        }
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            total += self.of_keyword(schema, keyword, inner)?;
        }
        self.path.pop();
        Ok(total)
    }

    fn of_keyword(&mut self, schema: &Value, keyword: &str, inner: &'a Value) -> Result<usize, String> {
        let not_a_pointer = || "needs each reference as a $ref within the file, such as \"#/$defs/name\"".to_owned();
        let named = inner.as_object().into_iter().flat_map(|fields| fields.values());
        match keyword {
            "$ref" => self.recursions(referenced(self.document, schema).ok_or_else(not_a_pointer)?),
            "$dynamicRef" | "$recursiveRef" => Err(not_a_pointer()),
            // It would change what the references below it point at.
            "$id" | "id" if self.path.len() > 1 => Err(format!("has {keyword:?} below its top level")),
            // Each field is another value.
            "properties" => named.map(|field| self.recursions(field)).try_fold(0, |most, next| Ok(next?.max(most))),
            "patternProperties" | "dependentSchemas" | "dependencies" => named.map(|it| self.recursions(it)).sum(),
            _ if INERT.contains(&keyword) => Ok(0),
            _ => self.recursions(inner),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::check;

    fn chain(length: usize, width: usize) -> Value {
        let link = |index: usize| json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", index + 1)}); width]});
        let mut links: Value = (0..length).map(|index| (index.to_string(), link(index))).collect();
        links[length.to_string()] = json!({"type": "string"});
        json!({"$ref": "#/$defs/0", "$defs": links})
    }

    #[test]
    fn trees_pass_and_chains_fans_and_forks_do_not() {
        let back = json!({"$ref": "#"});
        for (schema, passes) in [
            (chain(5, 2), true),
            (json!({"properties": {"left": back, "right": back, "id": true, "$ref": true}}), true),
            (chain(3_000, 1), false),
            (chain(18, 2), false),
            (json!({"items": {"anyOf": [back, back]}}), false),
            (json!({"$ref": "other.json"}), false),
        ] {
            assert_eq!(check(&schema).is_ok(), passes, "{:.80}", schema.to_string());
        }
    }
}
