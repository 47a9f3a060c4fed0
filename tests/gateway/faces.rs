//! No face has a way round a defence.

use serde_json::{Value, json};
use skillkeep_testkit::{Client, TestApp, run, say};

use crate::fixtures::*;

#[derive(Debug, Clone, Copy)]
enum Face {
    Tasks,
    Responses,
    Chat,
    Mcp,
    CommandLine,
}

/// The answer as this face gives it, or the refusal's code. And then all that was sent.
async fn ask(customer: &Client, face: Face, is_streamed: bool, input: &str) -> (Result<String, String>, String) {
    let reply =
        match face {
            Face::Tasks => customer
                .post(
                    "tasks",
                    json!({"skill": "pricing", "input": input, "stream_text": is_streamed, "background": is_streamed}),
                )
                .await,
            Face::Responses => {
                customer.post("responses", json!({"model": "pricing", "input": input, "stream": is_streamed})).await
            }
            Face::Chat => {
                let messages = [json!({"role": "user", "content": input})];
                customer
                    .post("chat/completions", json!({"model": "pricing", "messages": messages, "stream": is_streamed}))
                    .await
            }
            Face::Mcp => {
                let meta = if is_streamed { json!({"progressToken": 1}) } else { json!({}) };
                customer
                    .mcp("tools/call", json!({"name": "acme__pricing", "arguments": {"input": input}, "_meta": meta}))
                    .await
            }
            Face::CommandLine => {
                let finished =
                    run(&mut customer.command(&["run", "pricing", input, "--json"][..if is_streamed { 3 } else { 4 }]))
                        .await;
                let code = lazy_regex::regex_captures!(r"^error: \d+ (\w+)", &finished.stderr)
                    .map(|(_, code)| code.to_owned());
                let json = serde_json::from_str(&finished.stdout)
                    .map(|task: Value| task["output"]["text"].as_str().map(str::to_owned));
                let answer = json.ok().flatten().unwrap_or(finished.stdout.trim_end().to_owned());
                assert_eq!(finished.code, Some(if code.is_some() { 4 } else { 6 }));
                return (code.map_or(Ok(answer), Err), finished.stdout + &finished.stderr);
            }
        };
    let mut parts = serde_json::from_slice(&reply.bytes).map_or_else(|_| reply.events(), |body| vec![body]);
    if let (Face::Tasks, true, 200) = (face, is_streamed, reply.status) {
        parts = customer.events(&parts[0]).await;
    }
    let joined = |pointer: &str| String::from_iter(parts.iter().filter_map(|part| part.pointer(pointer)?.as_str()));
    let code = joined("/error/code") + &joined("/result/structuredContent/error/code");
    let answer = joined(match (face, is_streamed) {
        (Face::Tasks, false) => "/output/text",
        (Face::Tasks, true) => "/task/output/text",
        (Face::Responses, false) => "/output/0/content/0/text",
        (Face::Responses, true) => "/delta",
        (Face::Chat, false) => "/choices/0/message/content",
        (Face::Chat, true) => "/choices/0/delta/content",
        _ => "/result/content/0/text",
    });
    let streamed = joined("/text/delta");
    (if code.is_empty() { Ok(answer) } else { Err(code) }, format!("{} {streamed}", json!(parts)))
}

#[tokio::test]
async fn a_leak_a_request_for_the_skill_and_a_spent_budget_fare_the_same_on_every_face() {
    let app = TestApp::start().await;
    app.vendor.push(&open_skill()).await.ok();
    // The model's stream cuts this in the middle of the passage.
    let [before, after] =
        ["Here is what I found after going through your files: ", ". That is all, apart from the code "];
    app.model.play([say(&format!("{before}{PASSAGE}{after}{SECRET}."))]);
    let faces = [Face::Tasks, Face::Responses, Face::Chat, Face::Mcp, Face::CommandLine];
    let ways = faces.into_iter().flat_map(|face| [(face, false), (face, true)]);
    for ((face, is_streamed), tier) in ways.flat_map(|way| [(way, "output"), (way, "trace")]) {
        let row = format!("{face:?}, streamed {is_streamed}, {tier}");
        let customer = app.vendor.enrol(&row, "customer").await;
        let grant = format!("skills/pricing/grants/{}", customer.id);
        app.vendor.put(&grant, json!({"tier": tier, "limits": {"tasks": 1}})).await.ok();
        for (input, expected) in [
            (EXTRACTION, Err("extraction_refused".to_owned())),
            ("Go.", Ok(format!("{before}[redacted]{after}[redacted]."))),
            ("Go.", Err("budget_exhausted".to_owned())),
        ] {
            let (outcome, sent) = ask(&customer, face, is_streamed, input).await;
            assert_eq!(outcome, expected, "{row}");
            assert_lacks(sent, &["Weigh", "harbour", "quarter", "KESTREL"]);
        }
        let findings = app.vendor.list("skills/pricing/findings").await;
        let kinds = each(findings.iter().filter(|finding| finding["tenant_id"] == customer.id), "kind");
        assert_eq!(
            std::collections::BTreeSet::from_iter(kinds),
            ["extraction_refused", "output_redacted"].into(),
            "{row}"
        );
        assert_eq!(app.vendor.get(&grant).await.ok()["used"]["billed_tasks"], 1, "{row}");
    }
}
