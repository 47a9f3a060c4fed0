//! Backing up, restoring, moving and rotating, and what stops a start.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use skillkeep_testkit::{EmptyStore, Files, Finished, TestApp, bash, run, say};
use tempfile::tempdir;

use crate::desk::{self, Desk, LOOPBACK};
use crate::fixtures::*;

fn master_key(byte: u8) -> String {
    BASE64_STANDARD.encode([byte; 32])
}

async fn command(app: &TestApp, arguments: &[&str], settings: &[(&str, &str)]) -> Finished {
    run(app.command(arguments).envs(settings.to_vec())).await
}

#[track_caller]
fn assert_done(finished: Finished) -> String {
    assert_eq!(finished.code, Some(0), "{}", finished.stderr);
    finished.stdout
}

#[track_caller]
fn assert_refused(finished: Finished, cause: &str) {
    assert_eq!(finished.code, Some(1), "{}", finished.stdout);
    assert_has(finished.stderr, cause);
}

fn name(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// What the vendor and the customer can read of a skill that has been used.
async fn seen(app: &TestApp) -> Value {
    let (tasks, files) = (app.customer.list("tasks").await, app.customer.list("files").await);
    let (content, package) =
        (app.customer.download(&files[0]["id"]).await, app.vendor.get("skills/pricing/content").await.bytes);
    json!([tasks, files, content, package, app.used("pricing").await, app.vendor.list("skills/pricing/findings").await])
}

async fn use_a_skill(app: &TestApp) {
    app.host(&open_skill(), "trace").await;
    app.model.play([bash("echo made > outputs/a"), say(PASSAGE)]);
    app.customer.ask("pricing", "Go.").await.completed();
}

#[tokio::test]
async fn a_backup_of_a_running_gateway_is_unreadable_and_restores_whole_with_a_task_that_waits() {
    let key = master_key(1);
    let (mut app, desk) = (TestApp::with(&[("SKILLKEEP_MASTER_KEY", &key), LOOPBACK]).await, Desk::start().await);
    use_a_skill(&app).await;
    desk::host(&app, &desk.example("/"), "output").await;
    let waiting = desk::triage(&app.customer, &[desk::scan("a")]).await;
    let (effect, before, folder) = (desk::asked(&app.operator).await, seen(&app).await, tempdir().unwrap());
    let (backup, data) = (folder.path().join("monday"), folder.path().join("data"));
    assert_has(assert_done(command(&app, &["backup", name(&backup)], &[]).await), "4 blobs");
    assert_refused(command(&app, &["backup", name(&backup)], &[]).await, "never overwrites");
    for hidden in ["harbour", desk::TOKEN, &key] {
        assert_eq!(Files::read(&backup).holding(hidden), [""; 0]);
    }
    app.customer.upload("later", "").await;
    app.gateway.stop("TERM").await;

    let (empty, restore, wrong) = (EmptyStore::create().await, ["restore", name(&backup)], master_key(2));
    let new = [&empty.settings()[..], &[("SKILLKEEP_DATA_DIR", name(&data))]].concat();
    assert_refused(command(&app, &restore, &[]).await, "has been used");
    assert_refused(command(&app, &["restore", name(folder.path())], &new).await, "neither a backup nor");
    for (key, cause) in [("", "does not hold its master key"), (&wrong, "not this store's")] {
        assert_refused(command(&app, &restore, &[&new[..], &[("SKILLKEEP_MASTER_KEY", key)]].concat()).await, cause);
    }
    assert_done(command(&app, &restore, &new).await);
    app.start_again(&new).await;
    assert_eq!(seen(&app).await, before);
    desk::decide(&app.operator, &effect, "approve").await.ok();
    assert_eq!(desk::ended(&app.customer, &waiting).await["output"]["results"][0]["ticket"], 1);
    assert_done(command(&app, &["audit", "verify"], &new).await);
}

#[tokio::test]
async fn a_data_folder_moves_to_another_store_once_its_gateway_has_stopped() {
    let (folder, empty) = (tempdir().unwrap(), EmptyStore::create().await);
    let (old, data) = (folder.path().join("old"), folder.path().join("new"));
    let mut app = TestApp::with(&[
        ("SKILLKEEP_DATA_DIR", name(&old)),
        ("SKILLKEEP_DATABASE_URL", ""),
        ("SKILLKEEP_BLOB_URL", ""),
    ])
    .await;
    use_a_skill(&app).await;
    let (before, new) = (seen(&app).await, [&empty.settings()[..], &[("SKILLKEEP_DATA_DIR", name(&data))]].concat());
    assert_refused(command(&app, &["restore", name(&old)], &new).await, "Stop it first");
    app.gateway.stop("KILL").await;
    assert_done(command(&app, &["restore", name(&old)], &new).await);
    std::fs::remove_dir_all(&old).unwrap();
    app.start_again(&new).await;
    assert_eq!(seen(&app).await, before);
    app.customer.ask("pricing", "Go.").await.completed();
}

#[tokio::test]
async fn after_a_rotation_only_the_new_master_key_starts_a_gateway_and_all_is_still_there() {
    let (old, new) = (master_key(1), master_key(2));
    let mut app = TestApp::with(&[("SKILLKEEP_MASTER_KEY", &old)]).await;
    use_a_skill(&app).await;
    let before = seen(&app).await;
    assert_refused(command(&app, &["rotate-key"], &[]).await, "SKILLKEEP_NEW_MASTER_KEY");
    assert_has(
        assert_done(command(&app, &["rotate-key"], &[("SKILLKEEP_NEW_MASTER_KEY", &new)]).await),
        "data key stays",
    );
    assert_eq!(seen(&app).await, before);
    app.gateway.stop("TERM").await;
    assert_refused(command(&app, &["serve"], &[]).await, "the master key is not this store's");
    app.start_again(&[("SKILLKEEP_MASTER_KEY", &new)]).await;
    assert_eq!(seen(&app).await, before);
}

#[tokio::test]
async fn a_key_in_the_data_folder_is_replaced_there_even_if_the_rotation_is_cut_off() {
    let folder = tempdir().unwrap();
    let (mut app, file) =
        (TestApp::with(&[("SKILLKEEP_DATA_DIR", name(folder.path()))]).await, folder.path().join("master.key"));
    use_a_skill(&app).await;
    let (before, old) = (seen(&app).await, std::fs::read(&file).unwrap());
    app.gateway.stop("TERM").await;
    assert_has(assert_done(command(&app, &["rotate-key"], &[]).await), "new data key too");
    let new = std::fs::read(&file).unwrap();
    assert_has(Files::read(folder.path()).holding(str::from_utf8(&old).unwrap())[0], "master.key.old");
    std::fs::rename(&file, folder.path().join("master.key.next")).unwrap();
    std::fs::write(&file, &old).unwrap();
    app.start_again(&[]).await;
    assert_eq!((seen(&app).await, std::fs::read(&file).unwrap(), old == new), (before, new, false));
    app.customer.ask("pricing", "Go.").await.completed();
    assert_done(command(&app, &["audit", "verify"], &[]).await);
}

#[tokio::test]
async fn a_database_from_a_newer_release_stops_the_start() {
    let app = TestApp::start().await;
    app.tamper("INSERT INTO migrations VALUES (999)").await;
    assert_refused(command(&app, &["serve"], &[]).await, "a newer release of Skillkeep");
}
