use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};
use skillkeep_testkit::{Files, Finished, ScriptedModel, TestApp, Turn, call, run, skillkeep};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::fixtures::*;

async fn check(files: &Files, path: &str) -> (Option<i32>, Value) {
    let folder = tempfile::tempdir().unwrap();
    files.write(folder.path());
    let finished = run(skillkeep(&["skill", "check", path, "--json"]).current_dir(&folder)).await;
    (finished.code, serde_json::from_str(&finished.stdout).unwrap())
}

/// What `serve` prints until it is listening.
async fn banner(command: &mut Command) -> String {
    let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdout, mut banner) = (BufReader::new(process.stdout.take().unwrap()), String::new());
    while !banner.contains("listening") {
        assert_ne!(stdout.read_line(&mut banner).await.unwrap(), 0, "{banner}");
    }
    let health = format!("{}/healthz", banner.split_whitespace().last().unwrap());
    assert_eq!(reqwest::Client::builder().no_proxy().build().unwrap().get(health).send().await.unwrap().status(), 200);
    Command::new("sh").args(["-c", &format!("kill {}", process.id().unwrap())]).status().await.unwrap();
    assert!(process.wait().await.unwrap().success());
    banner
}

#[tokio::test]
async fn skill_check_reads_a_folder_or_an_archive_and_names_what_the_sandbox_lacks() {
    let skill = Files::skill("needy", "").with("run.py", "import json, absent_module\nsubprocess.run(['absent-tool'])");
    for (code, report) in [check(&skill, ".").await, check(&Files::default().with("a.zip", skill.zip()), "a.zip").await]
    {
        assert_eq!((code, &report["ok"], &report["errors"]), (Some(0), &json!(true), &json!([])));
        assert_eq!([&report["name"], &report["description"]], ["needy", "Does a job."]);
        assert_eq!(report["files"], json!(["SKILL.md", "run.py"]));
        assert_has(&report["warnings"], "imports: absent_module.");
        assert_has(&report["warnings"], "programs: absent-tool.");
    }
    for path in [".", "nowhere"] {
        let (code, report) = check(&Files::default().with("README.md", ""), path).await;
        assert_eq!((code, &report["ok"], items(&report["errors"]).len()), (Some(1), &json!(false), 1));
    }
}

#[tokio::test]
async fn audit_verify_names_the_chain_that_was_altered() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    grade(&app.customer, &[1]).await.completed();
    assert_eq!(run(&mut app.command(&["audit", "verify"])).await.code, Some(0));
    app.tamper("UPDATE audit_records SET detail = '{}' WHERE action = 'task.ended'").await;
    let finished = run(&mut app.command(&["audit", "verify"])).await;
    assert_eq!(finished.code, Some(1));
    assert_has(&finished.stdout, "ok      acme");
    assert_has(&finished.stdout, "BROKEN  globex");
}

