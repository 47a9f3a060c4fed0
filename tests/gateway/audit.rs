//! The audit chain, against a checkpoint that was exported earlier.

use skillkeep_testkit::{Finished, TestApp, run};
use tempfile::NamedTempFile;

use crate::fixtures::*;

async fn checkpoint(app: &TestApp) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, run(&mut app.command(&["audit", "checkpoint"])).await.stdout).unwrap();
    file
}

async fn verify(app: &TestApp, checkpoint: &NamedTempFile) -> Finished {
    run(app.command(&["audit", "verify", "--checkpoint"]).arg(checkpoint.path())).await
}

#[tokio::test]
async fn an_edit_a_removal_a_reordering_and_a_cut_tail_are_each_detected() {
    let app = TestApp::start().await;
    let skill = app.host(&open_skill(), "output").await;
    app.tamper("CREATE TABLE earlier AS SELECT id, audit_length, audit_head FROM tenants").await;
    app.grant(&skill, serde_json::json!({"tier": "trace"})).await;
    let checkpoint = checkpoint(&app).await;
    app.customer.upload("later", "").await;
    app.tamper("CREATE TABLE whole AS SELECT * FROM audit_records").await;

    let of_vendor = format!("tenant_id = '{}'", app.vendor.id);
    let renumber =
        |from: i32, to: i32| format!("UPDATE audit_records SET number = {to} WHERE {of_vendor} AND number = {from};");
    for tampering in [
        format!("UPDATE audit_records SET detail = '{{}}' WHERE {of_vendor} AND number = 2"),
        format!("DELETE FROM audit_records WHERE {of_vendor} AND number = 2"),
        [renumber(2, 999), renumber(3, 2), renumber(999, 3)].concat(),
    ] {
        assert_eq!(verify(&app, &checkpoint).await.code, Some(0));
        app.tamper(&tampering).await;
        let finished = verify(&app, &checkpoint).await;
        assert_eq!(finished.code, Some(1), "{tampering}");
        assert_has(finished.stdout, "BROKEN  acme: record 2 of");
        assert_has(run(&mut app.command(&["audit", "checkpoint"])).await.stderr, "broken already");
        app.tamper("DELETE FROM audit_records; INSERT INTO audit_records SELECT * FROM whole").await;
    }

    // With the head that a backup has, the shorter chain is whole in itself.
    let earlier = |column: &str| format!("(SELECT {column} FROM earlier WHERE id = '{}')", app.vendor.id);
    let (length, head) = (earlier("audit_length"), earlier("audit_head"));
    app.tamper(&format!(
        "DELETE FROM audit_records WHERE {of_vendor} AND number > {length};
         UPDATE tenants SET audit_length = {length}, audit_head = {head} WHERE id = '{}'",
        app.vendor.id
    ))
    .await;
    for _ in 0..2 {
        assert_eq!(run(&mut app.command(&["audit", "verify"])).await.code, Some(0));
        let finished = verify(&app, &checkpoint).await;
        assert_eq!(finished.code, Some(1));
        assert_has(finished.stdout, "CUT     acme");
        // Growing back to its length hides nothing.
        put_policy(&app.vendor, "mine", "").await.ok();
    }
}

#[tokio::test]
async fn a_checkpoint_that_was_altered_or_is_another_stores_is_refused() {
    let (app, other) = (TestApp::start().await, TestApp::start().await);
    let altered = checkpoint(&app).await;
    std::fs::write(&altered, std::fs::read_to_string(&altered).unwrap().replace("\"records\": ", "\"records\": 1"))
        .unwrap();
    for checkpoint in [altered, checkpoint(&other).await] {
        let finished = verify(&app, &checkpoint).await;
        assert_eq!(finished.code, Some(1));
        assert_has(finished.stderr, "was altered, or is another store's");
    }
}
