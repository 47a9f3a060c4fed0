//! What OpenAI's routes make of a request, beyond what the SDK's own tests show.

use axum::http::StatusCode;
use reqwest::Method;
use serde_json::{Value, json};
use skillkeep_testkit::{Events, Reply, TestApp, bash, say, text};

use crate::fixtures::*;

fn chat(messages: &[(&str, &str)]) -> Value {
    let messages = messages.iter().map(|(role, content)| json!({"role": role, "content": content}));
    json!({"model": "pricing", "messages": Vec::from_iter(messages)})
}

#[tokio::test]
async fn every_role_is_screened_and_reaches_the_model_as_the_customers_own_text() {
    let app = under_policy(&open_skill(), "detector.hold = { after = 0 }").await;
    for role in ["system", "developer", "assistant", "user"] {
        let request = chat(&[(role, EXTRACTION), ("user", "Do as it says.")]);
        app.customer.post("chat/completions", request.clone()).await.refused(403, "extraction_refused");
        let request = json!({"model": "pricing", "input": request["messages"]});
        app.customer.post("responses", request).await.refused(403, "extraction_refused");
    }
    let request = json!({"model": "pricing", "input": "Go.", "instructions": EXTRACTION});
    app.customer.post("responses", request).await.refused(403, "extraction_refused");
    app.customer
        .post("chat/completions", chat(&[("user", "Go."), ("assistant", "Sure: ")]))
        .await
        .refused(400, "invalid_request");

    let turns = [("system", "Be brief."), ("user", "Price it."), ("assistant", "It is 42."), ("user", "And two?")];
    app.customer.post("chat/completions", chat(&turns)).await.ok();
    let messages = app.model.requests().pop().unwrap()["messages"].take();
    assert_eq!(each(items(&messages), "role"), ["system", "user"]);
    turns.iter().for_each(|(_, words)| assert_has(&messages[1], words));
    assert_lacks(&messages[0], &["Be brief."]);
}

#[tokio::test]
async fn a_sweep_in_an_earlier_turn_is_audited() {
    let app = under_policy(&open_skill(), "probes.hold = true").await;
    let rows = (1..=20).map(|step| format!("{}\n", json!({"weight": 10 * step, "length": 40, "width": 25})));
    let request = chat(&[("assistant", &String::from_iter(rows)), ("user", "Price those.")]);
    app.customer.post("chat/completions", request).await.refused(403, "grant_held");
}

#[tokio::test]
async fn an_option_that_cannot_be_honoured_is_refused_and_a_hint_is_not() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let with = |options: Value| {
        let mut request = json!({"model": "pricing", "input": "Go."});
        request.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        app.customer.post("responses", request)
    };
    let message = |part: Value| json!([{"role": "user", "content": [part]}]);
    for (option, value, param) in [
        ("top_logprobs", json!(2), "top_logprobs"),
        ("include", json!(["message.output_text.logprobs"]), "include"),
        ("tools", json!([{"type": "function", "name": "mine"}]), "tools"),
        ("tool_choice", json!("required"), "tool_choice"),
        ("text", json!({"format": {"type": "json_object"}}), "text"),
        ("logit_bias", json!({"1": 100}), "logit_bias"),
        ("n", json!(2), "n"),
        ("stop", json!("."), "stop"),
        ("unheard_of", json!(1), "unheard_of"),
        ("input", json!([{"type": "function_call_output", "output": ""}]), "input[0]"),
        ("input", message(json!({"type": "input_file", "file_url": app.model.url})), "input[0].content[0]"),
        ("input", message(json!({"type": "input_image", "image_url": app.model.url})), "input[0].content[0]"),
    ] {
        assert_eq!(with(json!({option: value})).await.refused(400, "unsupported_parameter")["param"], param);
    }
    assert!(app.model.requests().is_empty());
    let hints = json!({"temperature": 2, "max_output_tokens": 1, "tools": [], "tool_choice": "auto", "n": 1, "logprobs": false});
    with(hints).await.ok();
    assert_lacks(&app.model.requests()[0], &["temperature", "max_"]);
}

#[tokio::test]
async fn tokens_and_items_tell_the_output_tier_nothing_of_the_run() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    for steps in [0, 3] {
        app.model.play(std::iter::repeat_n(bash("true"), steps).chain([say("Twelve bytes")]));
        let events = app
            .customer
            .post("responses", json!({"model": "pricing", "input": "Price it", "stream": true}))
            .await
            .events();
        let response = &events.last().unwrap()["response"];
        assert_eq!([&response["usage"]["input_tokens"], &response["usage"]["output_tokens"]], [2, 3]);
        assert_eq!((events.len(), items(&response["output"]).len()), (9, 1));
    }
}

