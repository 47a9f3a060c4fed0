use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use skillkeep_testkit::{Client, Files, Reply, TestApp, bash, eventually, is_running, say, text};

use crate::fixtures::*;

#[tokio::test]
async fn files_go_in_and_only_outputs_and_collected_paths_come_out() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let (one, two) = (app.customer.upload("é one.csv", "1\n").await, app.customer.upload("two.csv", "2\n").await);
    app.model
        .play([bash("mkdir outputs/a; cat inputs/* /root/b.csv | tee outputs/a/both.csv /root/report.csv helper")]);
    let request = json!({
        "skill": "pricing", "input": "Go.", "files": [{"id": one}, {"id": two, "path": "/root/b.csv"}],
        "collect": ["/root/report.csv", "/root/absent.csv"],
    });
    let task = app.customer.post("tasks", request).await.completed();
    assert_has(&app.model.requests()[0], "/workspace/inputs/é one.csv");
    let files = items(&task["output"]["files"]);
    assert_eq!(each(files, "name"), ["a/both.csv", "report.csv", "absent.csv"]);
    assert_eq!(each(files, "state"), ["intact", "intact", "missing"]);
    assert_eq!((&files[1]["bytes"], &task["output"]["complete"]), (&json!(4), &json!(false)));
    let download = app.customer.get(&format!("files/{}/content", text(&files[1]["id"]))).await;
    assert_eq!(download.text(), "1\n2\n");
    assert_eq!(download.headers["content-disposition"], "attachment; filename*=UTF-8''report.csv");
}

#[tokio::test]
async fn events_come_live_and_resume_after_any_of_them() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "trace").await;
    app.model.play([bash("echo first"), paused(bash("echo second"))]);
    let path = format!("tasks/{}/events", text(&in_background(&app, "pricing").await["id"]));
    let (mut stream, mut seen) = (app.customer.request(Method::GET, &path).send().await.unwrap(), String::new());
    while !seen.contains("first") {
        seen += str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
    }
    drop(stream);
    app.model.resume();
    let rest = Reply::of(app.customer.request(Method::GET, &path).header("Last-Event-ID", 3)).await.events();
    assert_eq!(each(&rest, "type"), ["task.step", "task.completed"]);
    assert_eq!(rest[0]["step"]["result"], "second\n");
    assert_eq!(app.customer.get(&path).await.events()[3..], rest);
    assert_eq!(app.customer.get(&format!("{path}?after=4")).await.events(), rest[1..]);
}

#[tokio::test]
async fn cancelling_stops_a_running_task_and_frees_a_queued_one() {
    let app = TestApp::with(&[("SKILLKEEP_MAX_MODEL_TASKS", "1")]).await;
    app.host(&open_skill(), "output").await;
    let marker = format!("86400.{}4", app.gateway.pid());
    app.model.play([bash(&format!("sleep {marker}"))]);
    let running = in_background(&app, "pricing").await;
    eventually("the command started", async || is_running(&marker)).await;
    let (queued, next) = (in_background(&app, "pricing").await, in_background(&app, "pricing").await);
    assert_eq!(queued["status"], "queued");
    app.model.play([say("Next.")]);

    let cancel =
        async |task: &Value| app.customer.post(&format!("tasks/{}/cancel", text(&task["id"])), json!({})).await;
    for (task, billed) in [(&queued, 0), (&running, 1), (&running, 1)] {
        let task = cancel(task).await.ok();
        assert_eq!((text(&task["status"]), &task["usage"]["tasks"]), ("cancelled", &json!(billed)));
    }
    eventually("the command ended", async || !is_running(&marker)).await;
    app.customer.events(&next).await;
    cancel(&next).await.completed();
    assert_eq!(app.used("pricing").await["billed_tasks"], 2);
}

#[tokio::test]
async fn a_queued_task_does_not_run_once_its_grant_is_gone() {
    let app = TestApp::with(&[("SKILLKEEP_MAX_MODEL_TASKS", "1")]).await;
    app.host(&open_skill(), "output").await;
    app.model.play([paused(say("Done."))]);
    in_background(&app, "pricing").await;
    app.model.wait_for_requests(1).await;
    let queued = in_background(&app, "pricing").await;
    app.vendor.delete(&app.grant_path("pricing")).await.ok();
    app.model.resume();
    assert_eq!(app.customer.events(&queued).await.pop().unwrap()["task"]["error"]["code"], "not_found");
    assert_eq!(app.model.requests().len(), 1);
}

