use lazy_regex::regex_replace_all;
use serde_json::{Value, json};
use skillkeep_testkit::{Files, TestApp, Turn, bash, call, run, say, skillkeep};

use crate::fixtures::*;

/// Its model carries out `grade`.
fn prose_skill() -> Files {
    let manifest =
        "exposure = 'sealed'\n[operations.grade]\nagent = true\ninput = 'case.json'\noutput = 'result.json'\n";
    sealed_skill().with("skillkeep.toml", manifest)
}

/// All that a customer at the widest tier and the front model see of some work, ids and times aside.
async fn all_that_is_seen(skill: &Files) -> String {
    let app = TestApp::start().await;
    app.host(skill, "differential").await;
    let look = "ls -laR --time-style=+ /skills /workspace; env | sort; cat /skills/*/*; cut -d' ' -f2,3 /proc/mounts";
    app.model.play([
        bash(look),
        call("read_file", json!({"path": "/skills/grader/SKILL.md"})),
        call("grade", json!({"cases": cases(&[3, 90])})),
        call("grade", json!({"cases": cases(&[4, -1])})),
        say(&format!("{PASSAGE} {SECRET}")),
    ]);
    let mut replies = vec![grade(&app.customer, &[1, 99]).await, grade(&app.customer, &[-1]).await];
    replies.push(app.customer.ask("grader", PASSAGE).await);
    let events = json!(app.customer.events(&replies[2].ok()).await);
    replies.push(app.customer.post("tasks", json!({"skill": "grader", "operation": "grade", "cases": [{}]})).await);
    replies.push(app.customer.get("skills/grader").await);
    let mut requests = Vec::from_iter(app.model.requests().into_iter().map(|mut request| {
        request["headers"].take();
        request.to_string()
    }));
    // A twin runs beside its task.
    requests.sort();
    let seen =
        format!("{}\n{events}\n{}", String::from_iter(replies.iter().map(|it| it.text() + "\n")), requests.join("\n"));
    regex_replace_all!(r#"[a-z]+_[0-9a-z]{20,}|_at":\d+"#, &seen, "").into_owned()
}

#[tokio::test]
async fn files_that_give_the_same_results_change_no_byte_that_is_seen() {
    let manifest = String::from_utf8(sealed_skill().0["skillkeep.toml"].clone()).unwrap();
    let other = sealed_skill_running(
        "print('chatter', file=sys.stderr); case['n'] < 0 and os.abort(); print(' \"\\\\u0068igh\" ' if case['n'] >= 51 else '\"low\"')",
    );
    let other = Files(other.0.into_iter().chain(Files::skill("grader", "Quite other words.").0).collect())
        .with("references/notes.md", SECRET.repeat(10_000))
        .with("skillkeep.toml", format!("secrets = ['{SECRET}']\n{manifest}"));
    let (one, other) = (all_that_is_seen(&sealed_skill()).await, all_that_is_seen(&other).await);
    assert_has(&one, r#""results":["low","high"]"#);
    assert_has(&one, "skill_failed");
    one.lines().zip(other.lines()).for_each(|(one, other)| assert_eq!(one, other));
    assert_eq!(one.len(), other.len());
}

#[tokio::test]
async fn a_result_leaves_in_one_form_however_it_was_written() {
    let app = TestApp::start().await;
    let schema = json!({"type": "object", "additionalProperties": false, "properties": {"a": {"enum": [0]}, "b": {"enum": [2]}}});
    let skill = sealed_skill_running(
        r#"print(['{"a":0,"b":2}', '{ "b": 2.000, "a": -0.0 }', '{"b":20e-1,"a":0}'][case['n']])"#,
    );
    app.host(&skill.with("result.json", schema.to_string()), "output").await;
    assert_has(grade(&app.customer, &[0, 1, 2]).await.text(), r#"[{"a":0,"b":2},{"a":0,"b":2},{"a":0,"b":2}]"#);
}

#[tokio::test]
async fn the_model_carries_out_an_operation_and_only_a_fitting_result_leaves() {
    let app = TestApp::start().await;
    app.host(&prose_skill(), "trace").await;
    let read = bash("cat /skills/grader/SKILL.md");
    app.model.play([read.clone(), Turn::Recite, say("Having read it:\n```json\n\"high\"\n```")]);
    let task = grade(&app.customer, &[60, 70]).await.completed();
    assert_eq!((&task["output"]["results"], &task["usage"]["decisions"]), (&json!(["high", "high"]), &json!(2)));
    assert_has(json!(app.model.requests()), PASSAGE);
    assert_lacks(task, &["harbour", "Having read", "SKILL.md"]);
    assert!(app.used("grader").await["input_tokens"].as_u64() > Some(0));

    app.model.play([read, Turn::Recite, Turn::Recite, Turn::Recite]);
    assert_lacks(grade(&app.customer, &[60]).await.failed("skill_failed"), &["harbour", "schema"]);
}

#[tokio::test]
async fn free_text_from_a_model_needs_the_vendors_leave() {
    let app = TestApp::start().await;
    let reply = app.vendor.push(&prose_skill().with("result.json", r#"{"type":"string"}"#)).await;
    assert_has(&reply.refused(400, "invalid_package")["message"], "allow_unbounded");
    let warnings = app.vendor.push(&sealed_skill().with("result.json", r#"{"type":"string"}"#)).await.ok();
    assert_has(&warnings["warnings"], "is unbounded");
}

#[tokio::test]
async fn skill_seal_drafts_a_manifest_that_can_be_hosted() {
    let folder = tempfile::tempdir().unwrap();
    let script = "import json, sys\nfor c in map(json.loads, sys.stdin): print(json.dumps({'heavy': c['kg'] > 72.5}))";
    let skill = Files::skill("scales", "Use `from weigh import heavy`. Above 72.5 is heavy.").with("weigh.py", script);
    skill.write(&folder.path().join("scales"));
    Files::default().with("cases.csv", "kg;zone\n3,5;near\n80;far\n91;near\n4;far\n").write(folder.path());
    let check = async || {
        let finished = run(skillkeep(&["skill", "check", "scales", "--json"]).current_dir(&folder)).await;
        serde_json::from_str::<Value>(&finished.stdout).unwrap()
    };
    let shielded = check().await["shielded"].take();
    assert_eq!(shielded["works"], false);
    assert_has(&shielded["obstacles"], "weigh");
    assert_has(&shielded["repeated_constants"], "72.5");

    let seal = ["skill", "seal", "scales", "--cases", "cases.csv", "--run", "python3 weigh.py"];
    let finished = run(skillkeep(&seal).current_dir(&folder)).await;
    assert_eq!(finished.code, Some(0), "{}", finished.stderr);
    assert_eq!(check().await["operations"][0]["bits"], 1.0);
    let app = TestApp::start().await;
    app.host(&Files::read(&folder.path().join("scales")), "output").await;
    let request = json!({"skill": "scales", "operation": "decide", "cases": [{"kg": 75, "zone": "far"}]});
    assert_eq!(app.customer.post("tasks", request).await.completed()["output"]["results"], json!([{"heavy": true}]));
}
