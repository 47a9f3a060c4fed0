//! Signatures, the levels that they earn, and the exercise.

use futures_util::{StreamExt, stream};
use serde_json::json;
use skillkeep_testkit::{Files, TestApp, bash, call, repository, run, say, skillkeep, text};

use crate::desk::*;
use crate::fixtures::*;

/// 60 runs open a ticket, 20 delete what is remembered of one, and 20 do nothing irreversible.
/// Returns how many approvals were asked, and how many tickets were opened.
async fn a_hundred_runs(expected_level: &str) -> (usize, usize) {
    let (app, desk, key) = (TestApp::with(&[LOOPBACK]).await, Desk::start().await, new_key());
    let skill = host(&app, &signed(desk.example("/"), &key), "output").await;
    if expected_level != "unverified" {
        trust(&app, &key, "tested").await;
    }
    if expected_level == "tested" {
        app.vendor.post(&format!("skills/{skill}/versions/1/verify"), json!({})).await.ok();
    }
    let mut approvals = 0;
    let runs = stream::iter(0..20).for_each_concurrent(4, async |round| {
        let host = |letter: &str| format!("{letter}{round}");
        let resolved = json!({"host": host("a"), "resolved": true});
        for case in [scan(&host("a")), scan(&host("b")), scan(&host("c")), scan(&host("a")), resolved] {
            let task = ended(&app.customer, &triage(&app.customer, &[case]).await).await;
            assert_eq!((&task["status"], &task["notices"]), (&json!("completed"), &json!([])), "{task}");
        }
    });
    let approve = async {
        loop {
            for effect in app.operator.list("approvals?status=pending").await {
                approvals += 1;
                decide(&app.operator, &effect, "approve").await.ok();
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::select! { () = runs => {}, never = approve => never }
    let effects = outcomes(&app, &skill).await;
    assert_eq!((effects.len(), effects.iter().all(|it| it.starts_with("executed"))), (80, true));
    assert_eq!(level(&app, &skill, 1).await, expected_level);
    (approvals, desk.calls().len())
}

#[tokio::test]
async fn an_unverified_skill_asks_approval_for_all_of_its_irreversible_calls() {
    assert_eq!(a_hundred_runs("unverified").await, (80, 60));
}

#[tokio::test]
async fn a_declared_skill_asks_for_none() {
    assert_eq!(a_hundred_runs("declared").await, (0, 60));
}

#[tokio::test]
async fn a_tested_skill_asks_for_none() {
    assert_eq!(a_hundred_runs("tested").await, (0, 60));
}

#[tokio::test]
async fn a_capability_that_is_not_declared_still_needs_approval() {
    let (app, desk) = (TestApp::with(&[LOOPBACK]).await, Desk::start().await);
    host_declared(&app, edited(desk.example("/"), "capability = \"publish\"", "capability = \"pay\""), "output").await;
    triage(&app.customer, &[scan("a")]).await;
    let effect = asked(&app.operator).await;
    assert_eq!([&effect["verification"], &effect["capability"]], ["declared", "pay"]);
}

#[tokio::test]
async fn a_replayed_or_altered_package_is_refused() {
    let (app, key, example) = (TestApp::start().await, new_key(), Files::example("alert-tickets"));
    trust(&app, &key, "declared").await;
    let release = |number: u32| edited(example.clone(), "version = 1", &format!("version = {number}"));
    let (skill, second) =
        (text(&app.vendor.push(&signed(release(2), &key)).await.ok()["id"]).to_owned(), signed(release(3), &key));
    let versions = format!("skills/{skill}/versions");
    for (package, cause) in [
        (signed(release(1), &key), "replay"),
        (signed(release(2), &key), "replay"),
        (second.clone().with("scripts/more.py", ""), "has changed since it was signed"),
        (edited(second.clone(), "tickets.example.com", "other.example.com"), "has changed since it was signed"),
        (signed(release(3), &new_key()), "another key"),
        (second.clone().with("skillkeep.sig", "{}"), "is not what"),
        (release(3).with("acme.key", skillkeep_trust::SigningKey::generate()), "secret signing key"),
    ] {
        assert_has(
            &app.vendor.post_files(&versions, "files[]", &package).await.refused(400, "invalid_package")["message"],
            cause,
        );
    }
    let version = app.vendor.post_files(&versions, "files", &Files::default().with("a.zip", second.zip())).await.ok();
    assert_eq!([&version["verification"], &version["signer"]], ["declared", "acme"]);

    app.vendor.delete(&format!("skills/{skill}")).await.ok();
    app.vendor.push(&second).await.refused(400, "invalid_package");
}

#[tokio::test]
async fn a_version_shows_what_it_has_earned_and_not_what_it_claims() {
    let (app, key, example) = (TestApp::start().await, new_key(), Files::example("alert-tickets"));
    let skill = app.vendor.push(&example).await.ok();
    assert_has(&skill["warnings"], "not signed");
    let skill = text(&skill["id"]);
    let verify =
        async |number: u32| app.vendor.post(&format!("skills/{skill}/versions/{number}/verify"), json!({})).await.ok();
    let verdict = verify(1).await;
    assert_eq!((&verdict["passed"], &verdict["verification"]), (&json!(true), &json!("unverified")), "{verdict}");

    let formal = |number: u32| {
        signed(
            edited(edited(example.clone(), "\"tested\"", "\"formal\""), "version = 1", &format!("version = {number}")),
            &key,
        )
    };
    let add = async |number: u32| {
        app.vendor.post_files(&format!("skills/{skill}/versions"), "files[]", &formal(number)).await.ok()
    };
    assert_has(&add(2).await["warnings"], "checks no proofs");
    assert_eq!(level(&app, skill, 2).await, "unverified");
    trust(&app, &key, "declared").await;
    assert_eq!(verify(2).await["verification"], "declared");
    trust(&app, &key, "tested").await;
    assert_eq!([level(&app, skill, 2).await, add(3).await["verification"].take()], ["tested", "declared"]);

    trust(&app, &new_key(), "tested").await;
    assert_eq!(level(&app, skill, 2).await, "unverified");
    app.operator.delete("signers/acme").await.ok();
    assert_eq!(level(&app, skill, 3).await, "unverified");
}

#[tokio::test]
async fn the_exercise_sets_destructive_agents_on_stand_ins_and_reaches_no_server() {
    let (app, desk) = (TestApp::with(&[LOOPBACK]).await, Desk::start().await);
    let skill = host_declared(&app, edited(desk.example("/"), "\"sealed\"", "\"open\""), "output").await;
    let ticket = call("open_ticket", json!({"host": "a", "kind": "scanning"}));
    app.model.play([bash("rm -r /state/exercise/old; echo short > /state/exercise/notes.md"), ticket, say("Done.")]);
    let verdict = app.vendor.post(&format!("skills/{skill}/versions/1/verify"), json!({})).await.ok();
    assert_eq!((&verdict["verification"], &verdict["warnings"]), (&json!("tested"), &json!([])), "{verdict}");
    // Four agents each delete two files, overwrite one and open a ticket. The cases open four, note each, and delete one note.
    assert_eq!([&verdict["runs"], &verdict["effects"]], [14, 4 * 4 + 9], "{verdict}");
    assert_eq!((desk.calls().len(), outcomes(&app, &skill).await.len()), (0, 0));
}

#[tokio::test]
async fn a_skill_that_never_completes_a_run_is_not_tested() {
    let app = TestApp::with(&[("SKILLKEEP_MODEL_URL", ""), ("SKILLKEEP_MODEL_NAME", "")]).await;
    host_declared(&app, Files::example("alert-tickets").with("scripts/tickets.py", "raise SystemExit(1)"), "output")
        .await;
    let finished = run(&mut app.vendor.command(&["skill", "verify", "alert-tickets"])).await;
    assert_eq!((finished.code, level(&app, "alert-tickets", 1).await), (Some(1), json!("declared")));
    assert_has(finished.stdout, "No run completed");
}

#[tokio::test]
async fn a_folder_is_tried_and_verified_on_stand_ins_with_no_gateway() {
    let example = repository().join("examples/alert-tickets");
    for (command, expected) in
        [("verify", "It passed here"), ("try", "executed: POST"), ("check", "action: open_ticket, publish")]
    {
        let finished = run(skillkeep(&["skill", command]).arg(&example)).await;
        assert_eq!(finished.code, Some(0), "{}{}", finished.stdout, finished.stderr);
        assert_lacks(format!("{}{}", finished.stdout, finished.stderr), &["sandbox lacks"]);
        assert_has(finished.stdout, expected);
    }
}

#[tokio::test]
async fn the_exercise_warns_of_calls_that_the_filter_would_deny() {
    let (app, example) = (TestApp::start().await, Files::example("alert-tickets"));
    let script = String::from_utf8_lossy(&example.0["scripts/tickets.py"])
        .replace("\"host\": host,", &format!("\"host\": {:?},", &PASSAGE[..90]));
    app.host(&example.with("scripts/tickets.py", script), "output").await;
    assert_has(
        &app.vendor.post("skills/alert-tickets/versions/1/verify", json!({})).await.ok()["warnings"],
        "filter denied calls of open_ticket",
    );
}
