//! Who decides an irreversible call, and what becomes of a task that waits.

use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use serde_json::{Value, json};
use skillkeep_testkit::{Session, TestApp, eventually, run, serve, text};

use crate::desk::*;
use crate::fixtures::*;

async fn unverified(settings: &[(&str, &str)]) -> (TestApp, Desk, String) {
    let (app, desk) = (TestApp::with(&[settings, &[LOOPBACK]].concat()).await, Desk::start().await);
    let skill = host(&app, &desk.example("/"), "output").await;
    (app, desk, skill)
}

#[tokio::test]
async fn a_task_that_waits_holds_no_worker_survives_a_restart_and_is_charged_once() {
    let (mut app, desk, skill) = unverified(&[("SKILLKEEP_WORKERS", "1")]).await;
    let task = triage(&app.customer, &[scan("a"), scan("b")]).await;
    let first = asked(&app.operator).await;
    assert_eq!(first["arguments"], json!({"host": "a", "kind": "scanning"}));
    assert_eq!(
        [&first["skill"], &first["capability"], &first["verification"]],
        ["acme/alert-tickets", "publish", "unverified"]
    );
    let quiet = ended(&app.vendor, &triage(&app.vendor, &[json!({"host": "c"})]).await).await;
    assert_eq!((&quiet["status"], desk.calls().len()), (&json!("completed"), 0));

    app.restart("KILL").await;
    assert_eq!(app.customer.get(&format!("tasks/{}", text(&task["id"]))).await.ok()["status"], "awaiting_approval");
    decide(&app.operator, &first, "approve").await.ok();
    decide(&app.operator, &first, "deny").await.refused(409, "already_decided");
    decide(&app.operator, &asked(&app.operator).await, "deny").await.ok();

    let task = ended(&app.customer, &task).await;
    assert_eq!(task["output"]["results"], json!([{"verdict": "escalate", "ticket": 1}, {"verdict": "escalate"}]));
    assert_eq!(each(items(&task["notices"]), "code"), ["effect_denied"]);
    assert_eq!(
        desk.calls(),
        [json!({"path": "/", "authorization": format!("Bearer {TOKEN}"), "body": first["arguments"]})]
    );
    assert_eq!(outcomes(&app, &skill).await, ["executed by operator", "denied by operator"]);
    let used = app.used(&skill).await;
    assert_eq!([&used["billed_tasks"], &used["billed_decisions"], &used["decisions"]], [1, 2, 2]);
    assert_eq!(run(&mut app.command(&["audit", "verify"])).await.code, Some(0));
}

#[tokio::test]
async fn a_call_is_denied_on_time_out_and_lapses_with_a_cancelled_task() {
    let (app, desk, skill) = unverified(&[]).await;
    let task = triage(&app.customer, &[scan("a")]).await;
    let effect = asked(&app.operator).await;
    assert_eq!(
        app.customer.post(&format!("tasks/{}/cancel", text(&task["id"])), json!({})).await.ok()["status"],
        "cancelled"
    );
    decide(&app.operator, &effect, "always").await.refused(409, "already_decided");

    app.operator.put("gate", json!({"timeout_seconds": 1})).await.ok();
    let task = ended(&app.customer, &triage(&app.customer, &[scan("a")]).await).await;
    assert_eq!(each(items(&task["notices"]), "code"), ["effect_denied"]);
    assert_eq!(outcomes(&app, &skill).await, ["lapsed by none", "denied by timeout"]);
    assert_eq!(desk.calls().len(), 0);
}

#[tokio::test]
async fn a_call_that_a_crash_cuts_off_is_never_repeated_and_is_told_as_unknown() {
    let (mut app, desk) = (TestApp::with(&[LOOPBACK]).await, Desk::start().await);
    let skill = host_declared(&app, desk.example("/hang"), "output").await;
    let task = triage(&app.customer, &[scan("a")]).await;
    eventually("the desk was called", async || desk.calls().len() == 1).await;
    app.restart("KILL").await;
    assert_eq!(each(items(&ended(&app.customer, &task).await["notices"]), "code"), ["effect_unknown"]);
    assert_eq!((outcomes(&app, &skill).await, desk.calls().len()), (vec!["unknown by level".to_owned()], 1));
    let log = Session::of(&app.vendor).await.get("/audit").await.text();
    ["Effect requested", "Effect approved", "Effect unknown"].iter().for_each(|record| assert_has(&log, record));
}

