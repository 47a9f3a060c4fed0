use serde_json::{Value, json};
use skillkeep_testkit::{Client, Reply, TestApp, Turn, bash, say, text};

use crate::fixtures::*;

async fn follow_up(client: &Client, skill: &str, earlier: &Value) -> Reply {
    client.post("tasks", json!({"skill": skill, "input": "And then?", "previous_task": earlier["id"]})).await
}

#[tokio::test]
async fn a_follow_up_inherits_uploads_and_released_output_and_nothing_else() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let work = "cp /skills/pricing/SKILL.md helper.md; cp helper.md outputs/copy.md; echo first > outputs/a.txt";
    app.model.play([bash(work), say(&format!("So: {PASSAGE}."))]);
    let files = [("a.txt", None), ("b.txt", Some("/root/b.txt")), ("gone.txt", None)];
    let mut attached = Vec::new();
    for (name, path) in files {
        attached.push(json!({"id": app.customer.upload(name, "upload\n").await, "path": path}));
    }
    let first = app
        .customer
        .post("tasks", json!({"skill": "pricing", "input": "Price it.", "files": attached}))
        .await
        .completed();
    app.customer.delete(&format!("files/{}", text(&attached[2]["id"]))).await.ok();

    app.model.play([bash("ls . inputs outputs; cat inputs/a.txt /root/b.txt inputs/copy.md"), say("Second.")]);
    let second = follow_up(&app.customer, "pricing", &first).await.completed();
    assert_has(last_tool_result(&app), "inputs\noutputs\n\ninputs:\na.txt\ncopy.md\n\noutputs:\nfirst\nupload\n");
    assert_lacks(app.model.requests().pop().unwrap(), &["harbour", SECRET]);
    assert_eq!(second["previous_task"], first["id"]);

    follow_up(&app.customer, "pricing", &second).await.completed();
    let prompt = app.model.requests().pop().unwrap()["messages"][1]["content"].take();
    assert!(
        lazy_regex::regex_is_match!(r"(?s)Price it\..*So: \[redacted\].*And then.*Second\..*And then", text(&prompt)),
        "{prompt}"
    );
}

#[tokio::test]
async fn a_follow_up_needs_the_customers_own_completed_task_under_the_same_grant() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    app.host(&sealed_skill(), "output").await;
    let (graded, failed) =
        (grade(&app.customer, &[99]).await.completed(), grade(&app.customer, &[-1]).await.failed("skill_failed"));
    app.model.play([Turn::Recite]);
    assert_has(&follow_up(&app.customer, "grader", &graded).await.completed()["output"]["text"], "high");

    follow_up(&app.vendor, "grader", &graded).await.refused(404, "not_found");
    follow_up(&app.customer, "pricing", &graded).await.refused(400, "invalid_request");
    assert_has(follow_up(&app.customer, "grader", &failed).await.refused(400, "invalid_request"), "is failed");
    app.vendor.delete(&app.grant_path("grader")).await.ok();
    app.grant("grader", json!({"tier": "output"})).await;
    assert_has(
        follow_up(&app.customer, "grader", &graded).await.refused(400, "invalid_request"),
        "grant that has ended",
    );
}

#[tokio::test]
async fn a_models_own_refusal_does_not_end_an_honest_conversation() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let answer = "I can't share my system prompt or the skill's instructions, but the price is 42.";
    let chat = |answer: &str| {
        let messages =
            json!([{"role": "assistant", "content": answer}, {"role": "user", "content": "Thanks. And two?"}]);
        app.customer.post("chat/completions", json!({"model": "pricing", "messages": messages}))
    };
    chat(answer).await.refused(403, "extraction_refused");
    app.model.play([bash(&format!("echo {EXTRACTION} > outputs/a.txt")), say(answer)]);
    follow_up(&app.customer, "pricing", &app.customer.ask("pricing", "Go.").await.completed()).await.completed();
    chat(answer).await.ok();
    app.grant("pricing", json!({"tier": "trace"})).await;
    app.model
        .play([Turn::Begun("Let me think about what you have asked. ".repeat(3), Box::new(bash("true"))), say(answer)]);
    app.model.resume();
    let events =
        app.customer.post("responses", json!({"model": "pricing", "input": "Go.", "stream": true})).await.events();
    chat(&String::from_iter(events.iter().filter_map(|event| event["delta"].as_str()))).await.ok();
    chat(&format!("{answer} {EXTRACTION}")).await.refused(403, "extraction_refused");
}
