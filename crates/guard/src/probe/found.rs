//! Finds cases in a task for an open or shielded skill: in JSON, tables and lists.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{regex, regex_captures, regex_is_match, regex_replace};
use serde_json::Value;
use skillkeep_package::CaseFile;

use super::case::{Case, is_label};

const MAX_CASES: usize = 10_000;
const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_NUMBERS: usize = 64;
const MIN_TABLE_ROWS: usize = 5;
const CURVE_ROUGHNESS: f64 = 0.01;

pub(super) fn cases(input: &str, attachments: &[&[u8]]) -> Vec<Case> {
    let mut cases = in_words(input);
    for bytes in attachments {
        if cases.len() < MAX_CASES {
            cases.extend(in_file(&encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(MAX_FILE_BYTES)]).0));
        }
    }
    cases.truncate(MAX_CASES);
    cases
}

fn in_file(text: &str) -> Vec<Case> {
    match text {
        _ if text.contains('\0') => Vec::new(),
        _ if regex_is_match!(r"^\s*(\{|\[\s*\{)", text) => as_cases(objects_in(text)),
        _ => as_cases(rows_in(text)),
    }
}

/// Any one reading of `1,500`, `2%` or `36kg` will do, as cases are only compared with one another.
fn rows_in(text: &str) -> Vec<Value> {
    let mut rows = CaseFile::rows_in(text, MAX_CASES);
    for cell in rows.iter_mut().filter_map(Value::as_object_mut).flat_map(|row| row.values_mut()) {
        let figure = cell.as_str().and_then(|it| regex_captures!(r"^\p{Sc}?(-?[0-9][0-9,.]*) ?(?:%|\p{L}{1,3})?$", it));
        if let Some(number) = figure.and_then(|(_, digits)| digits.replace(',', "").parse().ok()) {
            *cell = Value::Number(number);
        }
    }
    rows
}

fn in_words(text: &str) -> Vec<Case> {
    let (mut rows, lines) = (objects_in(text), Vec::from_iter(text.lines().filter(|line| !line.contains('{'))));
    let is_row = |line: &str| {
        line.contains([',', ';', '\t', '|']) && !regex_is_match!(r"[:=] ?\d|\d \p{L}|\p{L} -?[\d.]+[,;] ", line)
    };
    let mut listed = Vec::new();
    for block in lines.chunk_by(|a, b| is_row(a) && is_row(b)).take(MAX_CASES) {
        let table = if block.len() > 1 { rows_in(&block.join("\n")) } else { Vec::new() };
        if table.is_empty() {
            listed.extend(block.iter().flat_map(|line| line.split(';')).filter_map(item));
        }
        rows.extend(table);
    }
    // Lines that have no field in common are the fields of one case.
    let names = |row: &Value| row.as_object().map(|fields| Vec::from_iter(fields.keys().cloned()));
    let mut kinds: Vec<_> = listed.iter().map(names).collect();
    kinds.sort();
    if kinds.array_windows().any(|[a, b]| a == b) {
        rows.extend(listed);
    } else if rows.is_empty() {
        rows.extend(item(text));
    }
    as_cases(rows)
}

fn item(text: &str) -> Option<Value> {
    let numbers = numbers_in(&regex_replace!(r"^\s*(?:[-*•]\s+)?(?:(?:\p{L}+ )?#?\d+[.):]\s)?", text, ""));
    (!numbers.is_empty()).then(|| Value::from_iter(numbers))
}

/// Each number that stands alone, named by the word before it.
pub(super) fn numbers_in(text: &str) -> BTreeMap<String, Value> {
    let (mut numbers, mut word) = (BTreeMap::new(), "value");
    for token in
        regex!(r"-?\d(?:[\w./:-]*\w|\b)(?:,\d{3}\b(?:\.\d+)?)*|[\p{L}#][\w-]*").find_iter(text).map(|it| it.as_str())
    {
        let digits = token.trim_end_matches(char::is_alphabetic).replace(',', "");
        match digits.parse::<serde_json::Number>() {
            _ if numbers.len() == MAX_NUMBERS => break,
            Ok(_) if word != "at" && is_label(word) => word = "value",
            Ok(number) => {
                let word = word[..word.floor_char_boundary(32)].to_lowercase();
                let name = if numbers.contains_key(&word) || word == "at" {
                    format!("{word} {}", numbers.len() + 1)
                } else {
                    word
                };
                numbers.insert(name, number.into());
            }
            Err(_) if token.starts_with(|first: char| first.is_alphabetic() || first == '#') => word = token,
            Err(_) => {}
        }
    }
    numbers
}

