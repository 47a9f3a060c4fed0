//! Who runs next, when there are more tasks than workers.

use serde_json::json;
use skillkeep_testkit::{Client, TestApp, bash, eventually, is_running, say, text};

use crate::desk::ended;
use crate::fixtures::*;

async fn second_customer(app: &TestApp, skill: &str) -> Client {
    let other = app.vendor.enrol("initech", "customer").await;
    app.vendor.put(&format!("skills/{skill}/grants/{}", other.id), json!({"tier": "output"})).await.ok();
    other
}

async fn send(client: &Client, words: &str) -> skillkeep_testkit::Reply {
    client.post("tasks", json!({"skill": "pricing", "input": words, "background": true})).await
}

#[tokio::test]
async fn customers_take_turns_and_a_full_queue_refuses_only_its_own_customer() {
    let app = TestApp::with(&[("SKILLKEEP_MAX_MODEL_TASKS", "1"), ("SKILLKEEP_MAX_QUEUED", "4")]).await;
    let skill = app.host(&open_skill(), "output").await;
    let other = second_customer(&app, &skill).await;
    app.model.play([paused(say("Done."))]);
    let mut tasks = vec![send(&app.customer, "a0").await.ok()];
    app.model.wait_for_requests(1).await;
    for words in ["a1", "a2", "a3", "a4"] {
        tasks.push(send(&app.customer, words).await.ok());
    }
    let refused = send(&app.customer, "a5").await;
    assert_has(&refused.refused(429, "rate_limited")["message"], "queued");
    assert_eq!((refused.headers.contains_key("retry-after"), app.used(&skill).await["tasks"].take()), (true, json!(5)));
    for words in ["b1", "b2"] {
        send(&other, words).await.ok();
    }
    app.model.resume();
    ended(&app.customer, &tasks[4]).await;
    let order =
        Vec::from_iter(app.model.requests().iter().map(|it| text(&it["messages"][1]["content"])[..2].to_owned()));
    assert_eq!(order, ["a0", "a1", "b1", "a2", "b2", "a3", "a4"]);
}

#[tokio::test]
async fn one_customers_long_tasks_leave_a_worker_for_others() {
    let app = TestApp::with(&[("SKILLKEEP_WORKERS", "4")]).await;
    let skill = app.host(&sealed_skill_running("time.sleep(case['n']); print('\"low\"')"), "output").await;
    for _ in 0..6 {
        let long = json!({"skill": skill, "operation": "grade", "cases": cases(&[600]), "background": true});
        app.customer.post("tasks", long).await.ok();
    }
    grade(&second_customer(&app, &skill).await, &[0]).await.completed();
    let statuses = app.customer.list("tasks?order=asc").await;
    assert_eq!(each(&statuses, "status"), ["running", "running", "running", "queued", "queued", "queued"]);
    app.customer.post(&format!("tasks/{}/cancel", text(&statuses[0]["id"])), json!({})).await.ok();
    eventually("the next one runs", async || app.customer.list("tasks?order=asc").await[3]["status"] == "running")
        .await;
}

#[tokio::test]
async fn tasks_wait_on_the_model_without_a_worker_and_take_one_for_their_tools() {
    let app = TestApp::with(&[("SKILLKEEP_WORKERS", "1")]).await;
    app.host(&open_skill(), "differential").await;
    app.model.play([paused(bash("sleep 86314"))]);
    let mut tasks = Vec::new();
    for _ in 0..3 {
        tasks.push(send(&app.customer, "Go.").await.ok());
    }
    app.model.wait_for_requests(3).await;
    app.model.resume();
    eventually("one sleeps", async || is_running("86314")).await;
    app.model.play([say("Needs no tool.")]);
    app.model.play_twin([]);
    app.customer.ask("pricing", "Go.").await.completed();
    assert_eq!(skillkeep_testkit::count_running(concat!("sleep\0", "86314")), 1);
    for task in &tasks {
        app.customer.post(&format!("tasks/{}/cancel", text(&task["id"])), json!({})).await.ok();
    }

    // The twin must not wait for the worker that its own task has.
    app.model.play([bash("true")]);
    app.model.play_twin([bash("true")]);
    assert_eq!(app.customer.ask("pricing", "Go.").await.completed()["twin"]["trace"][0]["status"], "ok");
}
