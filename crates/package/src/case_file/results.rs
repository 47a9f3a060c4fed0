//! Writes a table again, with each row's result beside it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::cell::plain;
use super::numbers::{Notation, is_number};
use super::table::Table;

/// Results with keys of their own choosing must not make a table of every row by every key.
const MAX_RESULT_COLUMNS: usize = 200;

/// The values in an object and the objects within it, by dotted name. Anything else has the empty name.
pub fn flatten(value: &Value) -> BTreeMap<String, &Value> {
    let (mut flat, mut pending) = (BTreeMap::new(), vec![(String::new(), value)]);
    while let Some((path, value)) = pending.pop() {
        let Value::Object(fields) = value else {
            flat.insert(path, value);
            continue;
        };
        let dot = if path.is_empty() { "" } else { "." };
        pending.extend(fields.iter().map(|(name, inner)| (format!("{path}{dot}{name}"), inner)));
    }
    flat
}

pub(super) fn write(table: &Table, results: &[Value]) -> Vec<u8> {
    let mut flat: Vec<_> = results.iter().map(flatten).collect();
    let mut names: BTreeSet<String> = flat.iter().flat_map(BTreeMap::keys).cloned().collect();
    if names.len() > MAX_RESULT_COLUMNS {
        (flat, names) =
            (results.iter().map(|result| [(String::new(), result)].into()).collect(), [String::new()].into());
    }
    let is_taken = |name: &str| table.columns.iter().any(|column| plain(&column.heading) == plain(name));
    let added = names.iter().map(|name| if name.is_empty() { "result" } else { name });
    let added = added.map(|name| if is_taken(name) { format!("result.{name}") } else { name.to_owned() });
    let header = table.columns.iter().map(|column| column.heading.clone()).chain(added).collect();
    let rows = table.rows.iter().zip(&flat).map(|(row, result)| {
        let mut cells = row.cells.clone();
        cells.resize(table.columns.len(), String::new());
        cells.extend(names.iter().map(|name| cell(result.get(name).unwrap_or(&&Value::Null), table.notation)));
        cells
    });
    to_csv([header].into_iter().chain(rows), table.separator)
}

/// Rows of one length, as a file that is safe to open in a spreadsheet.
pub fn to_csv(rows: impl IntoIterator<Item = Vec<String>>, separator: u8) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    for cells in rows {
        // Rows of one length cannot fail to be written to memory.
        writer.write_record(cells.iter().map(|cell| inert(cell).into_owned())).ok();
    }
    let bytes = writer.into_inner().unwrap_or_default();
    // Excel takes a file without the mark to be in a local code page.
    if bytes.is_ascii() { bytes } else { ["\u{feff}".as_bytes(), &bytes].concat() }
}

fn cell(value: &Value, notation: Notation) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if notation == Notation::Comma => number.to_string().replace('.', ","),
        other => other.to_string(),
    }
}

/// Keeps a spreadsheet from running the text as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula && text != "-" && !is_number(text) { format!("'{text}").into() } else { text.into() }
}
