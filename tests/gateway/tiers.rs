use axum::http::StatusCode;
use serde_json::{Value, json};
use skillkeep_testkit::{NARRATION, REASONING, TOKENS_PER_CALL, TestApp, Turn, bash, call, say};

use crate::fixtures::*;

fn without(task: &Value, fields: &[&str]) -> Value {
    let mut task = task.clone();
    let own = ["id", "tier", "created_at", "finished_at", "expires_at"];
    fields.iter().chain(&own).for_each(|field| _ = task.as_object_mut().unwrap().remove(*field).unwrap());
    task
}

#[tokio::test]
async fn each_tier_is_a_projection_of_the_next() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let load = call("read_file", json!({"path": "/skills/pricing/SKILL.md"}));
    app.model.play([load, bash("ls -R /skills"), bash("python3 /skills/pricing/scripts/quote.py"), Turn::Recite]);
    let (mut tasks, mut events) = (Vec::new(), Vec::new());
    for tier in ["output", "trace", "differential"] {
        app.grant("pricing", json!({"tier": tier})).await;
        let task = app.customer.ask("pricing", "Go.").await.completed();
        assert_eq!(task["tier"], tier);
        events.push(app.customer.events(&task).await);
        tasks.push(task);
    }
    assert_eq!(tasks[0]["output"], json!({"text": "quote: 42\n", "results": [], "files": [], "complete": true}));
    assert_eq!(without(&tasks[0], &[]), without(&tasks[1], &["trace"]));
    assert_eq!(without(&tasks[1], &[]), without(&tasks[2], &["twin", "stack"]));
    let step =
        json!({"tool": "bash", "arguments": {"command": "python3 [skill]"}, "result": "quote: 42\n", "status": "ok"});
    assert_eq!(tasks[1]["trace"], json!([step]));

    assert_eq!(each(&events[0], "type"), ["task.queued", "task.running", "task.completed"]);
    assert_eq!(events[0][2]["sequence_number"], 3, "the numbers must not count the steps");
    assert_eq!(each(&events[1], "type"), ["task.queued", "task.running", "task.step", "task.completed"]);
    assert_eq!(events[1][2]["step"], step);
    assert_lacks(json!([tasks[0], events[0]]), &["bash", "token"]);
    assert_lacks(json!([tasks, events]), &[NARRATION, REASONING, "opaque", "SKILL.md", "quote.py"]);
}

#[tokio::test]
async fn the_twin_has_the_inputs_and_nothing_of_the_skill_and_is_metered_apart() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "differential").await;
    app.model.play([bash("touch left-over"), call("grade", json!({"cases": cases(&[99])}))]);
    app.model
        .play_twin([bash("ls -d /skills left-over 2>/dev/null; cp inputs/a.txt outputs/; ls inputs"), Turn::Recite]);
    let file = app.customer.upload("a.txt", "mine").await;
    let request = json!({"skill": "grader", "input": "Go.", "files": [{"id": file}]});
    let task = app.customer.post("tasks", request).await.completed();

    assert_eq!(task["twin"]["output"]["text"], "a.txt\n");
    assert_eq!(each(items(&task["twin"]["trace"]), "tool"), ["bash"]);
    assert_eq!(app.customer.download(&task["twin"]["output"]["files"][0]["id"]).await, "mine");
    let (first, twins) = (&app.model.requests()[0], &app.model.requests()[3]);
    assert_eq!(twins["messages"][1], first["messages"][1]);
    assert_eq!(twins["messages"][0]["content"], task["stack"]["instructions"]);
    assert_eq!(each(items(&task["stack"]["tools"]), "name"), ["bash", "read_file", "write_file"]);
    assert_eq!((&task["stack"]["model"], items(&twins["tools"]).len()), (&json!("scripted"), 3));

    assert_eq!(task["usage"], json!({"tasks": 1, "decisions": 1}));
    let (used, (input, output)) = (app.used("grader").await, TOKENS_PER_CALL);
    assert_eq!([&used["tasks"], &used["input_tokens"], &used["output_tokens"]], [1, 3 * input, 3 * output]);
    assert_eq!([&used["twin_input_tokens"], &used["twin_output_tokens"]], [2 * input, 2 * output]);
}

#[tokio::test]
async fn a_direct_call_has_no_twin_and_a_failed_twin_spares_the_task() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "differential").await;
    let task = grade(&app.customer, &[1]).await.completed();
    assert_eq!((task.get("twin"), &task["trace"]), (Some(&Value::Null), &json!([])));
    assert!(app.model.requests().is_empty());

    app.model.play([say("Paid for.")]);
    app.model.interject(1, StatusCode::BAD_REQUEST);
    let task = app.customer.ask("grader", "Go.").await.completed();
    assert_eq!([&task["output"]["text"], &task["twin"]["error"]["code"]], ["Paid for.", "model_failed"]);
}
