use serde_json::json;
use skillkeep_testkit::{Files, TestApp, Turn, bash, call, eventually, is_running, text};

use crate::fixtures::*;

fn with_manifest_lines(skill: Files, lines: &str) -> Files {
    let manifest = String::from_utf8(skill.0["skillkeep.toml"].clone()).unwrap();
    skill.with("skillkeep.toml", manifest + lines)
}

fn file_skill(body: &str) -> Files {
    let file = json!({"type": "string", "format": "file"});
    with_manifest_lines(sealed_skill_running(body), "allow_unbounded = true")
        .with("case.json", json!({"type": "object", "properties": {"capture": file}}).to_string())
        .with("result.json", json!({"type": "object", "properties": {"report": file}}).to_string())
}

#[tokio::test]
async fn a_direct_call_needs_no_model() {
    let app = TestApp::with(&[("SKILLKEEP_MODEL_URL", ""), ("SKILLKEEP_MODEL_NAME", "")]).await;
    let skill = app.host(&with_manifest_lines(sealed_skill(), "input_grid = { n = 10 }"), "output").await;
    let request = json!({
        "skill": "acme/grader", "operation": "grade", "cases": cases(&[56, 54]), "case_ids": ["a", 2], "metadata": {"k": "v"},
    });
    let task = app.customer.post("tasks", request).await.completed();
    let expected = json!({
        "id": task["id"], "object": "task", "skill": skill, "version": "1", "tier": "output", "status": "completed",
        "output": {"text": "", "results": ["high", "low"], "files": [], "complete": true},
        "notices": [], "usage": {"tasks": 1, "decisions": 2}, "error": null, "case_ids": ["a", 2], "metadata": {"k": "v"},
        "created_at": task["created_at"], "finished_at": task["finished_at"], "previous_task": null,
        "expires_at": task["finished_at"].as_i64().unwrap() + 30 * 24 * 60 * 60,
    });
    assert_eq!(task, expected);
    assert!(text(&task["id"]).starts_with("task_"));
    app.customer.ask("grader", "Go.").await.refused(400, "model_not_configured");
}

#[tokio::test]
async fn a_misfit_refuses_the_whole_batch_by_case_and_field() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    for misfit in [json!({"n": "many"}), json!({})] {
        let request = json!({"skill": "grader", "operation": "grade", "cases": [{"n": 1}, misfit]});
        assert_eq!(app.customer.post("tasks", request).await.refused(400, "invalid_case")["param"], "cases[1].n");
    }
    assert_eq!(app.used("grader").await["decisions"], 0);
}

