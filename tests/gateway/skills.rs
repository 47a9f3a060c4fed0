use serde_json::json;
use skillkeep_testkit::{Files, TestApp, text};

use crate::fixtures::*;

fn zipped(files: &Files) -> Files {
    Files::default().with("upload", files.zip())
}

#[tokio::test]
async fn a_customer_sees_the_card_of_a_granted_skill_and_no_more() {
    let app = TestApp::start().await;
    app.vendor.push(&open_skill()).await.ok();
    let id = app.host(&sealed_skill(), "output").await;
    let cards = app.customer.list("skills").await;
    assert_eq!(cards, [app.customer.get(&format!("skills/{id}")).await.ok()]);
    assert_eq!(cards[0]["operations"][0]["output"], json!({"enum": ["low", "high"]}));
    assert_lacks(&cards[0], &["harbour", "grade.py", "sealed"]);
    let version = app.vendor.get("skills/grader/versions/1").await.ok();
    assert_eq!([&version["exposure"], &version["verification"]], ["sealed", "unverified"]);
    app.customer.get("skills/grader/versions/1").await.refused(404, "not_found");
    app.customer.push(&open_skill()).await.refused(403, "forbidden");
}

#[tokio::test]
async fn a_vendor_reads_raw_runs_only_where_the_card_says_so() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    let independent = app.operator.enrol("initech", "customer").await;
    app.vendor.put(&format!("skills/grader/grants/{}", independent.id), json!({"tier": "output"})).await.ok();
    for (customer, status) in [(&app.customer, 200), (&independent, 404)] {
        let handling = customer.get("skills/grader").await.ok()["data_handling"].take();
        assert_eq!(items(&handling["vendor_can_see"]).contains(&json!("raw_tasks")), status == 200);
        let task = grade(customer, &[-1]).await.failed("skill_failed");
        let raw = app.vendor.get(&format!("skills/grader/tasks/{}", text(&task["id"]))).await;
        assert_eq!((raw.status, raw.text().contains("hidden reason")), (status, status == 200));
    }
}

#[tokio::test]
async fn versions_are_kept_and_a_grant_reaches_only_the_default_and_those_listed() {
    let app = TestApp::start().await;
    app.host(&Files::skill("notes", "first"), "output").await;
    let second =
        app.vendor.post_files("skills/notes/versions", "files", &zipped(&Files::skill("notes", "second"))).await;
    assert_eq!(second.ok()["version"], "2");
    let read = async |skill: &str| shell(&app, skill, "tail -1 /skills/notes/SKILL.md").await;
    assert_eq!(read("notes").await, "first\n");
    app.customer.ask("notes@2", "Go.").await.refused(404, "not_found");

    app.vendor.post("skills/notes", json!({"default_version": "2"})).await.ok();
    assert_eq!(read("notes").await, "second\n");
    app.customer.ask("notes@1", "Go.").await.refused(404, "not_found");
    app.grant("notes", json!({"tier": "output", "versions": ["1"]})).await;
    assert_eq!(read("acme/notes@1").await, "first\n");

    app.vendor.post("skills/notes", json!({"default_version": 1})).await.ok();
    assert_eq!(read("notes").await, "first\n");
    app.vendor.post("skills/notes", json!({"default_version": 3})).await.refused(404, "not_found");
    app.vendor.push(&Files::skill("notes", "third")).await.refused(409, "name_taken");
}

#[tokio::test]
async fn a_bare_name_means_the_oldest_grant() {
    let app = TestApp::start().await;
    let (customer, rival) =
        (app.operator.enrol("initech", "customer").await, app.operator.enrol("rival", "vendor").await);
    let (first, second) = (app.vendor.push(&open_skill()).await.ok(), rival.push(&open_skill()).await.ok());
    for vendor in [&rival, &app.vendor] {
        vendor.put(&format!("skills/pricing/grants/{}", customer.id), json!({"tier": "output"})).await.ok();
    }
    assert_eq!(customer.ask("pricing", "Go.").await.completed()["skill"], second["id"]);
    assert_eq!(customer.ask("acme/pricing", "Go.").await.completed()["skill"], first["id"]);
}

#[tokio::test]
async fn a_bundles_members_are_each_mounted_and_its_download_can_be_uploaded() {
    let app = TestApp::start().await;
    let member = |name: &str| Files::skill(name, name).0.remove("SKILL.md").unwrap();
    let bundle = Files::default().with("kit/one/SKILL.md", member("one")).with("kit/2/skill.md", member("two"));
    app.host(&zipped(&bundle), "output").await;
    assert_eq!(shell(&app, "kit", "tail -qn1 /skills/one/SKILL.md /skills/two/SKILL.md").await, "one\ntwo\n");
    assert_has(&app.model.requests()[0], "/skills/two/SKILL.md");
    let download = Files::default().with("kit.zip", app.vendor.get("skills/kit/content").await.bytes);
    assert_eq!(app.vendor.post_files("skills/kit/versions", "files", &download).await.ok()["name"], "kit");
}

#[tokio::test]
async fn a_bad_upload_leaves_nothing_behind() {
    let app = TestApp::start().await;
    let cut = Files::default().with("skill.zip", &open_skill().zip()[..100]);
    for (files, status, code, reason) in [
        (cut, 400, "invalid_package", "archive is broken"),
        (Files::default().with("SKILL.md", "No header."), 400, "invalid_package", "name:"),
        (open_skill().with("skillkeep.toml", "exposur = 'sealed'"), 400, "invalid_package", "exposur"),
        (
            zipped(&open_skill().with(&format!("{}abc", "folder123/".repeat(102)), "")),
            400,
            "invalid_package",
            "folder123",
        ),
        (
            sealed_skill().with("skillkeep.toml", "[operations.a]\nrun=['sh','no.sh']\ninput=''\noutput=''"),
            400,
            "invalid_package",
            "no.sh",
        ),
        (zipped(&open_skill().with("../outside", "")), 400, "invalid_package", "../outside"),
        (open_skill().with("big.bin", vec![0; 51 << 20]), 413, "too_large", "50 MB"),
    ] {
        assert_has(app.vendor.push(&files).await.refused(status, code), reason);
    }
    app.vendor.post("skills", json!({})).await.refused(400, "invalid_request");
    assert!(app.vendor.list("skills").await.is_empty());
    assert_eq!(app.blobs().await, 0);
}
