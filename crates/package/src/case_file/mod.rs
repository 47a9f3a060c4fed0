//! Cases in a file: a table, JSON Lines or a JSON list. Results go back in the same form.

mod cell;
mod columns;
mod numbers;
mod results;
mod table;
#[cfg(test)]
mod tests;

pub use results::{flatten, to_csv};
use serde_json::Value;
use table::Table;

use crate::{InvalidCase, Schema};

pub struct CaseFile {
    pub cases: Vec<Value>,
    /// Where each case starts.
    lines: Vec<usize>,
    form: Form,
}

enum Form {
    JsonLines,
    JsonList,
    Table(Table),
}

#[derive(Debug, thiserror::Error)]
pub enum BadCaseFile {
    #[error("{0}")]
    Invalid(String),
    #[error("It is past the limit of {0} cases.")]
    TooLarge(usize),
}

type Result<T> = std::result::Result<T, BadCaseFile>;

fn bad(place: &str, reason: &str) -> BadCaseFile {
    BadCaseFile::Invalid(format!("{place} is not valid: {reason}."))
}

impl CaseFile {
    /// The schema says what a table's cells mean. Without one, they are taken as they look.
    pub fn read(bytes: &[u8], schema: Option<&Schema>, max_cases: usize) -> Result<Self> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed || text.contains('\0') {
            return Err(BadCaseFile::Invalid(
                "It is not UTF-8 text. Save it as \"CSV UTF-8\" or as JSON Lines.".into(),
            ));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let takes_rows = schema.is_none_or(|it| it.properties().is_object() || it.document["type"] == "object");
        let file = if is_json(&text) || !takes_rows {
            Self::from_json(&text, schema.is_some_and(|it| it.document["type"] == "array"), max_cases)?
        } else {
            let table = Table::read(&text, schema, max_cases)?;
            let (lines, cases) = table.cases().collect::<Result<_>>()?;
            Self { cases, lines, form: Form::Table(table) }
        };
        match file.cases.len() {
            0 => Err(BadCaseFile::Invalid("It holds no cases.".into())),
            count if count > max_cases => Err(BadCaseFile::TooLarge(max_cases)),
            _ => Ok(file),
        }
    }

    /// The rows of a text that may be a table. A row that cannot be read is left out, so it hides no others.
    pub fn rows_in(text: &str, max_rows: usize) -> Vec<Value> {
        let table = Table::read(&text.replace('\r', "\n"), None, max_rows);
        table.map(|table| table.cases().flatten().map(|(_, case)| case).collect()).unwrap_or_default()
    }

    fn from_json(text: &str, takes_lists: bool, max_cases: usize) -> Result<Self> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let (mut cases, mut lines, mut line, mut counted) = (Vec::new(), Vec::new(), 1, 0);
        while cases.len() <= max_cases {
            let start = text.len() - text[values.byte_offset()..].trim_start().len();
            line += text[counted..start].matches('\n').count();
            counted = start;
            let Some(value) = values.next() else { break };
            let not_json =
                |error| BadCaseFile::Invalid(format!("The case that starts on line {line} is not JSON: {error}."));
            cases.push(value.map_err(not_json)?);
            lines.push(line);
        }
        Ok(match cases.as_mut_slice() {
            [Value::Array(list)] if !takes_lists => Self { cases: std::mem::take(list), lines, form: Form::JsonList },
            _ => Self { cases, lines, form: Form::JsonLines },
        })
    }

    /// Says what is wrong with one of its cases, and where that is in the file.
    pub fn locate(&self, InvalidCase { index, field, reason }: &InvalidCase) -> BadCaseFile {
        let place = match &self.form {
            Form::JsonList => format!("Item {}", index + 1),
            _ => format!("Line {}", self.lines[*index]),
        };
        let part = match &self.form {
            _ if field.is_empty() => String::new(),
            Form::Table(table) => format!(", column {:?},", table.heading_of(field)),
            _ => format!(", field {field:?},"),
        };
        bad(&(place + &part), reason)
    }

    /// The headings that name no field. Their columns go back beside the results, and never reach the skill.
    pub fn unused_columns(&self) -> Vec<&str> {
        let Form::Table(table) = &self.form else { return Vec::new() };
        let unused = table.columns.iter().filter(|column| column.field.is_none() && !column.heading.is_empty());
        unused.map(|column| column.heading.as_str()).collect()
    }

    /// A file's name and content.
    pub fn with_results(&self, results: &[Value]) -> (&'static str, Vec<u8>) {
        match &self.form {
            Form::JsonLines => ("results.jsonl", String::from_iter(results.iter().map(|it| format!("{it}\n"))).into()),
            Form::JsonList => ("results.json", format!("{:#}\n", Value::from(results)).into()),
            Form::Table(table) => {
                (if table.separator == b'\t' { "results.tsv" } else { "results.csv" }, results::write(table, results))
            }
        }
    }
}

/// A table's title may start with a bracket too.
fn is_json(text: &str) -> bool {
    lazy_regex::regex_is_match!(r"^\s*(\{|\[\s*[\[\]{])", text)
}
