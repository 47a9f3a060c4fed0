//! The same task as commands to copy. Vendors name skills and fields, so all of that is quoted.

use axum::http::HeaderMap;
use maud::{Markup, html};
use serde_json::json;
use skillkeep_package::OperationCard;

use super::case_form::example;
use super::parts::{copyable, panel};
use super::protection::{header, is_https};

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub(super) fn snippets(headers: &HeaderMap, skill: &str, operation: Option<&OperationCard>) -> Markup {
    let scheme = if is_https(headers) { "https" } else { "http" };
    let url =
        format!("{scheme}://{}", header(headers, "x-forwarded-host").or(header(headers, "host")).unwrap_or_default());
    let body = match operation {
        Some(it) => json!({"skill": skill, "operation": it.name, "cases": [example(&it.input)]}),
        None => json!({"skill": skill, "input": "Your task."}),
    };
    let curl = format!(
        "curl {} \\\n  -H \"Authorization: Bearer $SKILLKEEP_API_KEY\" \\\n  -d {}",
        quoted(&format!("{url}/v1/tasks")),
        quoted(&body.to_string())
    );
    let python = format!(
        "import os\nfrom openai import OpenAI\n\nclient = OpenAI(base_url={}, \
         api_key=os.environ[\"SKILLKEEP_API_KEY\"])\n\
         print(client.responses.create(model={}, input=\"Your task.\").output_text)",
        json!(format!("{url}/v1")),
        json!(skill)
    );
    let content = html! {
        (copyable(&curl))
        @if operation.is_none() { (copyable(&python)) }
        p.quiet {
            "For MCP clients, the server is " code { (url) "/mcp" } ". See also the "
            a href="/docs" { "API's reference" } "."
        }
    };
    panel("From a program", content)
}
