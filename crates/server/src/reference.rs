//! The OpenAPI document as one page, with no script and no outside asset.

use std::collections::BTreeMap;

use askama::Template;
use serde_json::Value;

#[derive(Template)]
#[template(path = "reference.html")]
struct Page<'a> {
    description: &'a str,
    /// By tag.
    groups: BTreeMap<&'a str, Vec<Operation<'a>>>,
    schemas: Vec<Schema<'a>>,
}

struct Operation<'a> {
    method: String,
    path: &'a str,
    summary: &'a str,
    description: &'a str,
    rows: Vec<Row>,
}

struct Schema<'a> {
    name: &'a str,
    description: &'a str,
    shape: Vec<Word>,
    rows: Vec<Row>,
}

struct Row {
    name: String,
    is_required: bool,
    shape: Vec<Word>,
    description: String,
}

struct Word {
    text: String,
    is_schema: bool,
}

pub(crate) fn page(document: &Value) -> askama::Result<String> {
    let (schemas, mut groups) = (&document["components"]["schemas"], BTreeMap::<_, Vec<_>>::new());
    for (path, item) in entries(&document["paths"]) {
        for (method, it) in entries(item) {
            let (summary, description) = (text(&it["summary"]), text(&it["description"]));
            let operation = Operation { method: method.to_uppercase(), path, summary, description, rows: exchange(it) };
            groups.entry(text(&it["tags"][0])).or_default().push(operation);
        }
    }
    let schemas = (entries(schemas).filter(|(name, _)| !name.starts_with("List_")))
        .map(|(name, it)| Schema {
            name,
            description: text(&it["description"]),
            shape: shape(it),
            rows: fields(it, schemas),
        })
        .collect();
    Page { description: text(&document["info"]["description"]), groups, schemas }.render()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn referred(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

fn exchange(operation: &Value) -> Vec<Row> {
    let parameters = items(&operation["parameters"]).iter().filter(|it| it["in"] != "path").map(|it| Row {
        name: format!("{} ({})", text(&it["name"]), text(&it["in"])),
        is_required: it["required"] == true,
        shape: shape(&it["schema"]),
        description: text(&it["description"]).to_owned(),
    });
    let replies = entries(&operation["responses"]).map(|(status, reply)| (format!("Reply {status}"), reply));
    let bodies =
        [("Body".to_owned(), &operation["requestBody"])].into_iter().chain(replies).flat_map(|(name, body)| {
            entries(&body["content"]).map(move |(media_type, content)| Row {
                name: name.clone(),
                is_required: false,
                shape: shape(content.pointer("/schema/properties/data/contentSchema").unwrap_or(&content["schema"])),
                description: media_type.to_owned(),
            })
        });
    parameters.chain(bodies).collect()
}

fn fields(schema: &Value, schemas: &Value) -> Vec<Row> {
    if let Some(name) = referred(schema) {
        return fields(&schemas[name], schemas);
    }
    let own = entries(&schema["properties"]).map(|(name, field)| Row {
        name: name.to_owned(),
        is_required: items(&schema["required"]).contains(&name.into()),
        shape: shape(field),
        description: [field].into_iter().chain(items(&field["oneOf"])).map(|it| text(&it["description"])).collect(),
    });
    own.chain(items(&schema["allOf"]).iter().flat_map(|part| fields(part, schemas))).collect()
}

fn shape(schema: &Value) -> Vec<Word> {
    let plain = |text: &str| Word { text: text.to_owned(), is_schema: false };
    let either = |choices: Vec<Vec<Word>>| {
        choices.into_iter().flat_map(|it| [plain("or")].into_iter().chain(it)).skip(1).collect()
    };
    if let Some(name) = referred(schema) {
        let item = name.strip_prefix("List_");
        let link = Word { text: item.unwrap_or(name).to_owned(), is_schema: true };
        return item.map(|_| plain("a page of")).into_iter().chain([link]).collect();
    }
    match (items(&schema["oneOf"]), items(&schema["enum"]), &schema["type"]) {
        (choices @ [_, ..], ..) => either(choices.iter().map(shape).collect()),
        (_, values @ [_, ..], _) => either(values.iter().map(|value| vec![plain(&value.to_string())]).collect()),
        _ if schema["items"].is_object() => [plain("a list of")].into_iter().chain(shape(&schema["items"])).collect(),
        _ if schema["properties"].is_object() || schema["allOf"].is_array() => vec![plain("object")],
        (.., Value::Array(kinds)) => either(kinds.iter().map(|kind| vec![plain(text(kind))]).collect()),
        (.., kind) => vec![plain(kind.as_str().unwrap_or("any value"))],
    }
}
