//! The command line as a client, beyond what the guides show.

use std::path::Path;

use serde_json::{Value, json};
use skillkeep_testkit::{
    Client, Files, Finished, ScriptedModel, TestApp, bash, call, eventually, run, say, skillkeep, text,
};

use crate::fixtures::*;

async fn cli(client: &Client, folder: &Path, line: &str) -> Finished {
    run(client.command(&[]).args(shlex::split(line).unwrap()).current_dir(folder)).await
}

#[track_caller]
fn json_of(finished: Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{}{}", finished.stdout, finished.stderr))
}

#[tokio::test]
async fn exit_codes_tell_what_to_do_next() {
    let (app, here) = (TestApp::start().await, Path::new("."));
    app.grant(&app.host(&sealed_skill(), "output").await, json!({"tier": "output", "limits": {"per_minute": 2}})).await;
    let one_case = r#"run grader --case '{"n": 1}'"#;
    for (client, line, code, said) in [
        (&app.customer, one_case, 0, "low"),
        (&app.customer, r#"run grader --case '{"n": -1}'"#, 1, "The skill failed"),
        (&app.customer, "run grader --case '{}' --json", 1, r#""param": "cases[0]"#),
        (&app.customer, "run grader --case {", 2, "--case"),
        (&app.customer, "run grader Go --file nowhere.csv", 1, "cannot read nowhere.csv"),
        (&app.customer, "tenant list", 3, "Only a vendor"),
        (&app.customer.with_key(""), "skill list", 3, "set SKILLKEEP_API_KEY"),
        (&app.customer.with_key("wrong"), "doctor", 3, "unknown, revoked or expired"),
        (&app.customer.with_key("a\nb"), "task list", 3, "a character that no key has"),
        (&app.operator, "skill push ../../examples/csv-report", 3, "Only a vendor"),
        (&app.customer, "task show .", 1, "no such task"),
        (&app.vendor, &format!("doctor --model-url {}/wrong --model-name m", app.model.url), 5, "It gave no answer"),
        (&app.vendor, "grant show grader nobody", 1, "no tenant named"),
        (&app.vendor, "skill delete grader", 2, "--yes"),
        (&app.vendor, &format!("doctor --url {}/v1/", app.vendor.url), 0, "You are the vendor acme"),
        (&app.vendor, &format!("skill list --url {}", app.model.url), 5, "did not answer as a Skillkeep gateway"),
        (&app.vendor, "completions zsh", 0, "--per-decision"),
    ] {
        let finished = cli(client, here, line).await;
        assert_eq!(finished.code, Some(code), "{line}: {}", finished.stderr);
        assert_has(finished.stdout + &finished.stderr, said);
    }
}

#[tokio::test]
async fn grant_set_changes_only_the_terms_that_it_names() {
    let (app, here) = (TestApp::start().await, Path::new("."));
    app.vendor.push(&sealed_skill()).await.ok();
    cli(&app.vendor, here, "skill price grader --per-task 2 --currency eur").await;
    cli(
        &app.vendor,
        here,
        "grant set grader GLOBEX --policy strict --tasks 5 --bits 9 --window none --what-if --versions 1",
    )
    .await;
    let grant = json_of(
        cli(&app.vendor, here, "grant set grader globex --tier trace --bits policy --per-decision 1 --json").await,
    );
    let terms = ["tier", "policy", "own_limits", "what_if", "versions", "price"].map(|field| &grant[field]);
    let price = json!({"task": "2", "decision": "1", "currency": "EUR"});
    assert_eq!(json!(terms), json!(["trace", "strict", {"tasks": 5, "window": null}, true, ["1"], price]));
    let grant = json_of(cli(&app.vendor, here, "grant set grader globex --skill-price --versions --json").await);
    assert_eq!(json!([grant["tier"], grant["price"], grant["versions"]]), json!(["trace", null, []]));
}

#[tokio::test]
async fn run_replaces_no_file_and_passes_no_escape_code_to_the_terminal() {
    let (app, folder) = (TestApp::start().await, tempfile::tempdir().unwrap());
    app.host(&open_skill(), "trace").await;
    Files::default().with("notes.txt", "mine").write(folder.path());
    let work = "echo \u{1b}[2J; mkdir outputs/a; cp /root/n.txt outputs/a/b.txt; echo theirs > outputs/notes.txt";
    app.model.play([bash(work), say("Done.\u{1b}]0;title\u{7}")]);
    let finished = cli(&app.customer, folder.path(), "run pricing Go. --file notes.txt=/root/n.txt --out .").await;
    assert_has(&finished.stderr, "step: bash");
    assert_lacks(finished.stdout + &finished.stderr, &["\u{1b}", "\u{7}"]);
    let saved = Files::read(folder.path());
    assert_eq!((saved.holding("mine"), saved.holding("theirs\n")), (vec!["a/b.txt", "notes.txt"], vec!["notes-2.txt"]));
    assert_eq!(saved.holding("\"completed\""), ["task.json"]);
}

#[tokio::test]
async fn a_file_fills_only_file_fields_and_a_refused_run_leaves_none() {
    let (app, folder) = (TestApp::start().await, tempfile::tempdir().unwrap());
    app.host(&Files::example("csv-report"), "output").await;
    Files::default().with("a/n", "n,m\n1,x\n").with("n", "n,m\n2,x\n").write(folder.path());
    let refused = cli(&app.customer, folder.path(), r#"run csv-report -f n --case '{"table": "n"}' --case {}"#).await;
    assert_eq!((refused.code, app.customer.list("files").await.len()), (Some(1), 0));

    let line = r#"run csv-report -f a/n -f n --case '{"table": "a/n"}' --case '{"table": "n", "measure": "n"}' --json"#;
    let path =
        format!("skills/csv-report/tasks/{}", text(&json_of(cli(&app.customer, folder.path(), line).await)["id"]));
    let sent = app.vendor.get(&path).await.ok()["request"]["cases"].take();
    assert_eq!((&*app.customer.download(&sent[1]["table"]).await, text(&sent[1]["measure"])), ("n,m\n2,x\n", "n"));
}

#[tokio::test]
async fn an_interrupt_cancels_the_task() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    app.model.play([paused(say("Never."))]);
    let mut process =
        app.customer.command(&["run", "pricing", "Go."]).stderr(std::process::Stdio::null()).spawn().unwrap();
    app.model.wait_for_requests(1).await;
    run(tokio::process::Command::new("sh").args(["-c", &format!("kill -s INT {}", process.id().unwrap())])).await;
    assert_eq!(process.wait().await.unwrap().code(), Some(1));
    eventually("it is cancelled", async || app.customer.list("tasks").await[0]["status"] == "cancelled").await;
}

#[tokio::test]
async fn a_list_follows_every_page() {
    let app = TestApp::start().await;
    for number in 0..100 {
        app.vendor.post("tenants", json!({"name": format!("c{number}"), "role": "customer"})).await.ok();
    }
    assert_eq!(items(&json_of(cli(&app.vendor, Path::new("."), "tenant list --json").await)).len(), 101);
}

#[tokio::test]
async fn skill_try_shows_the_raw_run_beside_what_each_tier_really_gets() {
    let (app, model, folder) = (TestApp::start().await, ScriptedModel::start().await, tempfile::tempdir().unwrap());
    open_skill().write(&folder.path().join("skill"));
    let turns =
        [call("read_file", json!({"path": "/skills/pricing/SKILL.md"})), bash(&format!("echo {SECRET}")), say(PASSAGE)];
    [&model, &app.model].iter().for_each(|model| model.play(turns.clone()));
    let mut command =
        skillkeep(&["skill", "try", "skill", "Go.", "--model-url", &model.url, "--model-name", "scripted"]);
    let shown = run(command.current_dir(&folder).env("TMPDIR", folder.path()).env("COLUMNS", "400")).await;
    assert!(shown.stdout.lines().any(|line| line.contains(PASSAGE) && line.contains("[redacted]")), "{}", shown.stdout);
    assert_eq!((shown.code, folder.path().read_dir().unwrap().count()), (Some(6), 1));

    let report = json_of(run(command.arg("--json")).await);
    assert_eq!((text(&report["raw"]["output"]["text"]), items(&report["raw"]["trace"]).len()), (PASSAGE, 2));
    app.vendor.push(&open_skill()).await.ok();
    for tier in ["output", "trace", "differential"] {
        app.grant("pricing", json!({"tier": tier})).await;
        let real = app.customer.ask("pricing", "Go.").await.completed();
        for field in ["tier", "output", "notices", "trace", "twin", "stack"] {
            assert_eq!(report[tier].get(field), real.get(field), "{tier}: {field}");
        }
    }
}
