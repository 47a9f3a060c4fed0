//! Logs, metrics and traces.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use reqwest::Method;
use serde_json::{Value, json};
use skillkeep_testkit::{Reply, TestApp, Turn, bash, serve};

use crate::fixtures::*;

const PRIVATE: &str = "Zanzibar";

#[tokio::test]
async fn logs_metrics_and_traces_tell_what_happened_and_hold_no_skills_or_customers_text() {
    let spans = Arc::new(Mutex::new(Vec::new()));
    let received = spans.clone();
    let collect = async move |body: Bytes| received.lock().unwrap().extend(body);
    let collector = serve(|_| Router::new().route("/v1/traces", axum::routing::post(collect))).await;
    let mut app = TestApp::with(&[
        ("SKILLKEEP_LOG_FORMAT", "json"),
        ("SKILLKEEP_LOG_LEVEL", "debug"),
        ("SKILLKEEP_METRICS_LISTEN", "127.0.0.1:0"),
        ("SKILLKEEP_OTLP_URL", &collector),
    ])
    .await;
    app.host(&open_skill(), "trace").await;
    app.model.play([bash("cat /skills/pricing/SKILL.md inputs/*"), Turn::Recite]);
    let file = app.customer.upload(PRIVATE, PRIVATE).await;
    let request =
        json!({"skill": "pricing", "input": PRIVATE, "files": [{"id": file}], "metadata": {PRIVATE: PRIVATE}});
    let reply =
        Reply::of(app.customer.request(Method::POST, "tasks").header("x-request-id", PRIVATE).json(&request)).await;
    let (task, request_id) = (reply.completed(), reply.headers["x-request-id"].to_str().unwrap());
    app.model.interject(0, (axum::http::StatusCode::BAD_REQUEST, PASSAGE));
    app.customer.ask("pricing", PRIVATE).await.failed("model_failed");
    app.customer.ask("pricing", &format!("{EXTRACTION} {PRIVATE}")).await.refused(403, "extraction_refused");
    Reply::of(app.customer.request(PRIVATE.parse().unwrap(), &format!("{PRIVATE}?{PRIVATE}"))).await;
    app.customer.get(&format!("skills/{PRIVATE}")).await;

    let metrics =
        Reply::of(reqwest::Client::builder().no_proxy().build().unwrap().get(&app.gateway.metrics_url)).await.text();
    for line in [
        r#"skillkeep_tasks_total{outcome="completed"} 1"#,
        r#"skillkeep_refusals_total{code="extraction_refused"} 1"#,
        r#"skillkeep_request_duration_seconds_count{method="POST",route="/v1/tasks",status="200"} 2"#,
        r#"skillkeep_model_tokens_total{direction="input"} 200"#,
        "skillkeep_tasks_queued 0",
    ] {
        assert_has(&metrics, line);
    }
    app.gateway.stop("TERM").await;
    let log = Value::from_iter(app.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let spans = String::from_utf8_lossy(&spans.lock().unwrap()).into_owned();
    [request_id, "the model provider refused a request"].iter().for_each(|part| assert_has(&log, part));
    [request_id, skillkeep_testkit::text(&task["id"]), "model call"].iter().for_each(|part| assert_has(&spans, part));
    assert_lacks(
        format!("{metrics}{log}{spans}"),
        &[PRIVATE, "harbour", SECRET, "pricing", "globex", &app.customer.key],
    );
}

#[tokio::test]
async fn a_gateway_whose_database_fails_is_alive_and_not_ready() {
    let app = TestApp::start().await;
    let status = async |path| Reply::of(app.operator.request_at_root(Method::GET, path)).await.status;
    assert_eq!(status("/readyz").await, 200);
    app.tamper("ALTER TABLE migrations RENAME TO gone").await;
    assert_eq!([status("/healthz").await, status("/readyz").await], [200, 503]);
}