#[tokio::test]
async fn only_the_operator_and_whom_it_names_decide_and_a_vendor_only_if_named_for_that_skill() {
    let (app, _desk, skill) = unverified(&[]).await;
    let auditor = app.operator.enrol("auditor", "customer").await;
    triage(&app.customer, &[scan("a"), scan("b")]).await;
    let effect = asked(&app.operator).await;
    for client in [&app.vendor, &app.customer, &auditor] {
        client.get("approvals").await.refused(403, "forbidden");
        decide(client, &effect, "approve").await.refused(404, "not_found");
    }

    let named = [&app.vendor.id, &app.customer.id, &auditor.id].map(|id| json!({"tenant_id": id}));
    app.operator.put("gate", json!({"approvers": named})).await.ok();
    // The vendor can issue its own customer's keys.
    for client in [&app.vendor, &app.customer] {
        assert_eq!(client.list("approvals").await.len(), 0);
        decide(client, &effect, "approve").await.refused(404, "not_found");
    }
    assert_has(Session::of(&auditor).await.get("/approvals").await.text(), "open_ticket");
    decide(&auditor, &effect, "always").await.refused(403, "forbidden");
    assert_eq!(decide(&auditor, &asked(&auditor).await, "approve").await.ok()["decided_by"], auditor.id);

    app.operator.put("gate", json!({"approvers": [{"tenant_id": app.vendor.id, "skill_id": skill}]})).await.ok();
    decide(&app.vendor, &asked(&app.vendor).await, "approve").await.ok();
}

