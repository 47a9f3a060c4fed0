//! Data folders that releases have made. Each later release must open them whole, so they are never changed.

use std::path::Path;

use serde_json::{Value, json};
use skillkeep_testkit::{Client, EmptyStore, Files, TestApp, bash, eventually, repository, run, say, text};
use tokio::process::Command;

use crate::desk::{self, Desk, LOOPBACK};
use crate::fixtures::*;

const FOREVER: [(&str, &str); 2] = [("SKILLKEEP_RETENTION", "forever"), ("SKILLKEEP_CASE_RETENTION", "forever")];

fn callers(app: &TestApp) -> [(&str, &Client); 3] {
    [("operator", &app.operator), ("vendor", &app.vendor), ("customer", &app.customer)]
}

/// JSON, or else its bytes.
async fn reading(client: &Client, path: &str) -> Value {
    let reply = client.get(path).await;
    assert_eq!(reply.status, 200, "{path}");
    serde_json::from_slice(&reply.bytes).unwrap_or_else(|_| hex::encode(&reply.bytes).into())
}

/// Stores one of everything. Returns what each role can read of it, apart from what changes with the date.
async fn furnish(app: &TestApp) -> Vec<(&'static str, String)> {
    let (desk, pricing) = (Desk::start().await, app.host(&open_skill(), "differential").await);
    put_policy(&app.vendor, "mine", "vendor_reads_tasks = true").await.ok();
    app.grant(&pricing, json!({"tier": "differential", "policy": "mine", "price": {"task": "0.05"}})).await;
    let (file, answer) = (app.customer.upload("notes.txt", "Notes.").await, say(PASSAGE));
    app.model.play([bash("cp inputs/* outputs/"), answer]);
    let request = json!({"skill": pricing, "input": "Go.", "files": [{"id": file}], "metadata": {"order": 7}});
    let task = text(&app.customer.post("tasks", request).await.completed()["id"]).to_owned();
    app.host(&sealed_skill(), "output").await;
    grade(&app.customer, &[1, 99]).await.completed();
    let assessment = app.vendor.post("skills/grader/assessments", json!({"options": {"token_budget": 0}})).await.ok();
    let assessment = format!("skills/grader/assessments/{}", text(&assessment["id"]));
    eventually("it was assessed", async || app.vendor.get(&assessment).await.ok()["status"] == "completed").await;
    desk::host_declared(app, desk.example("/"), "output").await;
    app.vendor.post("skills/alert-tickets/versions/1/verify", json!({})).await.ok();
    let ticket = desk::ended(&app.customer, &desk::triage(&app.customer, &[desk::scan("a")]).await).await;
    app.operator.put("gate", json!({"broker": "policy"})).await.ok();
    app.vendor.post("webhooks", json!({"url": desk.url})).await.ok();

    let (own, mut readings) = (format!("tasks/{task}"), Vec::new());
    let mut add = |role, paths: &[&str]| readings.extend(paths.iter().map(|path| (role, (*path).to_owned())));
    add("operator", &["tenants", "signers", "gate"]);
    add("vendor", &["policies/mine", "webhooks", "skills/pricing/content", "skills/pricing/findings", &assessment]);
    add("vendor", &["skills/alert-tickets/versions", "skills/alert-tickets/effects", "skills/alert-tickets/secrets"]);
    add("vendor", &[&format!("skills/pricing/{own}"), "usage?skill=pricing&start=2020-01"]);
    add(
        "customer",
        &[
            &own,
            &format!("{own}/events"),
            &format!("tasks/{}", text(&ticket["id"])),
            "files",
            &format!("files/{file}/content"),
        ],
    );
    readings
}

