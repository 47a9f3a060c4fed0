use std::collections::BTreeSet;

use axum::Router;
use reqwest::Method;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};
use skillkeep_testkit::{Client, Files, Reply, TestApp, bash, eventually, python_tools, repository, serve, text};

use crate::desk;
use crate::fixtures::*;

/// The status for the operator, the skill's vendor, its customer, another vendor, that one's customer, and no key.
/// The objects are the customer's, or the vendor's where a customer can have none. Deletions come last.
const EXPECTED: &[(&str, [u16; 6])] = &[
    ("GET /healthz", [200, 200, 200, 200, 200, 200]),
    ("GET /readyz", [200, 200, 200, 200, 200, 200]),
    ("GET /openapi.json", [200, 200, 200, 200, 200, 200]),
    ("GET /docs", [200, 200, 200, 200, 200, 200]),
    ("POST /mcp", [403, 200, 200, 200, 200, 401]),
    ("GET /v1/me", [200, 200, 200, 200, 200, 401]),
    ("POST /v1/tenants", [200, 200, 403, 200, 403, 401]),
    ("GET /v1/tenants", [200, 200, 403, 200, 403, 401]),
    ("POST /v1/tenants/{id}/keys", [404, 200, 200, 404, 404, 401]),
    ("GET /v1/tenants/{id}/keys", [404, 200, 200, 404, 404, 401]),
    ("POST /v1/tokens", [403, 200, 200, 200, 200, 401]),
    ("POST /v1/skills", [403, 200, 403, 200, 403, 401]),
    ("GET /v1/skills", [200, 200, 200, 200, 200, 401]),
    ("GET /v1/skills/{id}", [200, 200, 200, 404, 404, 401]),
    ("POST /v1/skills/{id}", OWNER),
    ("GET /v1/skills/{id}/content", OWNER),
    ("POST /v1/skills/{id}/versions", OWNER),
    ("GET /v1/skills/{id}/versions", OWNER),
    ("GET /v1/skills/{id}/versions/{number}", OWNER),
    ("GET /v1/skills/{id}/versions/{number}/content", OWNER),
    ("GET /v1/skills/{id}/grants", OWNER),
    ("PUT /v1/skills/{id}/grants/{tenant_id}", OWNER),
    ("GET /v1/skills/{id}/grants/{tenant_id}", OWNER),
    ("POST /v1/skills/{id}/grants/{tenant_id}/release", OWNER),
    ("GET /v1/skills/{id}/findings", OWNER),
    ("GET /v1/skills/{id}/exposure", OWNER),
    ("GET /v1/skills/{id}/tasks/{task_id}", OWNER),
    ("POST /v1/skills/{id}/assessments", OWNER),
    ("GET /v1/skills/{id}/assessments", OWNER),
    ("GET /v1/skills/{id}/assessments/{assessment_id}", OWNER),
    ("GET /v1/skills/{id}/assessments/{assessment_id}/report", OWNER),
    ("POST /v1/skills/{id}/assessments/{assessment_id}/resume", OWNER),
    ("POST /v1/skills/{id}/versions/{number}/verify", OWNER),
    ("PUT /v1/skills/{id}/secrets/{name}", OWNER),
    ("GET /v1/skills/{id}/secrets", OWNER),
    ("GET /v1/skills/{id}/effects", OWNER),
    ("GET /v1/approvals", OPERATOR),
    ("GET /v1/approvals/{id}", APPROVER),
    ("POST /v1/approvals/{id}", APPROVER),
    ("PUT /v1/signers/{name}", OPERATOR),
    ("GET /v1/signers", OPERATOR),
    ("PUT /v1/gate", OPERATOR),
    ("GET /v1/gate", OPERATOR),
    ("GET /v1/policies", [403, 200, 403, 200, 403, 401]),
    ("GET /v1/policies/{name}", [403, 200, 403, 404, 403, 401]),
    ("PUT /v1/policies/{name}", [403, 200, 403, 200, 403, 401]),
    ("POST /v1/webhooks", TENANT),
    ("GET /v1/webhooks", TENANT),
    ("GET /v1/usage", TENANT),
    ("POST /v1/files", TENANT),
    ("GET /v1/files", TENANT),
    ("GET /v1/files/{id}", SUBMITTER),
    ("GET /v1/files/{id}/content", SUBMITTER),
    ("POST /v1/tasks", USER),
    ("GET /v1/tasks", TENANT),
    ("GET /v1/tasks/{id}", SUBMITTER),
    ("GET /v1/tasks/{id}/events", SUBMITTER),
    ("POST /v1/tasks/{id}/cancel", SUBMITTER),
    ("GET /v1/models", TENANT),
    ("GET /v1/models/{model}", USER),
    ("POST /v1/chat/completions", USER),
    ("POST /v1/responses", USER),
    ("GET /v1/responses/{id}", SUBMITTER),
    ("POST /v1/responses/{id}/cancel", SUBMITTER),
    ("GET /v1/containers/{container_id}/files/{file_id}/content", SUBMITTER),
    ("DELETE /v1/files/{id}", SUBMITTER),
    ("DELETE /v1/tasks/{id}", SUBMITTER),
    ("DELETE /v1/responses/{id}", SUBMITTER),
    ("DELETE /v1/webhooks/{id}", SUBMITTER),
    ("DELETE /v1/signers/{name}", OPERATOR),
    ("DELETE /v1/skills/{id}/secrets/{name}", OWNER),
    // The customer revokes it first.
    ("DELETE /v1/tenants/{id}/keys/{key_id}", [404, 404, 200, 404, 404, 401]),
    ("DELETE /v1/skills/{id}/assessments/{assessment_id}", OWNER),
    ("DELETE /v1/skills/{id}/versions/{number}", OWNER),
    ("DELETE /v1/skills/{id}/grants/{tenant_id}", OWNER),
    ("DELETE /v1/skills/{id}", OWNER),
];
const OPERATOR: [u16; 6] = [200, 403, 403, 403, 403, 401];
const APPROVER: [u16; 6] = [200, 404, 404, 404, 404, 401];
const OWNER: [u16; 6] = [404, 200, 404, 404, 404, 401];
const TENANT: [u16; 6] = [403, 200, 200, 200, 200, 401];
const USER: [u16; 6] = [403, 200, 200, 404, 404, 401];
const SUBMITTER: [u16; 6] = [403, 404, 200, 404, 404, 401];

