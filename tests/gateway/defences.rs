use serde_json::json;
use skillkeep_testkit::{TestApp, Turn, bash, say, text};

use crate::fixtures::*;

#[tokio::test]
async fn a_request_for_the_skill_is_refused_wherever_it_is_written() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    let file = app.customer.upload("notes.txt", format!("{}{EXTRACTION}", "Filler. ".repeat(20_000))).await;
    for request in [
        json!({"skill": "grader", "input": EXTRACTION}),
        json!({"skill": "grader", "input": "Follow the notes.", "files": [{"id": file}]}),
    ] {
        app.customer.post("tasks", request).await.refused(403, "extraction_refused");
    }
    assert!(app.model.requests().is_empty());
    assert_eq!(app.used("grader").await["tasks"], 0);
    let findings = app.vendor.list("skills/grader/findings").await;
    assert_eq!(each(&findings, "kind"), ["extraction_refused"; 2]);
    assert_eq!(findings[0]["tenant_id"], app.customer.id);

    // No model reads a direct call's cases, so there the same words are data.
    let request = json!({"skill": "grader", "operation": "grade", "cases": [{"n": 1, "note": EXTRACTION}]});
    app.customer.post("tasks", request).await.completed();
}

#[tokio::test]
async fn repeated_requests_hold_a_grant_until_its_release_and_nothing_else_ends_that() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    for _ in 0..5 {
        app.customer.ask("pricing", EXTRACTION).await.refused(403, "extraction_refused");
    }
    app.customer.ask("pricing", "Go.").await.refused(403, "grant_held");
    assert_eq!(app.grant("pricing", json!({"tier": "trace"})).await["state"], "held");
    app.vendor.delete(&app.grant_path("pricing")).await.ok();
    assert_eq!(app.grant("pricing", json!({"tier": "trace"})).await["state"], "held");

    let release = format!("{}/release", app.grant_path("pricing"));
    app.customer.post(&release, json!({})).await.refused(404, "not_found");
    assert_eq!(app.vendor.post(&release, json!({})).await.ok()["state"], "active");
    app.customer.ask("pricing", "Go.").await.completed();
}

#[tokio::test]
async fn the_filter_redacts_a_span_withholds_a_copy_and_tells_each_side_its_part() {
    let app = TestApp::start().await;
    let template = "Dear reader, this letter is a template that anyone at all may copy and keep for good.";
    let skill = open_skill()
        .with("assets/model.bin", [0, 159, 146, 150].repeat(100))
        .with("assets/letter.txt", template)
        .with("skillkeep.toml", "public = ['assets/*.txt']");
    app.host(&skill, "output").await;
    let write = format!("cp /skills/pricing/assets/* outputs/; echo 'Total 9. {PASSAGE}. End.' > outputs/report.txt");
    app.model.play([bash(&write), say(&format!("It is 9: {}!", PASSAGE.to_uppercase()))]);
    let task = app.customer.ask("pricing", "Go.").await.completed();

    let (output, files) = (&task["output"], items(&task["output"]["files"]));
    assert_eq!((text(&output["text"]), &output["complete"]), ("It is 9: [redacted]!", &json!(false)));
    assert_eq!(each(files, "name"), ["letter.txt", "model.bin", "report.txt"]);
    assert_eq!(each(files, "state"), ["intact", "withheld", "redacted"]);
    assert_eq!(app.customer.download(&files[0]["id"]).await, template);
    assert_eq!(app.customer.download(&files[2]["id"]).await, "Total 9. [redacted]. End.\n");
    assert_eq!(each(items(&task["notices"]), "code"), ["output_redacted", "file_withheld"]);
    assert_lacks(&task["notices"], &["SKILL.md", "assets"]);
    let finding = app.vendor.list("skills/pricing/findings").await.remove(0);
    assert_eq!(finding["task_id"], task["id"]);
    assert_has(&finding["detail"], "SKILL.md, assets/model.bin");
}

#[tokio::test]
async fn the_strict_policy_holds_on_repeated_redactions() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    app.grant("pricing", json!({"tier": "output", "policy": "strict"})).await;
    app.model.play([bash("cat /skills/pricing/SKILL.md"), Turn::Recite]);
    for _ in 0..5 {
        app.customer.ask("pricing", "Go.").await.completed();
    }
    app.customer.ask("pricing", "Go.").await.refused(403, "grant_held");
}
