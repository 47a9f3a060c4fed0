//! Finds a table's separator and header, and makes a case of each row.

use lazy_regex::{regex_captures, regex_is_match};
use serde_json::{Value, json};

use super::columns::{Column, Fields};
use super::numbers::Notation;
use super::{BadCaseFile, Result, bad, cell};
use crate::Schema;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header may be.
const MAX_TITLE_ROWS: usize = 30;
const MAX_COLUMNS: usize = 1_000;

pub(super) struct Table {
    pub separator: u8,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    pub notation: Notation,
}

pub(super) struct Row {
    line: usize,
    pub cells: Vec<String>,
    has_open_quote: bool,
}

impl Table {
    /// Stops one row past `max_rows`.
    pub(super) fn read(text: &str, schema: Option<&Schema>, max_rows: usize) -> Result<Self> {
        let fields = Fields::of(schema);
        let stated = regex_captures!(r#"^"?(?i:sep)=([[:ascii:]])"?\n"#, text).map(|(_, it)| [it.as_bytes()[0]]);
        let separators = stated.as_ref().map_or(SEPARATORS.as_slice(), |stated| stated);
        let candidates = separators.iter().flat_map(|separator| {
            let top = rows(text, *separator).take(MAX_TITLE_ROWS).enumerate();
            top.map(|(place, row)| (fields.count_headings(&row.cells), *separator, place))
        });
        let best = candidates.reduce(|best, next| if next.0 > best.0 { next } else { best });
        let (_, separator, place) = best.filter(|(headings, ..)| *headings > 0).ok_or_else(|| fields.no_header())?;
        let mut below = rows(text, separator).skip(place);
        let header = below.next().ok_or_else(|| fields.no_header())?;
        if header.cells.len() > MAX_COLUMNS {
            return Err(BadCaseFile::Invalid(format!("It is past the limit of {MAX_COLUMNS} columns.")));
        }
        let mut columns = fields.columns(&header.cells, header.line)?;
        let rows: Vec<Row> = below.filter(|row| row.cells != header.cells).take(max_rows + 1).collect();
        for (place, column) in columns.iter_mut().enumerate() {
            let cells = || rows.iter().filter_map(|row| row.cells.get(place));
            column.field.iter_mut().for_each(|field| field.kinds.learn_from(cells()));
        }
        let numeric = |column: &Column| column.field.as_ref().is_some_and(|field| field.kinds.may_be_number());
        let cells = rows.iter().flat_map(|row| columns.iter().zip(&row.cells)).filter(|(column, _)| numeric(column));
        let notation = Notation::of(cells.map(|(_, cell)| cell.as_str()), separator);
        Ok(Self { separator, columns, rows, notation })
    }

    /// Each with its line.
    pub(super) fn cases(&self) -> impl Iterator<Item = Result<(usize, Value)>> {
        self.rows.iter().map(|row| Ok((row.line, self.case(row)?)))
    }

    fn case(&self, Row { line, cells, has_open_quote }: &Row) -> Result<Value> {
        let whole = |reason| bad(&format!("Line {line}"), reason);
        if *has_open_quote {
            return Err(whole("it opens a quote that is never closed"));
        }
        if cells.len() > self.columns.len() {
            return Err(whole("it has more cells than the header. Put quotes around a value that holds the separator"));
        }
        let mut case = json!({});
        for (Column { heading, field }, text) in self.columns.iter().zip(cells) {
            let Some(field) = field else { continue };
            let value = cell::parse(text, &field.kinds, self.notation);
            let value = value.map_err(|reason| bad(&format!("Line {line}, column {heading:?},"), &reason))?;
            if let Some(value) = value.or_else(|| field.when_empty.clone()) {
                *field.path.iter().fold(&mut case, |parent, name| &mut parent[name]) = value;
            }
        }
        if case == json!({}) { Err(whole("it has no value for any field")) } else { Ok(case) }
    }

    pub(super) fn heading_of<'a>(&'a self, dotted: &'a str) -> &'a str {
        let holds = |path: &[String]| format!("{dotted}.").starts_with(&format!("{}.", path.join(".")));
        let column = self.columns.iter().find(|column| column.field.as_ref().is_some_and(|field| holds(&field.path)));
        column.map_or(dotted, |column| &column.heading)
    }
}

/// The rows that hold something, without their empty last cells. A rule of dashes is nothing.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut reader = reader.from_reader(text.as_bytes());
    let all = std::iter::from_fn(move || {
        let (start, mut record) = (reader.position().clone(), csv::StringRecord::new());
        reader.read_record(&mut record).ok().filter(|has_read| *has_read)?;
        let source = text.get(start.byte() as usize..reader.position().byte() as usize)?;
        let blank_lines = source.len() - source.trim_start_matches('\n').len();
        let mut cells: Vec<String> = record.iter().map(str::to_owned).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        let has_open_quote = source.trim().contains('\n') && source.matches('"').count() % 2 == 1;
        Some(Row { line: start.line() as usize + blank_lines, cells, has_open_quote })
    });
    all.filter(|row| !row.cells.iter().all(|cell| regex_is_match!("^(:?-{2,}:?)?$", cell)))
}