#[tokio::test]
async fn standing_approval_covers_one_action_on_one_host_and_deny_overrides_it() {
    let (app, desk, skill) = unverified(&[]).await;
    let task = triage(&app.customer, &[scan("a"), scan("b")]).await;
    let id = text(&asked(&app.operator).await["id"]).to_owned();
    assert_has(run(&mut app.operator.command(&["approval", "list"])).await.stdout, r#"{"host":"a","kind":"scanning"}"#);
    assert_eq!(run(&mut app.operator.command(&["approval", "approve", &id, "--always"])).await.code, Some(0));
    ended(&app.customer, &task).await;

    let (folder, shown) =
        (tempfile::tempdir().unwrap(), run(&mut app.operator.command(&["gate", "show"])).await.stdout);
    let set = async |broker: &str| {
        let saved = format!("\u{feff}{}", shown.replace("person", broker).replace('\n', "\r\n"));
        std::fs::write(folder.path().join("gate.toml"), saved).unwrap();
        assert_eq!(run(app.operator.command(&["gate", "set", "gate.toml"]).current_dir(&folder)).await.code, Some(0));
    };
    for (broker, host) in [("deny", "c"), ("policy", "d")] {
        set(broker).await;
        ended(&app.customer, &triage(&app.customer, &[scan(host)]).await).await;
    }
    let elsewhere = Desk::start().await;
    app.vendor.post_files(&format!("skills/{skill}/versions"), "files[]", &elsewhere.example("/")).await.ok();
    app.vendor.post(&format!("skills/{skill}"), json!({"default_version": 2})).await.ok();
    ended(&app.customer, &triage(&app.customer, &[scan("e")]).await).await;
    let expected =
        ["executed by operator", "executed by policy", "denied by broker", "executed by policy", "denied by policy"];
    assert_eq!(outcomes(&app, &skill).await, expected);
    assert_eq!((desk.calls().len(), elsewhere.calls().len()), (3, 0));
}

#[tokio::test]
async fn a_webhook_decides_or_leaves_it_to_a_person() {
    let ((app, desk, skill), signatures) = (unverified(&[]).await, Arc::new(Mutex::new(Vec::new())));
    let kept = signatures.clone();
    let broker = async move |headers: axum::http::HeaderMap, Json(event): Json<Value>| {
        kept.lock().unwrap().push(headers["webhook-signature"].to_str().unwrap().to_owned());
        Json(json!({"decision": event["data"]["arguments"]["host"]}))
    };
    let rules = json!({"broker": "webhook", "webhook_url": serve(|_| Router::new().fallback(broker)).await});
    assert_has(&app.operator.put("gate", rules.clone()).await.ok()["webhook_secret"], "whsec_");
    assert_lacks(app.operator.put("gate", rules).await.ok(), &["whsec_"]);

    let task = triage(&app.customer, &[scan("approve"), scan("deny"), scan("unsure")]).await;
    decide(&app.operator, &asked(&app.operator).await, "approve").await.ok();
    ended(&app.customer, &task).await;
    assert_eq!(outcomes(&app, &skill).await, ["executed by webhook", "denied by webhook", "executed by operator"]);
    assert_eq!(
        (desk.calls().len(), signatures.lock().unwrap().iter().filter(|it| it.starts_with("v1,")).count()),
        (2, 3)
    );
}

#[tokio::test]
async fn rules_that_could_not_work_are_refused_and_none_turns_the_gate_off() {
    let (app, _desk, skill) = unverified(&[]).await;
    let standing = |skill: &str, capability: &str| json!({"standing": [{"skill_id": skill, "action": "a", "capability": capability, "target": "b"}]});
    for (rules, cause) in [
        (json!({"broker": "allow"}), "unknown variant"),
        (json!({"enabled": false}), "unknown field"),
        (json!({"broker": "webhook"}), "needs a `webhook_url`"),
        (json!({"webhook_url": "file:///hook"}), "cannot be used"),
        (json!({"timeout_seconds": 0}), "from 1 to"),
        (json!({"approvers": [{"tenant_id": "acme"}]}), "No tenant has the id"),
        (standing("*", "publish"), "No skill has the id"),
        (standing(&skill, "publish"), "version of that skill has an action"),
    ] {
        assert_has(&app.operator.put("gate", rules).await.refused(400, "invalid_request")["message"], cause);
    }
    assert_eq!(app.operator.get("gate").await.ok()["rules"]["broker"], "person");
}

#[tokio::test]
async fn tasks_that_act_on_one_state_folder_take_turns_so_no_ticket_is_doubled_or_lost() {
    let (app, desk, _) = unverified(&[]).await;
    let mut tasks = vec![triage(&app.customer, &[scan("web"), scan("db")]).await];
    let first = asked(&app.operator).await;
    for _ in 0..3 {
        tasks.push(triage(&app.customer, &[scan("web")]).await);
    }
    app.customer.post(&format!("tasks/{}/cancel", text(&tasks.remove(1)["id"])), json!({})).await.ok();
    decide(&app.operator, &first, "always").await.ok();
    let mut tickets = Vec::new();
    for task in &tasks {
        tickets.extend(
            items(&ended(&app.customer, task).await["output"]["results"]).iter().map(|it| it["ticket"].clone()),
        );
    }
    assert_eq!(tickets, [1, 2, 1, 1]);
    assert_eq!(each(desk.calls().iter().map(|call| &call["body"]), "host"), ["web", "db"]);
}

#[tokio::test]
async fn tasks_that_wait_for_one_state_folder_can_all_be_cancelled_at_once() {
    let (app, _desk, _) = unverified(&[]).await;
    let mut tasks = vec![triage(&app.customer, &[scan("web")]).await];
    asked(&app.operator).await;
    for _ in 0..12 {
        tasks.push(triage(&app.customer, &[scan("web")]).await);
    }
    eventually("all wait", async || app.count("tasks WHERE status = 'queued' AND lease_until > 0").await == 12).await;
    let cancel =
        async |task: &Value| app.customer.post(&format!("tasks/{}/cancel", text(&task["id"])), json!({})).await.ok();
    let cancelled = futures_util::future::join_all(tasks.iter().map(cancel)).await;
    assert_eq!(each(&cancelled, "status"), ["cancelled"; 13]);
    assert_eq!(app.count("state_folders WHERE holder IS NOT NULL").await, 0);
}

#[tokio::test]
async fn a_task_says_what_it_did_even_if_it_is_cancelled_and_its_skill_deleted() {
    let (app, _desk, skill) = unverified(&[]).await;
    let task = triage(&app.customer, &[scan("a"), scan("b"), scan("c")]).await;
    for decision in ["approve", "deny"] {
        decide(&app.operator, &asked(&app.operator).await, decision).await.ok();
    }
    let path = format!("tasks/{}", text(&task["id"]));
    app.customer.post(&format!("{path}/cancel"), json!({})).await.ok();
    app.vendor.delete(&format!("skills/{skill}")).await.ok();
    eventually("its effects have gone", async || app.operator.list("approvals").await.is_empty()).await;
    assert_eq!(
        each(items(&app.customer.get(&path).await.ok()["notices"]), "code"),
        ["effect_executed", "effect_denied"]
    );
}