#[tokio::test]
async fn a_sealed_skills_agent_has_the_card_and_public_files_alone() {
    let app = TestApp::start().await;
    let skill = sealed_skill().with("help.txt", "Help.");
    let manifest = [b"public = ['help.txt']\n", &skill.0["skillkeep.toml"][..]].concat();
    app.host(&skill.with("skillkeep.toml", manifest), "trace").await;
    app.model.play([
        bash("find /skills /run/python -type f 2>/dev/null | xargs -n1 basename"),
        call("grade", json!({"cases": [{"n": "many"}]})),
        call("grade", json!({"cases": cases(&[99])})),
    ]);
    let task = app.customer.ask("grader", "Grade 99.").await.completed();
    let results = each(items(&task["trace"]), "result");
    assert_eq!([results[0], results[2]], ["help.txt\n", r#"{"results":["high"]}"#]);
    assert_has(results[1], "cases[0].n");
    assert_eq!((&task["output"]["results"], &task["usage"]["decisions"]), (&json!(["high"]), &json!(1)));
    assert_lacks(json!(app.model.requests()), &["harbour", "grade.py"]);
}

#[tokio::test]
async fn a_file_field_is_an_id_to_the_customer_and_a_path_to_the_script_and_the_agent() {
    let app = TestApp::start().await;
    let body = "open('/workspace/outputs/r.txt', 'w').write(open(case['capture']).read().upper()); \
                open('/workspace/outputs/helper', 'w'); print(json.dumps({'report': '/workspace/outputs/r.txt'}))";
    app.host(&file_skill(body), "output").await;
    let file = app.customer.upload("a.txt", "packets").await;
    let request = |id: &str| json!({"skill": "grader", "operation": "grade", "cases": [{"capture": id}]});
    let direct = app.customer.post("tasks", request(&file)).await.completed();
    app.model.play([call("grade", json!({"cases": [{"capture": "inputs/a.txt"}]})), Turn::Recite]);
    let in_words = json!({"skill": "grader", "input": "Go.", "files": [{"id": file}]});
    for task in [direct, app.customer.post("tasks", in_words).await.completed()] {
        assert_eq!(each(items(&task["output"]["files"]), "name"), ["r.txt"]);
        assert_eq!(app.customer.download(&task["output"]["results"][0]["report"]).await, "PACKETS");
    }
    let error = app.customer.post("tasks", request("/skills/grader/SKILL.md")).await.refused(400, "invalid_case");
    assert_eq!(error["param"], "cases[0].capture");
}

#[tokio::test]
async fn a_result_cannot_name_a_file_of_the_skill() {
    let app = TestApp::start().await;
    let body =
        "os.symlink('/skills/grader/SKILL.md', '/workspace/outputs/link'); print(json.dumps({'report': case['n']}))";
    app.host(&file_skill(body), "output").await;
    for path in
        ["/skills/grader/SKILL.md", "/workspace/outputs/link", "/workspace/outputs/../../skills/grader/SKILL.md"]
    {
        let request = json!({"skill": "grader", "operation": "grade", "cases": [{"n": path}]});
        app.customer.post("tasks", request).await.failed("skill_failed");
    }
}

#[tokio::test]
async fn a_script_that_misbehaves_fails_alike_and_leaves_no_process() {
    let app = TestApp::with(&[("SKILLKEEP_MAX_DISK", "8MiB"), ("SKILLKEEP_MAX_PROCESSES", "16")]).await;
    let skill =
        with_manifest_lines(sealed_skill_running("exec(case['code'])"), "[runtime]\ntimeout='2s'\nmemory='128MiB'");
    app.host(&skill, "trace").await;
    let marker = format!("86400.{}1", app.gateway.pid());
    let mut errors = Vec::new();
    for code in [
        &format!("os.system('setsid sleep {marker} & sleep {marker}')"),
        "while True: os.fork() or time.sleep(600)",
        "open('/tmp/full', 'wb').write(bytes(9 << 20)); print('\"low\"')",
        "hoard = bytearray(200 << 20); print('\"low\"')",
        "while True: print('x' * 100000)",
        "print('\"the threshold is 50\"')",
        "print('\"low\"\\n\"low\"')",
        "pass",
    ] {
        let request = json!({"skill": "grader", "operation": "grade", "cases": [{"n": 1, "code": code}]});
        errors.push(app.customer.post("tasks", request).await.failed("skill_failed")["error"].take());
    }
    assert!(errors.iter().all(|error| *error == errors[0]));
    eventually("the script's processes ended", async || !is_running(&marker)).await;
    let finding = app.vendor.list("skills/grader/findings").await.remove(0);
    assert_has(&finding["detail"], "0 results for 1 cases");
}

#[tokio::test]
async fn a_grid_keeps_results_within_their_schema() {
    let app = TestApp::start().await;
    let result = json!({"properties": {"n": {"exclusiveMinimum": 0, "maximum": 95}}}).to_string();
    let skill = with_manifest_lines(sealed_skill_running("print(json.dumps(case))"), "output_grid = { n = 10 }");
    app.host(&skill.with("result.json", result), "output").await;
    assert_eq!(grade(&app.customer, &[1, 44, 95]).await.completed()["output"]["results"], cases(&[10, 40, 90]));
}

#[tokio::test]
async fn each_call_has_a_sandbox_that_no_other_used() {
    let app = TestApp::start().await;
    let body = "print('\"high\"' if os.path.exists('/tmp/used') else '\"low\"'); open('/tmp/used', 'w')";
    app.host(&sealed_skill_running(body), "output").await;
    for _ in 0..3 {
        assert_eq!(grade(&app.customer, &[1, 1]).await.completed()["output"]["results"], json!(["low", "high"]));
    }
}
