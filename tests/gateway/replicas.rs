//! Two gateways on one store. On SQLite they find each other's changes by looking, and on PostgreSQL they are told.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::json;
use skillkeep_testkit::{Files, Reply, TestApp, bash, eventually, run, say, text};

use crate::desk::{self, Desk, LOOPBACK};
use crate::fixtures::*;

#[tokio::test]
async fn a_budget_of_100_admits_exactly_100_of_1000_tasks_sent_to_both() {
    let app = TestApp::start().await;
    let skill = app.host(&open_skill(), "output").await;
    app.grant(&skill, json!({"tier": "output", "limits": {"tasks": 100, "per_minute": null}})).await;
    let other = app.replica(&[]).await;
    let clients = [app.customer.clone(), other.called_by(&app.customer)];
    let asked = stream::iter(0..1_000).map(async |number| clients[number % 2].ask(&skill, "Go.").await.status);
    let statuses: Vec<u16> = asked.buffer_unordered(200).collect().await;
    let count = |status| statuses.iter().filter(|it| **it == status).count();
    assert_eq!((count(200), count(402), app.used(&skill).await["billed_tasks"].take()), (100, 900, json!(100)));
    assert_eq!(run(&mut app.command(&["audit", "verify"])).await.code, Some(0));
}

#[tokio::test]
async fn an_idempotency_key_a_hold_and_a_revocation_are_the_same_on_both() {
    let app = TestApp::start().await;
    let (skill, other) = (app.host(&open_skill(), "output").await, app.replica(&[]).await);
    let clients = [app.customer.clone(), other.called_by(&app.customer)];
    let send = |number: usize| {
        let request = clients[number % 2].request(Method::POST, "tasks").header("idempotency-key", "once");
        Reply::of(request.json(&json!({"skill": skill, "input": "Go."})))
    };
    let mut ids = Vec::from_iter(join_all((0..8).map(send)).await.iter().map(|reply| reply.completed()["id"].take()));
    ids.dedup();
    assert_eq!((ids.len(), app.model.requests().len()), (1, 1));

    app.grant(&skill, json!({"tier": "output", "policy": "strict"})).await;
    for number in 0..3 {
        clients[number % 2].ask(&skill, EXTRACTION).await.refused(403, "extraction_refused");
    }
    clients[1].ask(&skill, "Go.").await.refused(403, "grant_held");
    app.vendor.post(&format!("{}/release", app.grant_path(&skill)), json!({})).await.ok();
    clients[1].ask(&skill, "Go.").await.completed();

    let keys = format!("tenants/{}/keys", app.customer.id);
    app.vendor.delete(&format!("{keys}/{}", text(&app.vendor.list(&keys).await[0]["id"]))).await.ok();
    clients[1].get("me").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_sweep_that_alternates_between_replicas_is_held_as_soon_as_on_one() {
    let mut answered = Vec::new();
    for replicas in [1, 2] {
        let app = TestApp::start().await;
        let (skill, other) = (app.host(&Files::example("alert-triage"), "output").await, app.replica(&[]).await);
        app.grant(&skill, json!({"tier": "output", "policy": "strict"})).await;
        let clients = [app.customer.clone(), other.called_by(&app.customer)];
        for step in 1..=24 {
            let case = json!({"unique_ports": 25 * step, "hour": 3});
            clients[step % replicas]
                .post("tasks", json!({"skill": skill, "operation": "triage", "cases": [case]}))
                .await;
        }
        assert_eq!(grant_state(&app, &skill).await, "held");
        answered.push(app.used(&skill).await["decisions"].take());
    }
    assert_eq!(answered[0], answered[1]);
}

#[tokio::test]
async fn workers_run_apart_from_the_api_whose_events_files_cancellations_and_approvals_reach_them() {
    let (app, desk) = (TestApp::with(&[("SKILLKEEP_ROLE", "api"), LOOPBACK]).await, Desk::start().await);
    let skill = app.host(&open_skill(), "trace").await;
    app.model.play([bash("echo made > outputs/a")]);
    let task = in_background(&app, &skill).await;
    assert_eq!(task["status"], "queued");
    let worker = app.replica(&[("SKILLKEEP_ROLE", "worker")]).await;
    worker.called_by(&app.customer).get("me").await.refused(404, "not_found");
    Reply::of(worker.called_by(&app.customer).request_at_root(Method::GET, "/readyz")).await.ok();
    let events = app.customer.events(&task).await;
    assert_eq!(each(&events, "type"), ["task.queued", "task.running", "task.step", "task.completed"]);
    assert_eq!(app.customer.download(&events[3]["task"]["output"]["files"][0]["id"]).await, "made\n");

    app.model.play([bash("sleep 86313")]);
    let task = in_background(&app, &skill).await;
    eventually("it runs", async || skillkeep_testkit::is_running("86313")).await;
    app.customer.post(&format!("tasks/{}/cancel", text(&task["id"])), json!({})).await.ok();
    eventually("it has stopped", async || !skillkeep_testkit::is_running("86313")).await;

    desk::host(&app, &desk.example("/"), "output").await;
    let task = desk::triage(&app.customer, &[desk::scan("a")]).await;
    desk::decide(&app.operator, &desk::asked(&app.operator).await, "approve").await.ok();
    assert_eq!(desk::ended(&app.customer, &task).await["output"]["results"][0]["ticket"], 1);
}

#[tokio::test]
async fn a_frozen_replicas_task_is_taken_over_and_its_own_result_is_fenced_off() {
    let app = TestApp::start().await;
    let (skill, other) = (app.host(&open_skill(), "output").await, app.replica(&[]).await);
    app.model.play([paused(say("Late."))]);
    let task = in_background(&app, &skill).await;
    app.model.wait_for_requests(1).await;
    // A process that froze while it wrote would keep all others from SQLite.
    let signal = if app.is_on_postgres() { "STOP" } else { "KILL" };
    app.gateway.signal(signal).await;
    app.model.play([say("Taken over.")]);
    let ended = desk::ended(&other.called_by(&app.customer), &task).await;
    assert_eq!(ended["output"]["text"], "Taken over.");
    if signal == "STOP" {
        app.model.resume();
        app.gateway.signal("CONT").await;
        assert_eq!(
            (desk::ended(&app.customer, &task).await, app.used(&skill).await["billed_tasks"].take()),
            (ended, json!(1))
        );
    }
}

#[tokio::test]
async fn a_node_that_starts_alone_takes_up_its_tasks_at_once_and_one_that_joins_takes_none() {
    let mut app = TestApp::start().await;
    let skill = app.host(&open_skill(), "output").await;
    app.model.play([paused(say("Done."))]);
    let task = in_background(&app, &skill).await;
    app.model.wait_for_requests(1).await;
    app.replica(&[]).await.stop("TERM").await;
    assert_eq!(app.count("tasks WHERE attempt = 1 AND lease_until > 1").await, 1);

    app.gateway.stop("KILL").await;
    // Only seeing that it is alone can free this.
    app.tamper("UPDATE tasks SET lease_until = lease_until + 100000").await;
    app.model.resume();
    app.start_again(&[]).await;
    assert_eq!(desk::ended(&app.customer, &task).await["status"], "completed");
}

#[tokio::test]
async fn a_replica_that_lacks_the_others_blobs_does_not_start() {
    let (app, folder) = (TestApp::start().await, tempfile::tempdir().unwrap());
    let finished =
        run(app.command(&["serve"]).env("SKILLKEEP_BLOB_URL", format!("file://{}", folder.path().display()))).await;
    assert_has(finished.stderr, "Replicas must share one");
}