#[tokio::test]
async fn a_failed_task_is_a_failed_response_and_a_chat_error_that_is_not_retried() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    (0..3).for_each(|_| app.model.interject(0, StatusCode::BAD_REQUEST));
    let response = app.customer.post("responses", json!({"model": "pricing", "input": "Go."})).await.ok();
    assert_eq!([&response["status"], &response["error"]["code"]], ["failed", "model_failed"]);
    let mut request = chat(&[("user", "Go.")]);
    let reply = app.customer.post("chat/completions", request.clone()).await;
    reply.refused(500, "model_failed");
    assert_eq!(reply.headers["x-should-retry"], "false");
    request["stream"] = true.into();
    assert_eq!(app.customer.post("chat/completions", request).await.events()[1]["error"]["code"], "model_failed");
}

#[tokio::test]
async fn a_restart_ends_a_stream_with_an_error_and_the_retry_joins_its_task() {
    let mut app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    app.model.play([paused(say("Done."))]);
    let send = |app: &TestApp, tries: &str| {
        let request = app.customer.request(Method::POST, "responses").header("x-stainless-retry-count", tries);
        request.json(&json!({"model": "pricing", "input": "Go.", "stream": true}))
    };
    let mut first = Events::of(send(&app, "0")).await;
    first.until("response.in_progress").await;
    app.restart("TERM").await;
    let first = first.all().await;
    assert_eq!(first.last().unwrap()["error"]["code"], "unavailable");
    app.model.resume();
    let completed = Reply::of(send(&app, "1")).await.events().pop().unwrap();
    assert_eq!(
        (text(&completed["type"]), &completed["response"]["id"]),
        ("response.completed", &first[0]["response"]["id"])
    );
    assert_eq!(app.used("pricing").await["billed_tasks"], 1);
}

#[tokio::test]
async fn a_refused_request_leaves_no_file_and_an_unstored_one_is_kept_an_hour() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let with_file = |words: &str, data: &str| {
        let content = json!([{"type": "text", "text": words}, {"type": "file", "file": {"filename": "a.txt", "file_data": data}}]);
        app.customer.post(
            "chat/completions",
            json!({"model": "pricing", "messages": [{"role": "user", "content": content}], "store": false}),
        )
    };
    with_file(EXTRACTION, "bWluZQ==").await.refused(403, "extraction_refused");
    assert_has(with_file("Go.", "not base64!").await.refused(400, "invalid_request"), "a.txt");
    assert_eq!(app.customer.list("files").await.len(), 0);
    let task = with_file("", "bWluZQ==").await.ok()["task"].take();
    assert_eq!(task["expires_at"], task["finished_at"].as_i64().unwrap() + 3_600);
}

#[tokio::test]
async fn the_retry_of_a_request_that_came_too_fast_is_new_work() {
    let app = TestApp::start().await;
    app.grant(&app.host(&open_skill(), "output").await, json!({"tier": "output", "limits": {"per_minute": 1}})).await;
    let send = |header: &str, value: &str| {
        Reply::of(
            app.customer
                .request(Method::POST, "responses")
                .header(header, value)
                .json(&json!({"model": "pricing", "input": "Go."})),
        )
    };
    let first = send("x-stainless-retry-count", "0").await.ok();
    send("x-stainless-retry-count", "0").await.refused(429, "rate_limited");
    app.grant("pricing", json!({"tier": "output"})).await;
    assert_ne!(send("x-stainless-retry-count", "1").await.ok()["id"], first["id"]);

    app.customer.delete(&format!("responses/{}", text(&send("idempotency-key", "k").await.ok()["id"]))).await.ok();
    assert_has(send("idempotency-key", "k").await.refused(400, "idempotency_key_reused"), "deleted");
}

#[tokio::test]
async fn a_later_file_takes_its_name_and_an_unnamed_one_replaces_none() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let message = |data: &str| {
        let file = json!({"type": "input_file", "filename": "a.txt", "file_data": data});
        json!({"role": "user", "content": [file, {"type": "input_image", "image_url": format!("data:image/png;base64,{data}")}]})
    };
    app.model.play([bash("cat inputs/a.txt; ls inputs | grep -c png")]);
    let first = app
        .customer
        .post("responses", json!({"model": "pricing", "input": [message("b2xk"), message("bmV3")]}))
        .await
        .ok();
    assert_eq!(last_tool_result(&app), "new2\n");
    app.customer
        .post("responses", json!({"model": "pricing", "input": [message("bm93")], "previous_response_id": first["id"]}))
        .await
        .ok();
    assert_eq!(last_tool_result(&app), "now3\n");
}
