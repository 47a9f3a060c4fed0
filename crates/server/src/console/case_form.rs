//! The form for one case, made from its operation's schema, and the case from what was typed into it.

use maud::{Markup, html};
use serde_json::{Map, Value, json};
use skillkeep_tasks::{Code, InlineContent, InlineFile};

use super::form::{Fields, field};
use super::parts::{items, label, plain, text};
use crate::error::Result;

/// A schema may refer to itself.
const MAX_REFERENCES: usize = 16;

struct Entry<'a> {
    /// `None` for the whole case, where that is not an object with named fields.
    name: Option<&'a str>,
    schema: &'a Value,
    description: &'a str,
    is_required: bool,
}

enum Kind {
    Choice(Vec<Value>),
    Number,
    Text,
    File,
    Json,
}

fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let target = |schema: &&'a Value| match items(&schema["anyOf"]) {
        // How generators write an optional field.
        [inner, null] | [null, inner] if null["type"] == "null" => Some(inner),
        _ => root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?),
    };
    std::iter::successors(Some(schema), target).take(MAX_REFERENCES).last().unwrap_or(schema)
}

/// Required fields come first.
fn entries(root: &Value) -> Vec<Entry<'_>> {
    let case = resolve(root, root);
    let entry = |name, given, is_required| {
        let schema = resolve(root, given);
        let description = Value::get(given, "description").map_or(text(&schema["description"]), text);
        Entry { name, schema, description, is_required }
    };
    let Some(fields) = case["properties"].as_object().filter(|fields| !fields.is_empty()) else {
        return vec![entry(None, case, true)];
    };
    let is_required = |name: &str| items(&case["required"]).contains(&name.into());
    let mut entries = Vec::from_iter(fields.iter().map(|(name, given)| entry(Some(name), given, is_required(name))));
    entries.sort_by_key(|entry| !entry.is_required);
    entries
}

impl Entry<'_> {
    fn kind(&self) -> Kind {
        let kinds = Vec::from_iter(
            items(&self.schema["type"])
                .iter()
                .chain([&self.schema["type"]])
                .filter_map(Value::as_str)
                .filter(|it| *it != "null"),
        );
        match kinds[..] {
            _ if self.schema["enum"].is_array() => Kind::Choice(items(&self.schema["enum"]).to_vec()),
            ["boolean"] => Kind::Choice(vec![true.into(), false.into()]),
            ["number" | "integer"] => Kind::Number,
            ["string"] if self.schema["format"] == "file" => Kind::File,
            ["string"] => Kind::Text,
            _ => Kind::Json,
        }
    }

    fn label(&self) -> String {
        self.schema["title"].as_str().map_or_else(|| label(self.name.unwrap_or("case")), str::to_owned)
    }

    /// As an error's `param` names it.
    fn param(&self) -> String {
        self.name.map_or("cases[0]".to_owned(), |name| format!("cases[0].{name}"))
    }
}

/// A control is named by its place, as a browser changes some characters in a name.
pub(super) fn controls(schema: &Value) -> Markup {
    html! { div.fields { @for (index, entry) in entries(schema).iter().enumerate() {
        @let (name, param, schema, needed) = (format!("case{index}"), entry.param(), entry.schema, entry.is_required);
        @let control = match entry.kind() {
            Kind::Choice(choices) => html! { select name=(name) data-param=(param) required[needed] {
                option value="" {}
                @for choice in choices {
                    option value=(choice) {
                        @match choice.as_bool() { Some(true) => "Yes", Some(false) => "No", None => (plain(&choice)) }
                    }
                }
            }},
            Kind::Number => html! {
                input type="number" name=(name) data-param=(param) required[needed] step="any"
                    min=[schema.get("minimum")] max=[schema.get("maximum")];
            },
            Kind::Text if schema["format"] == "date" => html! {
                input type="date" name=(name) data-param=(param) required[needed];
            },
            Kind::Text => html! { textarea name=(name) data-param=(param) required[needed] rows="1" {} },
            Kind::File => html! { input type="file" name=(name) data-param=(param) required[needed]; },
            Kind::Json => html! {
                textarea.code name=(name) data-param=(param) required[needed] rows="3" placeholder="JSON" {}
            },
        };
        (field(&format!("{}{}", entry.label(), if needed { " *" } else { "" }), entry.description, control))
    }}}
}

/// What is left empty is left out. Chosen files go to `files`, and the case names them.
pub(super) fn case(schema: &Value, fields: &Fields, files: &mut Vec<InlineFile>) -> Result<Value> {
    let mut case = Map::new();
    for (index, entry) in entries(schema).iter().enumerate() {
        let control = format!("case{index}");
        let value = match (entry.kind(), fields.given(&control)) {
            (Kind::File, _) => {
                let Some((name, bytes)) = fields.files(&control).pop() else { continue };
                files.push(InlineFile { name: format!("{index}/{name}"), content: InlineContent::Bytes(bytes) });
                format!("{index}/{name}").into()
            }
            (_, None) => continue,
            (Kind::Text, Some(_)) => fields.as_typed(&control).into(),
            // A number field also gives ".5" and "007".
            (Kind::Number, Some(typed)) if let Ok(whole) = typed.parse::<i64>() => whole.into(),
            (Kind::Number, Some(typed)) if let Ok(whole) = typed.parse::<u64>() => whole.into(),
            (Kind::Number, Some(typed)) if let Ok(number) = typed.parse::<f64>() => number.into(),
            (_, Some(typed)) => serde_json::from_str(&typed).map_err(|error| {
                Code::InvalidCase.because(format!("{} is not valid JSON: {error}.", entry.label())).at(entry.param())
            })?,
        };
        match entry.name {
            Some(name) => case.insert(name.to_owned(), value),
            None => return Ok(value),
        };
    }
    Ok(case.into())
}

/// A case to start from: the required fields, or the first two.
pub(super) fn example(schema: &Value) -> Value {
    let value =
        |entry: &Entry<'_>| match (entry.schema["examples"].get(0).or(entry.schema.get("default")), entry.kind()) {
            (Some(given), _) => given.clone(),
            (_, Kind::Choice(choices)) => choices.into_iter().next().unwrap_or_default(),
            (_, Kind::Number) => entry.schema.get("minimum").cloned().unwrap_or(1.into()),
            (_, Kind::Text) => "text".into(),
            (_, Kind::File) => "FILE_ID".into(),
            (_, Kind::Json) => {
                if entry.schema["type"] == "array" {
                    json!([])
                } else {
                    json!({})
                }
            }
        };
    match &entries(schema)[..] {
        [whole @ Entry { name: None, .. }] => value(whole),
        entries => {
            let required = entries.iter().filter(|entry| entry.is_required).count();
            let shown = entries.iter().take(if required == 0 { 2 } else { required });
            shown.map(|entry| (entry.name.unwrap_or_default(), value(entry))).collect()
        }
    }
}
