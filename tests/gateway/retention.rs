use serde_json::json;
use skillkeep_testkit::{TestApp, bash, eventually, run, say, text};

use crate::fixtures::*;

async fn assert_chains_are_whole(app: &TestApp) {
    assert_eq!(run(&mut app.command(&["audit", "verify"])).await.code, Some(0));
}

#[tokio::test]
async fn a_deleted_task_is_gone_with_its_files_and_stays_counted() {
    let app = TestApp::start().await;
    app.grant(&app.host(&open_skill(), "trace").await, json!({"tier": "trace", "limits": {"tasks": 2}})).await;
    app.model.play([bash("echo made > outputs/a.txt")]);
    let task = app.customer.ask("pricing", "Go.").await.completed();
    let (id, file) = (text(&task["id"]), text(&task["output"]["files"][0]["id"]));
    app.vendor.delete(&format!("tasks/{id}")).await.refused(404, "not_found");
    assert_eq!(app.customer.delete(&format!("tasks/{id}")).await.ok()["deleted"], true);
    for path in [format!("tasks/{id}"), format!("tasks/{id}/events"), format!("files/{file}/content")] {
        app.customer.get(&path).await.refused(404, "not_found");
    }
    app.vendor.get(&format!("skills/pricing/tasks/{id}")).await.refused(404, "not_found");

    app.model.play([bash("true"), paused(say("Never."))]);
    let running = in_background(&app, "pricing").await;
    app.model.wait_for_requests(4).await;
    app.customer.delete(&format!("tasks/{}", text(&running["id"]))).await.ok();
    app.customer.ask("pricing", "Go.").await.refused(402, "budget_exhausted");
    assert_eq!((&app.customer.list("usage").await[0]["tasks"], app.customer.list("tasks").await.len()), (&json!(2), 0));
    assert_eq!(app.blobs().await, 1, "only the skill is left");
    assert_chains_are_whole(&app).await;
}

#[tokio::test]
async fn deleting_tasks_hides_no_sweep_from_the_auditor() {
    let mut app = under_policy(&skillkeep_testkit::Files::example("alert-triage"), "probes.hold = true").await;
    let ladder = Vec::from_iter((1..=16).map(|step| json!({"unique_ports": 40 * step, "syn_ratio": 0.5})));
    for cases in ladder.chunks(4) {
        let reply =
            app.customer.post("tasks", json!({"skill": "alert-triage", "operation": "triage", "cases": cases})).await;
        if reply.status == 200 {
            app.customer.delete(&format!("tasks/{}", text(&reply.ok()["id"]))).await.ok();
            app.restart("TERM").await;
        }
    }
    assert_eq!(grant_state(&app, "alert-triage").await, "held");
}

#[tokio::test]
async fn old_tasks_files_and_evidence_expire_as_the_card_says() {
    let app = TestApp::with(&[("SKILLKEEP_RETENTION", "3s"), ("SKILLKEEP_CASE_RETENTION", "1s")]).await;
    app.host(&sealed_skill(), "output").await;
    let retention = app.customer.get("skills/grader").await.ok()["data_handling"]["retention"].take();
    assert_eq!(retention, json!({"tasks": 3, "files": 3, "audited_cases": 1}));
    app.customer.ask("grader", EXTRACTION).await.refused(403, "extraction_refused");
    app.customer.upload("a.txt", "mine").await;
    app.customer.post("tasks", json!({"skill": "grader", "operation": "grade", "cases": cases(&[1, 2])})).await;
    eventually("all has expired", async || app.customer.list("tasks").await.is_empty() && app.blobs().await == 1).await;
    let finding = findings(&app, "grader", "extraction_refused").await.remove(0);
    assert_eq!((text(&finding["detail"]), &finding["evidence"]), ("The details have expired.", &json!([])));
    assert_eq!((app.customer.list("files").await.len(), &app.used("grader").await["decisions"]), (0, &json!(2)));
    assert_chains_are_whole(&app).await;
}

#[tokio::test]
async fn a_deleted_version_or_skill_cannot_run_and_its_usage_stays() {
    let app = TestApp::start().await;
    let id = app.host(&sealed_skill(), "output").await;
    app.vendor.post_files("skills/grader/versions", "files[]", &sealed_skill()).await.ok();
    app.grant("grader", json!({"tier": "output", "versions": [2]})).await;
    let task = app.customer.ask("grader@2", "Go.").await.completed();
    assert_has(app.vendor.delete("skills/grader/versions/1").await.refused(400, "invalid_request"), "default version");
    app.vendor.delete("skills/grader/versions/2").await.ok();
    app.customer.ask("grader@2", "Go.").await.refused(404, "not_found");
    assert_eq!(app.vendor.get(&app.grant_path("grader")).await.ok()["versions"], json!([]));
    app.vendor.post("skills/grader", json!({"default_version": 2})).await.refused(404, "not_found");
    assert_eq!(app.vendor.post_files("skills/grader/versions", "files[]", &sealed_skill()).await.ok()["version"], "3");

    app.vendor.delete("skills/grader").await.ok();
    grade(&app.customer, &[1]).await.refused(404, "not_found");
    app.customer.get(&format!("tasks/{}", text(&task["id"]))).await.completed();
    assert_eq!((app.blobs().await, &app.vendor.list("usage?skill=grader").await[0]["skill_id"]), (0, &json!(id)));
    assert_ne!(app.vendor.push(&sealed_skill()).await.ok()["id"], id);
    assert_chains_are_whole(&app).await;
}

#[tokio::test]
async fn a_task_that_outlives_its_skill_keeps_nothing_of_it() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    app.model.play([paused(say(PASSAGE))]);
    let task = in_background(&app, "pricing").await;
    app.model.wait_for_requests(1).await;
    app.vendor.delete("skills/pricing").await.ok();
    app.model.resume();
    assert_eq!(app.customer.events(&task).await.pop().unwrap()["task"]["output"]["text"], "[redacted]");
    // This fails on any such row.
    app.tamper("INSERT INTO condemned_blobs SELECT 'same' FROM tenants, (SELECT task_id FROM task_contents WHERE kind = 'raw' UNION SELECT id FROM findings) kept").await;
}
