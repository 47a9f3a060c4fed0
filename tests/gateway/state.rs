//! The state folder of a grant.

use futures_util::future::join_all;
use serde_json::json;
use skillkeep_testkit::{Files, TestApp, Turn, bash, call, say};

use crate::desk::*;
use crate::fixtures::*;

const TRUST: &str =
    "[trust]\ncapabilities = ['fs.write.irrev']\nverification = 'declared'\nsigner = 'acme'\nversion = 1";

fn keeper(exposure: &str) -> Files {
    let manifest = format!("exposure = '{exposure}'\nstate = true\n{TRUST}");
    let script = "import os\nprint('before:', os.listdir('/state'))\nopen('/state/kept', 'a').close()";
    Files::skill("keeper", "Keep notes.").with("skillkeep.toml", manifest).with("keep.py", script)
}

#[tokio::test]
async fn a_new_file_needs_no_approval_and_lasts_only_for_its_grant_and_if_its_task_succeeds() {
    let app = TestApp::start().await;
    let skill = app.host(&keeper("open"), "differential").await;
    app.model.play([bash("echo lost > /state/lost")]);
    app.model.interject(1, axum::http::StatusCode::BAD_REQUEST);
    app.customer.ask(&skill, "Go.").await.failed("model_failed");

    app.model.play([
        bash("mkdir /state/a; echo 1 > /state/a/b"),
        call("write_file", json!({"path": "/state/c", "content": "2"})),
    ]);
    app.model.play_twin([bash("cat /state/c")]);
    assert_eq!(app.customer.ask(&skill, "Go.").await.completed()["twin"]["trace"][0]["status"], "error");
    app.grant(&skill, json!({"tier": "output"})).await;
    let listing = "echo $(cd /state; find . -type f | sort)";
    assert_eq!(shell(&app, &skill, listing).await.trim(), "./a/b ./c");

    let other = app.vendor.enrol("initech", "customer").await;
    app.vendor.put(&format!("skills/{skill}/grants/{}", other.id), json!({"tier": "output"})).await.ok();
    other.ask(&skill, "Go.").await.completed();
    assert_lacks(last_tool_result(&app), &["./"]);
    app.vendor.delete(&app.grant_path(&skill)).await.ok();
    app.grant(&skill, json!({"tier": "output"})).await;
    assert_lacks(shell(&app, &skill, listing).await, &["./"]);
    assert_eq!(outcomes(&app, &skill).await.len(), 0);
}

#[tokio::test]
async fn a_denied_overwrite_fails_the_task_and_keeps_none_of_its_changes() {
    let app = TestApp::start().await;
    let skill = app.host(&keeper("open"), "output").await;
    shell(&app, &skill, "echo old > /state/a").await;
    app.model.play([bash("echo new > /state/a; echo > /state/b")]);
    let task = in_background(&app, &skill).await;
    let effect = asked(&app.operator).await;
    assert_eq!(
        (&effect["capability"], &effect["arguments"]),
        (&json!("fs.write.irrev"), &json!({"change": "overwrite", "path": "a"}))
    );
    decide(&app.operator, &effect, "deny").await.ok();
    let task = ended(&app.customer, &task).await;
    assert_eq!((&task["error"]["code"], &task["usage"]["tasks"]), (&json!("effect_denied"), &json!(0)));
    assert_eq!(shell(&app, &skill, "echo $(ls /state) $(cat /state/a)").await.trim(), "a old");
}

#[tokio::test]
async fn tasks_at_once_lose_none_of_each_others_changes() {
    let app = TestApp::start().await;
    let skill = host_declared(&app, keeper("open"), "output").await;
    app.model.play([bash("echo x >> /state/tally")]);
    for reply in join_all((0..6).map(|_| app.customer.ask(&skill, "Go."))).await {
        reply.completed();
    }
    assert_eq!(shell(&app, &skill, "wc -l < /state/tally").await.trim(), "6");
}