#[tokio::test]
async fn an_idempotency_key_names_one_task_of_one_tenant() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let send = async |client: &Client, input: &str| {
        let request = client.request(Method::POST, "tasks").header("Idempotency-Key", "order-1");
        Reply::of(request.json(&json!({"skill": "pricing", "input": input}))).await
    };
    let tasks: Vec<Value> =
        join_all((0..8).map(|_| send(&app.customer, "Go."))).await.iter().map(Reply::completed).collect();
    assert!(tasks.iter().all(|task| *task == tasks[0]));
    assert_eq!((app.model.requests().len(), &app.used("pricing").await["tasks"]), (1, &json!(1)));
    send(&app.customer, "Stop.").await.refused(400, "idempotency_key_reused");
    assert_ne!(send(&app.vendor, "Go.").await.completed()["id"], tasks[0]["id"]);
}

#[tokio::test]
async fn lists_are_paged_newest_first() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let mut made = Vec::new();
    for _ in 0..3 {
        made.insert(0, app.customer.ask("pricing", "Go.").await.completed());
    }
    let first = app.customer.get("tasks?limit=2").await.ok();
    let expected = json!({"object": "list", "data": made[..2], "first_id": made[0]["id"], "last_id": made[1]["id"], "has_more": true});
    assert_eq!(first, expected);
    let second = app.customer.get(&format!("tasks?limit=1&after={}", text(&first["last_id"]))).await.ok();
    assert_eq!((&second["data"], &second["has_more"]), (&json!([made[2]]), &json!(false)));
    app.customer.get("tasks?limit=0").await.refused(400, "invalid_request");
}

#[tokio::test]
async fn bad_input_gets_a_clear_error_and_no_task() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    let file = app.customer.upload("a.txt", "a").await;
    let twice = json!([{"id": file, "path": "/root/a"}, {"id": file, "path": "/root/a/b"}]);
    for (fields, status, code, param) in [
        (json!({}), 400, "invalid_request", "input"),
        (json!({"input": " "}), 400, "invalid_request", "input"),
        (json!({"input": 5}), 400, "invalid_request", "input"),
        (json!({"inptu": "Go."}), 400, "invalid_request", "inptu"),
        (json!({"input": "Go.", "skill": "unknown"}), 404, "not_found", "skill"),
        (json!({"input": "Go.", "skill": "nul\0"}), 404, "not_found", "skill"),
        (json!({"input": "Go.", "skill": "grader@x"}), 404, "not_found", "skill"),
        (json!({"input": "Go.", "files": [{"id": "file_\0"}]}), 404, "not_found", "files[0].id"),
        (json!({"input": "Go.", "files": [{"id": file, "path": "~/.bashrc"}]}), 400, "invalid_path", "files[0].path"),
        (json!({"input": "Go.", "files": twice}), 400, "invalid_path", "files[1].path"),
        (json!({"input": "Go.", "collect": ["/etc/passwd"]}), 400, "invalid_path", "collect[0]"),
        (json!({"input": "x".repeat((1 << 20) + 1)}), 413, "too_large", "input"),
        (json!({"operation": "rank", "cases": [{}]}), 400, "invalid_request", "operation"),
        (json!({"operation": "grade", "cases": []}), 400, "invalid_request", "cases"),
        (json!({"operation": "grade", "cases": cases(&[1; 10_001])}), 413, "too_large", "cases"),
        (json!({"operation": "grade", "cases": cases(&[1]), "case_ids": []}), 400, "invalid_request", "case_ids"),
    ] {
        let mut request = fields;
        request.as_object_mut().unwrap().entry("skill").or_insert("grader".into());
        assert_eq!(app.customer.post("tasks", request).await.refused(status, code)["param"], param);
    }
    let raw = async |body: String| Reply::of(app.customer.request(Method::POST, "tasks").body(body)).await;
    raw("{\"skill\":".into()).await.refused(400, "invalid_request");
    raw(format!("{{\"cases\":{}", "[".repeat(100_000))).await.refused(400, "invalid_request");
    assert_has(raw(" ".repeat(9 << 20)).await.refused(413, "too_large"), "8 MB");
    let huge = Files::default().with("huge.bin", vec![0; 105 << 20]);
    assert_has(app.customer.post_files("files", "file", &huge).await.refused(413, "too_large"), "100 MB");
    app.customer.get("nothing").await.refused(404, "not_found");
    app.customer.get("tasks/%00").await.refused(404, "not_found");
    app.customer.delete("tasks").await.refused(405, "method_not_allowed");
    assert!(app.customer.list("tasks").await.is_empty());
}

#[tokio::test]
async fn collected_files_are_told_apart_and_need_no_tool_call() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let (id, paths) = (app.customer.upload("r.csv", "1").await, ["/root/a/r.csv", "/root/b/r.csv"]);
    let files = paths.map(|path| json!({"id": id, "path": path}));
    let request = json!({"skill": "pricing", "input": "Go.", "files": files, "collect": paths});
    let output = app.customer.post("tasks", request).await.completed()["output"].take();
    assert_eq!(
        (each(items(&output["files"]), "name"), &output["complete"]),
        (vec!["r.csv", "root/b/r.csv"], &json!(true))
    );
}