async fn make_release_folder(folder: &Path) {
    let data = tempfile::tempdir().unwrap();
    let own = [
        ("SKILLKEEP_DATA_DIR", data.path().to_str().unwrap()),
        ("SKILLKEEP_DATABASE_URL", ""),
        ("SKILLKEEP_BLOB_URL", ""),
        LOOPBACK,
    ];
    let (mut app, mut readings) = (TestApp::with(&[&own[..], &FOREVER].concat()).await, Vec::new());
    for (role, path) in furnish(&app).await {
        let client = callers(&app).into_iter().find(|it| it.0 == role).unwrap().1;
        readings.push(json!({"role": role, "path": path, "reply": reading(client, &path).await}));
    }
    app.gateway.stop("TERM").await;
    app.start_again(&[("SKILLKEEP_ROLE", "api")]).await;
    // Its host is in the state folder, so it calls nobody.
    let queued = desk::triage(&app.customer, &[desk::scan("a")]).await;
    app.gateway.stop("TERM").await;
    app.tamper("PRAGMA wal_checkpoint(truncate)").await;
    let checkpoint = run(&mut app.command(&["audit", "checkpoint"])).await.stdout;
    let sums = run(Command::new("sh").args(["-c", "sha256sum migrations/*"]).current_dir(repository())).await.stdout;
    let keys = Value::from_iter(callers(&app).map(|(role, client)| (role, client.key.clone())));
    let expected = format!("{:#}\n", json!({"keys": keys, "queued": queued, "readings": readings}));
    let mut files = Files::read(data.path());
    files.0.retain(|path, _| !path.starts_with("skillkeep.db") || path == "skillkeep.db");
    files.write(&folder.join("data"));
    Files::default()
        .with("expected.json", expected)
        .with("checkpoint.json", checkpoint)
        .with("migrations.sha256", sums)
        .write(folder);
}

/// A later release may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(then)) => then.iter().all(|(name, then)| holds(&now[name], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

async fn check(folder: &Path, is_restored: bool) {
    let expected: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let (copy, new, empty) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), EmptyStore::create().await);
    Files::read(&folder.join("data")).write(copy.path());
    let (app, [copy_path, new_path]) = (TestApp::start().await, [&copy, &new].map(|it| it.path().to_str().unwrap()));
    let mut settings =
        vec![("SKILLKEEP_DATA_DIR", copy_path), ("SKILLKEEP_DATABASE_URL", ""), ("SKILLKEEP_BLOB_URL", "")];
    if is_restored {
        settings = [&empty.settings()[..], &[("SKILLKEEP_DATA_DIR", new_path)]].concat();
        assert_eq!(run(app.command(&["restore", copy_path]).envs(settings.clone())).await.code, Some(0));
    }
    let gateway = app.replica(&settings).await;
    let client = |role: &str| gateway.called_by(&app.operator).with_key(text(&expected["keys"][role]));
    for then in items(&expected["readings"]) {
        let now = reading(&client(text(&then["role"])), text(&then["path"])).await;
        assert!(holds(&now, &then["reply"]), "{then}\nis now {now}");
    }
    assert_eq!(
        desk::ended(&client("customer"), &expected["queued"]).await["output"]["results"],
        json!([{"verdict": "escalate", "ticket": 1}])
    );
    assert_eq!(grade(&client("customer"), &[60]).await.completed()["output"]["results"], json!(["high"]));
    let mut verify = app.command(&["audit", "verify", "--checkpoint"]);
    assert_eq!(run(verify.arg(folder.join("checkpoint.json")).envs(settings)).await.code, Some(0));
}

#[tokio::test]
async fn each_releases_data_folder_opens_whole_and_restores_whole() {
    let (releases, schema) =
        (repository().join("tests/releases"), repository().join("migrations").read_dir().unwrap().count());
    let latest = releases.join(format!("schema-{schema}"));
    if !latest.exists() {
        make_release_folder(&latest).await;
        panic!("commit {}, which is new", latest.display());
    }
    for folder in releases.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let mut sums = Command::new("sha256sum");
        let checked = run(sums.arg("--check").arg(folder.join("migrations.sha256")).current_dir(repository())).await;
        assert_eq!(checked.code, Some(0), "a released migration was edited");
        check(&folder, false).await;
        check(&folder, true).await;
    }
}
