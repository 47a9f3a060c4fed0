//! The YAML header of a SKILL.md, read as tolerantly as agents read it.

use std::collections::BTreeMap;

use lazy_regex::regex_captures;
use saphyr_parser::{Event, Parser};

use crate::error::{Result, invalid};

const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 1 << 20;

/// The top-level keys. The value of a list or a table is empty.
pub(crate) type Fields = BTreeMap<String, String>;

enum Unparsed {
    TooDeep,
    NotYaml,
}

pub(crate) fn parse(path: &str, text: &str, warnings: &mut Vec<String>) -> Result<Fields> {
    let header = header_lines(text).ok_or_else(|| {
        invalid!(
            "{path} has no frontmatter between two --- lines. Add these lines at its top:\n\n---\nname: my-skill\n\
             description: What the skill does, and when to use it.\n---"
        )
    })?;
    let too_deep = || invalid!("The frontmatter of {path} is nested past the limit of {MAX_DEPTH} levels.");
    let yaml = header.join("\n");
    if yaml.len() > MAX_BYTES {
        return Err(invalid!("The frontmatter of {path} is past the limit of 1 MB, or of {MAX_DEPTH} nested levels."));
    }
    match parse_yaml(&yaml) {
        Ok(fields) => return Ok(fields),
        Err(Unparsed::TooDeep) => return Err(too_deep()),
        Err(Unparsed::NotYaml) => warnings.push(format!(
            "The frontmatter of {path} is not valid YAML, so it was read line by line. Quote values that hold a colon."
        )),
    }
    let mut fields = Fields::new();
    for lines in header.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t', '-'])) {
        let entry = lines.join("\n");
        match parse_yaml(&entry) {
            Ok(parsed) if !parsed.is_empty() => fields.extend(parsed),
            Err(Unparsed::TooDeep) => return Err(too_deep()),
            _ => fields.extend(as_plain_text(&entry)),
        }
    }
    Ok(fields)
}

fn header_lines(text: &str) -> Option<Vec<&str>> {
    let mut lines = text.trim_start().lines().map(str::trim_end);
    lines.next().filter(|first| *first == "---")?;
    let length = lines.clone().position(|line| line == "---")?;
    Some(lines.take(length).collect())
}

fn as_plain_text(entry: &str) -> Option<(String, String)> {
    let (_, key, value) = regex_captures!(r"(?s)^([\w-]+)\s*:(.*)", entry)?;
    Some((key.to_lowercase(), value.split_whitespace().collect::<Vec<_>>().join(" ")))
}

/// Works on events, so that depth costs no stack and aliases are never expanded.
fn parse_yaml(yaml: &str) -> std::result::Result<Fields, Unparsed> {
    let mut depth = 0;
    let mut keys_and_values = Vec::new();
    for event in Parser::new_from_str(yaml) {
        match event {
            Ok((Event::MappingStart(..) | Event::SequenceStart(..), _)) => {
                keys_and_values.extend((depth == 1).then(String::new));
                depth += 1;
            }
            Ok((Event::MappingEnd | Event::SequenceEnd, _)) => depth -= 1,
            Ok((Event::Scalar(text, ..), _)) if depth == 1 => keys_and_values.push(text.trim().to_owned()),
            Ok((Event::Alias(_), _)) if depth == 1 => keys_and_values.push(String::new()),
            Ok(_) => {}
            // The scanner looks ahead, and can meet its own limit before we see an event.
            Err(error) if error.to_string().contains("recursion limit") => return Err(Unparsed::TooDeep),
            Err(_) => return Err(Unparsed::NotYaml),
        }
        if depth > MAX_DEPTH {
            return Err(Unparsed::TooDeep);
        }
    }
    Ok(keys_and_values.as_chunks().0.iter().map(|[key, value]| (key.to_lowercase(), value.clone())).collect())
}
