//! Drafts a sealed operation from example cases and their results.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Table, value};

use crate::error::{Result, invalid};
use crate::layout::MANIFEST;
use crate::operation::check_name;
use crate::{Package, make_canonical};

const MAX_CHOICES: usize = 20;
/// A longer string is a sentence, not a choice.
const MAX_CHOICE_CHARS: usize = 40;

pub struct Draft<'a> {
    pub operation: &'a str,
    /// `None` for an operation that the model carries out.
    pub run: Option<&'a [String]>,
    pub cases: &'a [Value],
    pub results: &'a [Value],
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// Loose, as the card shows the schema, and a range would tell where the rules change.
    Case,
    /// Tight, as the schema is all that limits what leaves.
    Result,
}

impl Draft<'_> {
    /// Each file's path in the package, and its text. The last is the package's manifest, with its comments kept.
    pub fn files(&self, package: &Package) -> Result<Vec<(String, String)>> {
        let name = self.operation;
        if package.operation(name).is_some() {
            return Err(invalid!("The skill already has an operation named {name:?}. Choose another name."));
        }
        check_name(name).map_err(|reason| invalid!("The operation {name:?} {reason}."))?;
        let paths = [
            format!("schemas/{name}-case.json"),
            format!("schemas/{name}-result.json"),
            format!("reference/{name}.jsonl"),
        ];
        let mut operation = Table::new();
        match self.run {
            Some(run) => operation["run"] = value(Array::from_iter(run)),
            None => operation["agent"] = value(true),
        }
        for (key, path) in ["input", "output", "reference_cases"].into_iter().zip(&paths) {
            operation[key] = value(path);
        }
        let found = package.files.iter().find(|(path, _)| path.eq_ignore_ascii_case(MANIFEST));
        let (manifest_path, text) = found.map_or((MANIFEST, "".into()), |(path, file)| (path, file.text()));
        let mut manifest: DocumentMut = text.parse().map_err(|error| invalid!("{MANIFEST}: {error}"))?;
        manifest["exposure"] = value("sealed");
        manifest.entry("operations").or_insert_with(|| {
            let mut operations = Table::new();
            operations.set_implicit(true);
            operations.into()
        })[name] = operation.into();
        let schema = |values: &[Value], side| {
            let mut values = values.to_vec();
            values.iter_mut().for_each(make_canonical);
            format!("{:#}\n", schema_of(&Vec::from_iter(&values), side))
        };
        let cases = self.cases.iter().map(|case| format!("{case}\n")).collect();
        let texts = [schema(self.cases, Side::Case), schema(self.results, Side::Result), cases];
        Ok(paths.into_iter().zip(texts).chain([(manifest_path.to_owned(), manifest.to_string())]).collect())
    }
}

fn schema_of(values: &[&Value], side: Side) -> Value {
    let mut by_type = BTreeMap::<&str, Vec<&Value>>::new();
    for value in values {
        let name = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        by_type.entry(name).or_default().push(value);
    }
    let mut choices: Vec<Value> = by_type.iter().map(|(name, values)| typed(name, values, side)).collect();
    match choices.len() {
        0 => (side == Side::Case).into(),
        1 => choices.remove(0),
        _ => json!({"anyOf": choices}),
    }
}

fn typed(name: &str, values: &[&Value], side: Side) -> Value {
    match name {
        "number" if values.iter().all(|value| !value.is_f64()) => json!({"type": "integer"}),
        "string" => {
            let distinct = BTreeSet::from_iter(values.iter().filter_map(|value| value.as_str()));
            let are_few = distinct.len() <= MAX_CHOICES && (side == Side::Result || distinct.len() * 3 <= values.len());
            let are_short = distinct.iter().all(|text| text.chars().count() <= MAX_CHOICE_CHARS);
            if are_few && are_short { json!({"enum": distinct}) } else { json!({"type": "string"}) }
        }
        "array" => {
            let lists = || values.iter().filter_map(|value| value.as_array());
            let mut schema = json!({"type": "array", "items": schema_of(&Vec::from_iter(lists().flatten()), side)});
            if side == Side::Result {
                schema["maxItems"] = lists().map(Vec::len).max().into();
            }
            schema
        }
        "object" => {
            let mut fields = BTreeMap::<&String, Vec<&Value>>::new();
            for (name, value) in values.iter().filter_map(|value| value.as_object()).flatten() {
                fields.entry(name).or_default().push(value);
            }
            let required =
                Vec::from_iter(fields.iter().filter(|(_, seen)| seen.len() == values.len()).map(|(name, _)| name));
            let properties: Value = fields.iter().map(|(name, seen)| (name.as_str(), schema_of(seen, side))).collect();
            json!({"type": "object", "additionalProperties": false, "required": required, "properties": properties})
        }
        _ => json!({"type": name}),
    }
}
