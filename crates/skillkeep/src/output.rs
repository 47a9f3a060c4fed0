//! What the client commands print: tables for people, or the API's JSON for scripts.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use comfy_table::{Table, presets};
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub is_json: bool,
}

/// Each column's heading, and its JSON pointer.
pub(crate) type Columns<'a> = &'a [(&'a str, &'a str)];

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Other tenants and models write much of what is shown, and it must not be able to command the terminal.
pub(crate) fn inert(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "\u{fffd}")
}

pub(crate) fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => inert(text).replace(['\n', '\t'], " "),
        Value::Array(values) if values.is_empty() => "-".to_owned(),
        Value::Array(values) => Vec::from_iter(values.iter().map(cell)).join(", "),
        Value::Object(fields) => {
            Vec::from_iter(fields.iter().map(|(name, it)| format!("{name} {}", cell(it)))).join(", ")
        }
        other => other.to_string(),
    }
}

fn cell_at(item: &Value, pointer: &str) -> String {
    let value = item.pointer(pointer).unwrap_or(&Value::Null);
    match value.as_i64().filter(|_| pointer.ends_with("_at")).map(jiff::Timestamp::from_second) {
        Some(Ok(time)) => time.strftime("%Y-%m-%d %H:%MZ").to_string(),
        _ => cell(value),
    }
}

pub(crate) fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .add_rows(rows)
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A reader that has had enough, such as `head`, is no error.
pub(crate) fn write(bytes: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(bytes) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub(crate) fn print(text: &str) -> Result<()> {
    write(format!("{}\n", inert(text.trim_end())).as_bytes())
}

/// For people alone, so it goes to standard error.
pub(crate) fn remark(text: &str) {
    writeln!(std::io::stderr(), "{}", inert(text)).ok();
}

impl Output {
    /// The value for a script, or else the words.
    pub(crate) fn either(self, value: &Value, words: &str) -> Result<()> {
        if self.is_json { write(format!("{value:#}\n").as_bytes()) } else { print(words) }
    }

    pub(crate) fn list(self, items: &[Value], columns: Columns<'_>, if_empty: &str) -> Result<()> {
        if items.is_empty() && !self.is_json {
            remark(if_empty);
            return Ok(());
        }
        let header = columns.iter().map(|(heading, _)| heading.to_uppercase()).collect();
        let rows = items.iter().map(|item| columns.iter().map(|(_, pointer)| cell_at(item, pointer)).collect());
        self.either(&json!(items), &table([header].into_iter().chain(rows)))
    }

    /// Leaves out the fields that it lacks.
    pub(crate) fn one(self, item: &Value, fields: Columns<'_>) -> Result<()> {
        let present = fields.iter().filter(|(_, pointer)| item.pointer(pointer).is_some_and(|it| !it.is_null()));
        self.either(item, &table(present.map(|(name, pointer)| vec![format!("{name}:"), cell_at(item, pointer)])))
    }

    pub(crate) fn deleted(self, reply: &Value, verb: &str) -> Result<()> {
        self.either(reply, &format!("{verb} {}.", text(&reply["id"])))
    }
}