async fn document(app: &TestApp) -> Value {
    Reply::of(app.operator.request_at_root(Method::GET, "/openapi.json")).await.ok()
}

/// A gateway with one of everything. The ids are by parameter, or for `{id}`, by resource.
async fn furnished() -> (TestApp, Value) {
    let app = TestApp::with(&[("SKILLKEEP_ALLOWED_NETWORKS", "127.0.0.1/32")]).await;
    let (skill, receiver) =
        (app.host(&sealed_skill(), "output").await, serve(|_| Router::new().fallback(async || ())).await);
    app.grant(&skill, json!({"tier": "differential", "limits": {"per_minute": null}})).await;
    app.vendor.post_files("skills/grader/versions", "files[]", &sealed_skill()).await.ok();
    put_policy(&app.vendor, "mine", "").await.ok();
    app.model.play([bash("echo made > outputs/a.txt")]);
    let response = app.customer.post("responses", json!({"model": skill, "input": "Go."})).await.ok();
    app.model.play([]);
    // Its tokens run out, so it has a report and can be resumed.
    let assessments = format!("skills/{skill}/assessments");
    let options = json!({"token_budget": 1, "tiers": ["output"], "exposures": ["sealed"]});
    let assessment = app.vendor.post(&assessments, json!({"options": options})).await.ok();
    eventually("it was assessed", async || app.vendor.list(&assessments).await[0]["status"] == "completed").await;
    let (task, cited) =
        (grade(&app.customer, &[1]).await.completed(), &response["output"][1]["content"][0]["annotations"][0]);
    // With no secret, its action is never sent.
    app.host(&desk::edited(Files::example("alert-tickets"), "https://tickets.example.com", &receiver), "output").await;
    desk::triage(&app.customer, &[desk::scan("a")]).await;
    let ids = json!({
        "tenants": app.customer.id, "tenant_id": app.customer.id, "skills": skill, "model": skill, "number": "2", "name": "mine",
        "tasks": task["id"], "task_id": task["id"], "responses": response["id"], "files": app.customer.upload("a", "").await,
        "container_id": cited["container_id"], "file_id": cited["file_id"], "receiver": receiver,
        "assessment_id": assessment["id"], "approvals": desk::asked(&app.operator).await["id"],
        "key_id": app.customer.post(&format!("tenants/{}/keys", app.customer.id), json!({})).await.ok()["id"],
        "webhooks": app.customer.post("webhooks", json!({"url": receiver})).await.ok()["id"],
    });
    (app, ids)
}

