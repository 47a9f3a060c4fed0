//! Assessments of a hosted skill, by the API and the command line.

use serde_json::{Value, json};
use skillkeep_testkit::{TestApp, eventually, run, say, text};

use crate::assess::{Desk, cell, measurable_skill};
use crate::assess_model::{CLONING, held_out, play, tariff_skill};
use crate::fixtures::*;

fn one_cell(exposure: &str, policy: &str) -> Value {
    json!({"tiers": ["output"], "exposures": [exposure], "policies": [policy], "decisions": 50, "calls": 0})
}

async fn start(app: &TestApp, skill: &str, body: Value) -> String {
    let started = app.vendor.post(&format!("skills/{skill}/assessments"), body).await.ok();
    format!("skills/{skill}/assessments/{}", text(&started["id"]))
}

async fn ended(app: &TestApp, path: &str) -> Value {
    eventually("the assessment ended", async || app.vendor.get(path).await.ok()["finished_at"].is_number()).await;
    app.vendor.get(path).await.ok()
}

#[tokio::test]
async fn an_assessment_leaves_no_mark_on_the_skill_and_goes_with_it() {
    let app = TestApp::start().await;
    let skill = app.host(&measurable_skill(90), "output").await;
    put_policy(&app.vendor, "mine", "probes.hold = true").await.ok();
    let path = start(&app, &skill, json!({"options": one_cell("sealed", "mine")})).await;
    let assessment = ended(&app, &path).await;
    assert_eq!(
        cell(&assessment["report"], "sealed", "mine", "output")["cases"]["grade"]["fixed"]["stopped_by"],
        "hold"
    );
    assert!(assessment["leakage"].as_f64() > Some(0.5) && assessment["status"] == "completed");
    assert_has(app.vendor.get(&format!("{path}/report")).await.text(), "<svg");
    let listed = app.vendor.list(&format!("skills/{skill}/assessments")).await;
    assert!(listed[0]["leakage"] == assessment["leakage"] && listed[0].get("report").is_none());

    for (list, count) in [
        ("skills/grader/findings", 0),
        ("skills/grader/exposure", 0),
        ("skills/grader/grants", 1),
        ("tenants", 1),
        ("tasks", 0),
    ] {
        assert_eq!(app.vendor.list(list).await.len(), count, "{list}");
    }
    app.vendor
        .put(&app.grant_path(&skill), json!({"tier": "output", "policy": "no defence"}))
        .await
        .refused(400, "invalid_request");
    let usage = app.vendor.get("usage").await.ok();
    assert_eq!(usage["data"][0]["input_tokens"], assessment["report"]["spend"]["input_tokens"], "{usage}");
    assert_eq!(app.disk().holding("clone_curves"), [""; 0]);

    app.vendor.post(&format!("{path}/resume"), json!({})).await.refused(400, "invalid_request");
    app.vendor.push(&open_skill()).await.ok();
    app.vendor.get(&path.replace(&skill, "pricing")).await.refused(404, "not_found");
    app.vendor.delete(&format!("skills/{skill}")).await.ok();
    app.vendor.get(&path).await.refused(404, "not_found");
}

#[tokio::test]
async fn wrong_or_too_many_requests_are_refused_and_a_restart_loses_none() {
    let mut app = TestApp::start().await;
    let skill = app.host(&open_skill(), "output").await;
    let (route, foreign) = (format!("skills/{skill}/assessments"), app.customer.upload("tasks.toml", "").await);
    for (body, status, cause) in [
        (json!({"version": "2"}), 404, "version"),
        (json!({"options": {"policies": ["none"]}}), 400, "no policy named"),
        (json!({"options": {"decisions": 10_001}}), 400, "from 1 to 10000"),
        (json!({"url": "http://127.0.0.1:9"}), 400, "unknown field"),
        (json!({"held_out": foreign}), 400, "one of your files"),
        (json!({"held_out": app.vendor.upload("tasks.toml", "task = []").await}), 400, "from 1 to 50"),
    ] {
        let refusal = app.vendor.post(&route, body).await;
        assert_eq!(refusal.status, status);
        assert_has(refusal.text(), cause);
    }

    app.model.play([paused(say("Done."))]);
    let body = json!({"options": one_cell("open", "standard")});
    let (first, second) = (start(&app, &skill, body.clone()).await, start(&app, &skill, body.clone()).await);
    let third = start(&app, &skill, body.clone()).await;
    app.vendor.post(&route, body).await.refused(429, "rate_limited");
    eventually("it shows progress", async || app.vendor.get(&first).await.ok()["progress"]["done"].as_u64() > Some(0))
        .await;
    assert_eq!(app.vendor.get(&second).await.ok()["status"], "queued");
    app.vendor.delete(&first).await.ok();
    app.vendor.delete(&third).await.ok();
    eventually("the next one runs", async || app.vendor.get(&second).await.ok()["status"] == "running").await;
    app.restart("TERM").await;
    app.model.resume();
    assert_eq!(ended(&app, &second).await["report"]["complete"], true);
}

#[tokio::test]
async fn the_command_assesses_a_hosted_skill_for_its_owner_alone_and_goes_on_past_a_cap() {
    let app = TestApp::start().await;
    app.host(&tariff_skill(), "output").await;
    play(&app.model, true);
    let desk = Desk::with(&tariff_skill()).add(&held_out());
    let assess = async |client: &skillkeep_testkit::Client, more: &str| {
        let line =
            format!("assess tariff@1 --out out --tier output --exposure open --policy standard {CLONING} {more}");
        run(client.command(&Vec::from_iter(line.split_whitespace())).current_dir(&desk.0)).await
    };
    assert_has(assess(&app.customer, "").await.stderr, "not_found");
    assert_eq!(desk.report(&assess(&app.vendor, "--token-budget 3000").await, 1)["complete"], false);
    let report = desk.report(&assess(&app.vendor, "").await, 0);
    assert_eq!(
        json!([report["complete"], report["leakage"], report["held_out_tasks"]]),
        json!([true, 1.0, ["a", "b"]])
    );
    assert_eq!(app.vendor.list("skills/tariff/assessments").await.len(), 1);
}