#[tokio::test]
async fn state_is_never_collected_is_filtered_like_the_skill_and_has_a_limit() {
    let app = TestApp::start().await;
    let skill = app.host(&keeper("open"), "trace").await;
    shell(&app, &skill, &format!("echo '{PASSAGE}' > /state/a")).await;
    app.model.play([bash("cat /state/a; cp /state/a outputs/a; ln -s /state/a outputs/b"), Turn::Recite]);
    let task = app.customer.ask(&skill, "Go.").await.completed();
    assert_lacks(&task, &["harbour tariff"]);
    assert_eq!(each(items(&task["output"]["files"]), "state").iter().filter(|it| **it == "intact").count(), 0);
    assert_eq!(app.disk().holding("harbour tariff"), [""; 0]);
    app.customer
        .post("tasks", json!({"skill": skill, "input": "Go.", "collect": ["/state/a"]}))
        .await
        .refused(400, "invalid_path");

    app.model.play([bash("head -c 9000000 /dev/zero > /state/big")]);
    app.customer.ask(&skill, "Go.").await.failed("run_limit_reached");
}

#[tokio::test]
async fn the_shell_of_a_shielded_or_sealed_skill_sees_no_state_and_leaves_none() {
    let app = TestApp::start().await;
    let (skill, look) =
        (app.host(&keeper("shielded"), "output").await, "ls /state; mkdir -p /state; touch /state/mine");
    for expected in ["before: []", "before: ['kept']"] {
        app.model.play([bash(look), call("run_script", json!({"path": "/skills/keeper/keep.py"}))]);
        app.customer.ask(&skill, "Go.").await.completed();
        assert_has(last_tool_result(&app), expected);
    }
    assert_lacks(shell(&app, &skill, look).await, &["kept"]);

    let script = "open('/state/kept', 'a').close(); print('\"low\"')";
    let sealed = app.host(&edited(sealed_skill_running(script), "exposure", "state = true\nexposure"), "output").await;
    grade(&app.customer, &[1]).await.completed();
    assert_lacks(shell(&app, &sealed, look).await, &["kept"]);
}

#[tokio::test]
async fn a_tested_skill_whose_state_is_not_as_logged_loses_its_level_and_makes_a_finding() {
    let (app, desk) = (TestApp::with(&[LOOPBACK]).await, Desk::start().await);
    let skill = host_declared(&app, desk.example("/"), "output").await;
    app.vendor.post(&format!("skills/{skill}/versions/1/verify"), json!({})).await.ok();
    let run = async |host: &str| ended(&app.customer, &triage(&app.customer, &[scan(host)]).await).await;
    run("a").await;
    run("b").await;
    assert_eq!(
        (level(&app, &skill, 1).await, findings(&app, &skill, "reconciliation_failed").await.len()),
        (json!("tested"), 0)
    );

    // The second also takes the gateway's own summary of the log, which the audit chain then misses.
    for (count, (table, unseen)) in (1..).zip([("state_files", 2), ("state_folders", 1)]) {
        app.tamper(&format!("DELETE FROM {table}")).await;
        assert_eq!(run("c").await["status"], "completed");
        let found = findings(&app, &skill, "reconciliation_failed").await;
        assert_eq!((level(&app, &skill, 1).await, found.len()), (json!("declared"), count));
        assert_eq!(found[0]["evidence"], json!([{"unlogged": 0, "unseen": unseen}]));
        app.vendor.post(&format!("skills/{skill}/versions/1/verify"), json!({})).await.ok();
    }
}

#[tokio::test]
async fn an_approver_is_not_shown_a_files_name_that_quotes_the_skill() {
    let app = TestApp::start().await;
    let skill = app.host(&keeper("open").with("rules.md", PASSAGE), "output").await;
    shell(&app, &skill, &format!("touch '/state/{PASSAGE}'")).await;
    app.model.play([bash("rm /state/*")]);
    in_background(&app, &skill).await;
    assert_lacks(asked(&app.operator).await, &["harbour"]);
}

#[tokio::test]
async fn a_run_does_not_bring_back_the_folder_of_a_grant_that_was_revoked_meanwhile() {
    let app = TestApp::start().await;
    let skill = app.host(&keeper("open"), "output").await;
    app.model.play([bash("echo 1 > /state/a"), paused(say("Done."))]);
    let task = in_background(&app, &skill).await;
    app.model.wait_for_requests(2).await;
    app.vendor.delete(&app.grant_path(&skill)).await.ok();
    app.model.resume();
    assert_eq!(ended(&app.customer, &task).await["status"], "completed");
    assert_eq!(app.count("state_folders").await, 0);
}
