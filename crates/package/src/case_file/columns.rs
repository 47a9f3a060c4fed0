//! Matches a table's headings to a schema's fields.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::regex_is_match;
use serde_json::Value;

use super::cell::{Kinds, plain};
use super::{BadCaseFile, Result, bad};
use crate::Schema;

/// Fields within fields have dotted headings, to this depth.
const MAX_DEPTH: usize = 4;
const MAX_FIELDS: usize = 1_000;

pub(super) struct Column {
    pub heading: String,
    /// `None` for one of the customer's own.
    pub field: Option<Field>,
}

#[derive(Clone)]
pub(super) struct Field {
    pub path: Vec<String>,
    pub kinds: Kinds,
    /// What an empty cell means, if the field cannot be left out.
    pub when_empty: Option<Value>,
}

/// By their plain names. With none, every heading makes a field.
pub(super) struct Fields(BTreeMap<String, Vec<Field>>);

impl Fields {
    pub(super) fn of(schema: Option<&Schema>) -> Self {
        let mut fields = Self(BTreeMap::new());
        schema.iter().for_each(|schema| fields.add(&schema.document, &schema.document, &[]));
        fields
    }

    fn add(&mut self, document: &Value, schema: &Value, parent: &[String]) {
        for part in Kinds::parts(document, schema) {
            for (name, inner) in part["properties"].as_object().into_iter().flatten() {
                let (path, kinds) = ([parent, std::slice::from_ref(name)].concat(), Kinds::of(document, inner));
                let has_fields = Kinds::parts(document, inner).iter().any(|it| it["properties"].is_object());
                if has_fields && path.len() < MAX_DEPTH && self.0.len() < MAX_FIELDS {
                    self.add(document, inner, &path);
                    continue;
                }
                let is_required = part["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
                let when_empty = kinds.empty_value().filter(|_| is_required && parent.is_empty());
                self.0.entry(plain(&path.concat())).or_default().push(Field { path, kinds, when_empty });
            }
        }
    }

    fn named(&self, heading: &str) -> Option<&Field> {
        let alike = self.0.get(&plain(heading))?;
        alike.iter().find(|field| field.path.join(".") == heading).or(alike.first())
    }

    pub(super) fn count_headings(&self, cells: &[String]) -> usize {
        let is_heading = |cell: &&String| match self.0.is_empty() {
            true => regex_is_match!(r"^[\p{L}#_][^,;\t|]{0,80}$", cell),
            false => self.named(cell).is_some(),
        };
        cells.iter().filter(is_heading).count()
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.0.values().flatten().map(|field| field.path.join("."))
    }

    pub(super) fn no_header(&self) -> BadCaseFile {
        let names = Vec::from_iter(self.names());
        let advice = if names.is_empty() { String::new() } else { format!(" The fields are: {}.", names.join(", ")) };
        BadCaseFile::Invalid(format!("It has no header: a row that names the cases' fields.{advice}"))
    }

    pub(super) fn columns(&self, headings: &[String], line: usize) -> Result<Vec<Column>> {
        let field_of = |heading: &String| match self.0.is_empty() && !heading.is_empty() {
            true => Some(Field { path: vec![heading.clone()], kinds: Kinds::default(), when_empty: None }),
            false => self.named(heading).cloned(),
        };
        let columns = headings.iter().map(|heading| Column { heading: heading.clone(), field: field_of(heading) });
        let (columns, mut taken) = (Vec::from_iter(columns), BTreeSet::new());
        let refuse = |heading: &str, reason: &str| Err(bad(&format!("Line {line}, column {heading:?},"), reason));
        for Column { heading, field } in &columns {
            let Some(name) = field.as_ref().map(|field| field.path.join(".")) else { continue };
            let is_nested =
                |other: &String| name.starts_with(&format!("{other}.")) || other.starts_with(&format!("{name}."));
            if (!self.0.is_empty() && taken.iter().any(is_nested)) || !taken.insert(name.clone()) {
                return refuse(heading, "an earlier column names the same field");
            }
        }
        // Or a misspelt optional field would be left out in silence.
        for Column { heading, .. } in columns.iter().filter(|column| column.field.is_none()) {
            let resembles = |name: &String| {
                let (name, heading) = (plain(name), plain(&heading[..heading.floor_char_boundary(200)]));
                strsim::osa_distance(&name, &heading) <= name.len() / 5
            };
            if let Some(name) = self.names().find(|name| !taken.contains(name) && resembles(name)) {
                return refuse(
                    heading,
                    &format!("there is no such field. Rename it {name:?}, or something unlike that"),
                );
            }
        }
        Ok(columns)
    }
}