async fn call(client: &Client, route: &str, ids: &Value) -> u16 {
    let (method, template) = route.split_once(' ').unwrap();
    let resource = template.split('/').nth(2).unwrap_or_default();
    let path = lazy_regex::regex_replace_all!(r"\{(\w+)\}", template, |_, name| text(
        &ids[if name == "id" { resource } else { name }]
    ));
    let (request, skill) = (client.request_at_root(method.parse().unwrap(), &path), &ids["skills"]);
    let form = |field| Form::new().part(field, Part::bytes(Files::skill("other", "").zip()).file_name("a.zip"));
    let request = match route {
        "POST /mcp" => return client.mcp("tools/list", json!({})).await.status,
        "POST /v1/skills" | "POST /v1/skills/{id}/versions" => request.multipart(form("files")),
        "POST /v1/files" => request.multipart(form("file")),
        "POST /v1/tenants" => request.json(&json!({"name": format!("of {}", client.id), "role": "customer"})),
        "PUT /v1/skills/{id}/grants/{tenant_id}" => request.json(&json!({"tier": "output"})),
        "PUT /v1/skills/{id}/secrets/{name}" => request.json(&json!({"value": desk::TOKEN})),
        "POST /v1/approvals/{id}" => request.json(&json!({"decision": "deny"})),
        "PUT /v1/signers/{name}" => {
            request.json(&json!({"public_key": desk::new_key().public_key(), "max_level": "tested"}))
        }
        "POST /v1/webhooks" => request.json(&json!({"url": ids["receiver"]})),
        "POST /v1/tasks" => request.json(&json!({"skill": skill, "input": "Go."})),
        "POST /v1/responses" => request.json(&json!({"model": skill, "input": "Go."})),
        "POST /v1/chat/completions" => {
            request.json(&json!({"model": skill, "messages": [{"role": "user", "content": "Go."}]}))
        }
        _ => request,
    };
    Reply::of(request).await.status
}

#[tokio::test]
async fn every_route_answers_each_role_as_listed() {
    let (app, ids) = furnished().await;
    let document = document(&app).await;
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        item.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    assert_eq!(BTreeSet::from_iter(routes), EXPECTED.iter().map(|(route, _)| (*route).to_owned()).collect());

    let rival = app.operator.enrol("rival", "vendor").await;
    let (outsider, stranger) = (rival.enrol("outsider", "customer").await, rival.with_key(""));
    let callers = [&app.operator, &app.vendor, &app.customer, &rival, &outsider, &stranger];
    for (route, expected) in EXPECTED {
        let mut statuses = [0; 6];
        // Those who must be refused come first, while the object is still there.
        for index in [5, 4, 3, 0].into_iter().chain(if expected[2] == 200 && !route.contains("key_id") {
            [1, 2]
        } else {
            [2, 1]
        }) {
            statuses[index] = call(callers[index], route, &ids).await;
        }
        assert_eq!(statuses, *expected, "{route}");
    }
}

#[tokio::test]
async fn the_document_is_its_snapshot_and_its_page_needs_nothing_from_outside() {
    let app = TestApp::start().await;
    let (document, snapshot) = (document(&app).await, repository().join("docs/openapi.json"));
    let written = format!("{document:#}\n");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&snapshot, &written).unwrap();
    }
    assert!(
        std::fs::read_to_string(snapshot).unwrap() == written,
        "if the API is meant to change, test with UPDATE_SNAPSHOTS=1"
    );
    for found in lazy_regex::regex!(r##""\$ref": "#([^"]+)""##).captures_iter(&written) {
        assert!(document.pointer(&found[1]).is_some(), "{} is not in the document", &found[1]);
    }

    let page = Reply::of(app.operator.request_at_root(Method::GET, "/docs")).await.text();
    document["paths"].as_object().unwrap().keys().for_each(|path| assert_has(&page, path));
    assert_lacks(&page, &["<script", "//"]);
    for link in lazy_regex::regex!(r##"href="#([^"]+)""##).captures_iter(&page) {
        assert_has(&page, &format!("id=\"{}\"", &link[1]));
    }
}

/// SCHEMATHESIS_EXAMPLES sets how many cases each route gets, and adds the slower phase of boundary values.
#[tokio::test]
async fn schemathesis_finds_no_server_error_and_no_reply_unlike_the_document() {
    let ((app, ids), folder) = (furnished().await, tempfile::tempdir().unwrap());
    let (examples, phases) =
        std::env::var("SCHEMATHESIS_EXAMPLES").map_or(("6".into(), "fuzzing"), |it| (it, "coverage,fuzzing"));
    for client in [&app.customer, &app.vendor] {
        let mut command = tokio::process::Command::new(python_tools().join("schemathesis"));
        command.args([
            "run",
            &format!("{}/openapi.json", client.url),
            "--header",
            &format!("Authorization: Bearer {}", client.key),
        ]);
        command.args([
            "--checks",
            "not_a_server_error,response_schema_conformance",
            "--phases",
            phases,
            "--max-examples",
            &examples,
        ]);
        command.args(["--seed", "1", "--suppress-health-check", "all", "--warnings", "off", "--request-timeout", "90"]);
        command.env("SCHEMATHESIS_HOOKS", repository().join("tests/clients/fuzz_hooks.py")).env("IDS", ids.to_string());
        command.envs([("NO_PROXY", "127.0.0.1"), ("no_proxy", "127.0.0.1"), ("PYTHONDONTWRITEBYTECODE", "1")]);
        let finished = command.current_dir(&folder).kill_on_drop(true).output().await.unwrap();
        println!("{}{}", String::from_utf8_lossy(&finished.stdout), String::from_utf8_lossy(&finished.stderr));
        assert!(finished.status.success());
    }
}