/// The JSON objects in a text. One that holds a list of objects stands for those.
fn objects_in(mut text: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    while let Some(start) = text.find('{').filter(|_| objects.len() < MAX_CASES) {
        let mut stream = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let read = match stream.next() {
            Some(Err(error)) => {
                let lines = text[start..].split_inclusive('\n').take(error.line().saturating_sub(1));
                lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1)
            }
            object => {
                object.into_iter().flatten().for_each(|object| add_records(object, &mut objects));
                stream.byte_offset()
            }
        };
        text = &text[text.ceil_char_boundary(start + read.max(1))..];
    }
    objects
}

fn add_records(value: Value, records: &mut Vec<Value>) {
    fn holds_records(value: &Value) -> bool {
        value[1].is_object() || value.as_object().is_some_and(|fields| fields.values().any(holds_records))
    }
    match value {
        Value::Array(items) => records.extend(items.into_iter().filter(Value::is_object)),
        Value::Object(fields) if fields.values().any(holds_records) => {
            fields
                .into_iter()
                .filter(|(_, inner)| holds_records(inner))
                .for_each(|(_, inner)| add_records(inner, records));
        }
        record => records.push(record),
    }
}

fn as_cases(rows: Vec<Value>) -> Vec<Case> {
    let read = rows.iter().take(MAX_CASES).filter_map(|row| Case::new(None, row, &Value::Null));
    let mut cases: Vec<Case> = read.collect();
    for table in cases.chunk_by_mut(|a, b| a.fields.keys().eq(b.fields.keys())) {
        for name in [series_columns(table), name_columns(table)].concat() {
            table.iter_mut().for_each(|case| _ = case.fields.remove(&name));
        }
    }
    cases.retain(|case| !case.fields.is_empty());
    cases
}

/// A word that differs in most rows is a name, and no category.
fn name_columns(table: &[Case]) -> Vec<String> {
    let words = |name: &String| BTreeSet::from_iter(table.iter().filter_map(|case| case.fields[name].as_str())).len();
    let names = table[0].fields.keys().filter(|name| words(name) >= MIN_TABLE_ROWS.max(table.len() / 2 + 1));
    names.cloned().collect()
}

/// Columns that step evenly down the whole table while the measurements move: row numbers, years, wavelengths.
/// A smooth curve along such an axis goes with it, as its own steps are nearly even.
fn series_columns(table: &[Case]) -> Vec<String> {
    let column = |name: &String| Option::<Vec<f64>>::from_iter(table.iter().map(|case| case.fields[name].as_f64()));
    let columns: Vec<_> = table[0].fields.keys().filter_map(|name| Some((name, column(name)?))).collect();
    let moving: Vec<_> = columns.iter().filter(|(_, values)| values.iter().any(|value| *value != values[0])).collect();
    if table.len() < MIN_TABLE_ROWS || moving.len() < 2 {
        return Vec::new();
    }
    let is_even =
        |values: &[f64]| values.array_windows().all(|[a, b, c]| (a + c - 2.0 * b).abs() <= 0.02 * (b - a).abs());
    let counts_rows = |values: &[f64]| values.array_windows().all(|[a, b]| b - a == 1.0);
    // A jittered ladder has one even column too, but the rest stay within a few percent and do not drift.
    let is_jitter = |values: &[f64]| {
        let mean = mean(values);
        roughness(values) > 1.0 && values.iter().all(|value| (value - mean).abs() <= 0.1 * mean.abs())
    };
    let is_series = moving.iter().any(|(_, values)| !is_even(values) && !is_jitter(values));
    let is_axis = |values: &[f64]| counts_rows(values) || (is_series && is_even(values));
    let has_axis = moving.iter().any(|(_, values)| is_axis(values));
    let is_curve = |values: &[f64]| has_axis && !is_even(values) && roughness(values) < CURVE_ROUGHNESS;
    moving.iter().filter(|(_, values)| is_axis(values) || is_curve(values)).map(|(name, _)| (*name).clone()).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// About 2 for values in random order, and near 0 for a smooth curve.
fn roughness(values: &[f64]) -> f64 {
    let mean = mean(values);
    let spread: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    values.array_windows().map(|[a, b]| (b - a).powi(2)).sum::<f64>() / spread
}