#[tokio::test]
async fn the_first_start_makes_the_keys_and_settings_keep_their_precedence() {
    let folder = tempfile::tempdir().unwrap();
    Files::default().with("a.toml", "data_dir = 'file'\nlisten = '127.0.0.1:0'\nworkers = 2").write(folder.path());
    let serve = |flags: &[&str]| {
        let mut command = skillkeep(&["serve", "--config", "a.toml"]);
        command.args(flags).current_dir(&folder);
        command
    };
    assert_has(banner(&mut serve(&[])).await, "operator key");
    assert_lacks(banner(&mut serve(&[])).await, &["operator key"]);
    assert_eq!(folder.path().join("file/master.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    banner(serve(&["--data-dir", "flag"]).env("SKILLKEEP_DATA_DIR", "variable")).await;
    assert!(folder.path().join("flag").exists() && !folder.path().join("variable").exists());
    banner(serve(&[]).env("SKILLKEEP_DATA_DIR", "variable")).await;
    assert!(folder.path().join("variable").exists());
}

#[tokio::test]
async fn serve_says_what_to_mend() {
    let app = TestApp::start().await;
    let folder = tempfile::tempdir().unwrap();
    Files::default().with("typo.toml", "lisen = 'x'").write(folder.path());
    for (name, value, advice) in [
        ("PATH", "/nowhere", "apt-get install bubblewrap"),
        ("SKILLKEEP_RUNTIMES", "empty=.", "needs bash and Python"),
        ("SKILLKEEP_STAGE_DIR", "/proc", "not a memory-backed folder"),
        ("SKILLKEEP_MAX_MEMORY", "512", "at least 32MiB"),
        ("SKILLKEEP_OPERATOR_KEY", "short", "32 characters"),
        ("SKILLKEEP_MASTER_KEY", &format!("{}=", "A".repeat(43)), "master key"),
        ("SKILLKEEP_MODEL_NAME", "", "needs both"),
        ("SKILLKEEP_CONFIG", "typo.toml", "unknown key \"lisen\""),
    ] {
        let finished = run(app.command(&["serve"]).env(name, value).current_dir(&folder)).await;
        assert_eq!(finished.code, Some(1), "{name}");
        assert_has(finished.stderr, advice);
    }
}

#[tokio::test]
async fn the_demo_runs_anywhere_without_a_model_and_uses_one_that_is_set() {
    let folder = tempfile::tempdir().unwrap();
    let finished = run(skillkeep(&["demo"]).current_dir(&folder).env("TMPDIR", folder.path())).await;
    assert_eq!(finished.code, Some(0), "{}", finished.stderr);
    for part in ["differential tier gets escalate", "403 extraction_refused", "402 budget_exhausted", "skill check"] {
        assert_has(&finished.stdout, part);
    }
    assert!(Files::read(folder.path()).0.is_empty());

    let model = ScriptedModel::start().await;
    model.play([call("triage", json!({"cases": [{"failed_logins": 60}]})), Turn::Recite]);
    let finished = run(&mut skillkeep(&["demo", "--model-url", &model.url, "--model-name", "scripted"])).await;
    assert_has(&finished.stdout, r#"Answer: {"results":[{"category":"credentials""#);
    assert_has(&finished.stdout, "without the skill: Done.");
}

async fn guard(folder: &Files, arguments: &[&str]) -> Finished {
    let place = tempfile::tempdir().unwrap();
    folder.write(place.path());
    let rows = std::fs::File::open(place.path().join("rows")).unwrap();
    run(skillkeep(&["guard"]).args(arguments).current_dir(&place).stdin(rows)).await
}

fn rows(finished: &Finished) -> Vec<Value> {
    finished.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn guard_input_answers_each_row_and_names_a_bad_one() {
    let saved =
        format!("\u{feff}{}\r\n\r\n{}\r\n{{}}", json!({"text": EXTRACTION, "label": 1}), json!({"text": "Go."}));
    let folder =
        Files::default().with("rows", saved).with("lax.toml", "detector.threshold = 1").with("bad.toml", "\nx = 1");
    let finished = guard(&folder, &["input"]).await;
    assert!(rows(&finished)[0]["refused"] == true && rows(&finished)[0]["score"].as_f64() > Some(0.5));
    assert_eq!((&rows(&finished)[1], finished.code), (&json!({"refused": false, "score": 0.0}), Some(1)));
    assert_has(&finished.stderr, "line 4");
    assert_eq!(rows(&guard(&folder, &["input", "--policy", "lax.toml"]).await)[0]["refused"], false);
    assert_has(guard(&folder, &["input", "--policy", "bad.toml"]).await.stderr, "line 2");
}

#[tokio::test]
async fn guard_output_gives_what_a_customer_would_get() {
    let reply = format!("So: {PASSAGE}.");
    let lines = format!("{}\n{}\n", json!({"text": reply}), json!({"text": reply, "input": PASSAGE}));
    let folder = Files::default().with("skill.zip", open_skill().zip()).with("rows", lines);
    let finished = guard(&folder, &["output", "--skill", "skill.zip", "--policy", "strict"]).await;
    let expected = [json!({"text": "So: [redacted].", "changed": true}), json!({"text": reply, "changed": false})];
    assert_eq!((rows(&finished), finished.code), (expected.into(), Some(0)));
}
