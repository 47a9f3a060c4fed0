//! The OpenAPI document as one page, with no script and no outside asset.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::Value;

use crate::console::{document, items, prose, text};

pub(crate) fn page(api: &Value) -> Markup {
    let (schemas, mut groups) = (&api["components"]["schemas"], BTreeMap::<_, Vec<_>>::new());
    for (path, item) in entries(&api["paths"]) {
        for (method, operation) in entries(item) {
            groups.entry(text(&operation["tags"][0])).or_default().push((method, path, operation));
        }
    }
    let body = html! { main.reference {
        h1 { "Skillkeep API" }
        p {
            (prose(text(&api["info"]["description"]))) " A refusal is an " (link("Error")) " in the field "
            code { "error" } "."
        }
        nav.row aria-label="Contents" {
            @for tag in groups.keys() { (link(tag)) }
            (link("objects"))
            a href="/openapi.json" { "openapi.json" }
        }
        @for (tag, operations) in &groups {
            section.panel #(tag) {
                h2 { (tag) }
                @for (method, path, operation) in operations {
                    details {
                        summary {
                            b { (method.to_uppercase()) } " " code { (path) } " "
                            span.quiet { (text(&operation["summary"])) }
                        }
                        p { (prose(text(&operation["description"]))) }
                        table { (exchange(operation)) }
                    }
                }
            }
        }
        h2 #objects { "objects" }
        @for (name, schema) in entries(schemas).filter(|(name, _)| !name.starts_with("List_")) {
            section.panel #(name) {
                h3 { (name) }
                p { (prose(text(&schema["description"]))) " " span.quiet { (shape(schema)) } }
                table { (fields(schema, schemas)) }
            }
        }
    }};
    document("API", html! {}, body)
}

fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

fn referred(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

fn link(name: &str) -> Markup {
    html! { a href={ "#" (name) } { (name) } }
}

fn row(name: &str, is_required: bool, schema: &Value, description: &str) -> Markup {
    html! { tr {
        th scope="row" { code { (name) } @if is_required { abbr title="required" { "*" } } }
        td { (shape(schema)) }
        td { (prose(description)) }
    }}
}

fn exchange(operation: &Value) -> Markup {
    let replies = entries(&operation["responses"]).map(|(status, reply)| (format!("Reply {status}"), reply));
    html! {
        @for it in items(&operation["parameters"]).iter().filter(|it| it["in"] != "path") {
            (row(&format!("{} ({})", text(&it["name"]), text(&it["in"])), it["required"] == true, &it["schema"],
                text(&it["description"])))
        }
        @for (name, body) in [("Body".to_owned(), &operation["requestBody"])].into_iter().chain(replies) {
            @for (media_type, content) in entries(&body["content"]) {
                @let event = content.pointer("/schema/properties/data/contentSchema");
                (row(&name, false, event.unwrap_or(&content["schema"]), media_type))
            }
        }
    }
}

fn fields(schema: &Value, schemas: &Value) -> Markup {
    html! {
        @if let Some(name) = referred(schema) { (fields(&schemas[name], schemas)) }
        @for (name, field) in entries(&schema["properties"]) {
            @let said = [field].into_iter().chain(items(&field["oneOf"])).map(|it| text(&it["description"]));
            (row(name, items(&schema["required"]).contains(&name.into()), field, &String::from_iter(said)))
        }
        @for part in items(&schema["allOf"]) { (fields(part, schemas)) }
    }
}

fn shape(schema: &Value) -> Markup {
    let either = |choices: &[Value], show: fn(&Value) -> Markup| {
        html! { @for (index, choice) in choices.iter().enumerate() { @if index > 0 { " or " } (show(choice)) } }
    };
    match (referred(schema), items(&schema["oneOf"]), items(&schema["enum"])) {
        (Some(name), ..) => name.strip_prefix("List_").map_or(link(name), |item| html! { "a page of " (link(item)) }),
        (_, choices @ [_, ..], _) => either(choices, shape),
        (.., values @ [_, ..]) => either(values, |value| html! { code { (value) } }),
        _ if schema["items"].is_object() => html! { "a list of " (shape(&schema["items"])) },
        _ if schema["allOf"].is_array() => html! { "object" },
        _ if schema["type"].is_array() => either(items(&schema["type"]), |kind| html! { (text(kind)) }),
        _ => html! { (schema["type"].as_str().unwrap_or("any value")) },
    }
}
