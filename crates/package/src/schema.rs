//! The JSON Schema of one case or one result.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use crate::error::{Result, invalid};
use crate::schema_cost;

pub(crate) const FILE_FORMAT: &str = "file";

pub struct Schema {
    pub document: Value,
    validator: Validator,
    has_files: bool,
}

/// How a value breaks a schema. `field` is dotted, and empty for the value as a whole.
pub(crate) struct Misfit {
    pub field: String,
    pub reason: String,
}

impl Schema {
    /// `path` names it in errors.
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        let document: Value = serde_json::from_str(text).map_err(|error| invalid!("{path} is not JSON: {error}."))?;
        let is_outside = |target: &str| !target.starts_with('#');
        if has_keyword(&document, "$ref", &is_outside) {
            return Err(invalid!("{path} has a $ref that leaves the file. Move what it names into $defs."));
        }
        schema_cost::check(&document).map_err(|reason| invalid!("{path} {reason}."))?;
        let validator = jsonschema::options()
            .offline()
            // Linear-time patterns only: customers choose the text that they run on.
            .with_pattern_options(PatternOptions::regex())
            .should_validate_formats(true)
            .with_format(FILE_FORMAT, |_| true)
            .build(&document)
            .map_err(|error| invalid!("{path} is not a usable JSON Schema: {error}."))?;
        let has_files = has_keyword(&document, "format", &|format| format == FILE_FORMAT);
        Ok(Self { document, validator, has_files })
    }

    pub(crate) fn check(&self, value: &Value) -> std::result::Result<(), Misfit> {
        self.validator.validate(value).map_err(|error| {
            let named = match error.kind() {
                ValidationErrorKind::Required { property } => property.as_str(),
                ValidationErrorKind::AdditionalProperties { unexpected } => unexpected.first().map(String::as_str),
                _ => None,
            };
            let parts: Vec<&str> = error.instance_path().as_str().split('/').skip(1).chain(named).collect();
            Misfit { field: parts.join("."), reason: error.masked_with("the value").to_string() }
        })
    }

    pub fn fits(&self, value: &Value) -> bool {
        self.validator.is_valid(value)
    }

    pub fn has_files(&self) -> bool {
        self.has_files
    }

    /// JSON pointers to the strings in a valid `value` that have `"format":"file"`.
    pub fn file_fields(&self, value: &Value) -> Vec<String> {
        if !self.has_files {
            return Vec::new();
        }
        let evaluation = self.validator.evaluate(value);
        let mut pointers: Vec<String> = (evaluation.iter_annotations())
            .filter(|entry| entry.schema_location.ends_with("/format") && entry.annotations.value() == FILE_FORMAT)
            .map(|entry| entry.instance_location.as_str().to_owned())
            .collect();
        pointers.sort();
        pointers.dedup();
        pointers
    }

    pub fn replace_file_fields(&self, value: &mut Value, mut replace: impl FnMut(&str) -> String) {
        for pointer in self.file_fields(value) {
            if let Some(Value::String(field)) = value.pointer_mut(&pointer) {
                *field = replace(field);
            }
        }
    }

    /// The schemas of the top-level fields.
    pub fn properties(&self) -> &Value {
        let root = referenced(&self.document, &self.document).unwrap_or(&self.document);
        &root["properties"]
    }
}

pub(crate) fn referenced<'a>(document: &'a Value, schema: &Value) -> Option<&'a Value> {
    document.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn has_keyword(schema: &Value, keyword: &str, test: &dyn Fn(&str) -> bool) -> bool {
    match schema {
        Value::Object(fields) => {
            fields.get(keyword).and_then(Value::as_str).is_some_and(test)
                || fields.values().any(|field| has_keyword(field, keyword, test))
        }
        Value::Array(items) => items.iter().any(|item| has_keyword(item, keyword, test)),
        _ => false,
    }
}
