use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey};
use serde_json::{Value, json};
use skillkeep_testkit::{TestApp, eventually, say, serve, text};

use crate::fixtures::*;

type Calls = Arc<Mutex<Vec<(HeaderMap, String)>>>;

/// A receiver that fails the first call.
async fn receiver() -> (String, Calls) {
    let kept = Calls::default();
    let calls = kept.clone();
    let receive = async move |headers: HeaderMap, body: String| {
        let mut calls = calls.lock().unwrap();
        calls.push((headers, body));
        if calls.len() == 1 { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::NO_CONTENT }
    };
    (serve(|_| Router::new().route("/", axum::routing::post(receive))).await, kept)
}

#[tokio::test]
async fn a_finding_is_delivered_signed_and_retried_across_a_restart() {
    let (mut app, (url, calls)) =
        (TestApp::with(&[("SKILLKEEP_ALLOWED_NETWORKS", "127.0.0.1/32")]).await, receiver().await);
    let webhook = app.vendor.post("webhooks", json!({"url": url})).await.ok();
    app.host(&open_skill(), "output").await;
    app.customer.ask("pricing", EXTRACTION).await.refused(403, "extraction_refused");
    eventually("the first attempt failed", async || app.vendor.list("webhooks").await[0]["last_error"].is_string())
        .await;
    app.restart("TERM").await;
    eventually("it was delivered", async || app.vendor.list("webhooks").await[0]["pending"] == 0).await;

    let calls = calls.lock().unwrap().clone();
    assert_eq!((calls.len(), &calls[0].1), (2, &calls[1].1));
    let (headers, body) = &calls[1];
    let (header, event) = (|name: &str| headers[name].to_str().unwrap(), serde_json::from_str::<Value>(body).unwrap());
    assert_eq!([&event["type"], &event["id"]], ["finding.created", header("webhook-id")]);
    assert_eq!(event["data"]["id"], findings(&app, "pricing", "extraction_refused").await[0]["id"]);

    let secret = text(&webhook["secret"]);
    let key = EncodingKey::from_secret(&BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap());
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    let hmac = jsonwebtoken::crypto::sign(signed.as_bytes(), &key.unwrap(), Algorithm::HS256).unwrap();
    assert_eq!(header("webhook-signature"), format!("v1,{}=", hmac.replace('-', "+").replace('_', "/")));
    assert_lacks(app.vendor.get("webhooks").await.text(), &[secret]);
}

#[tokio::test]
async fn a_customer_is_told_when_a_background_task_ends_and_nobody_else_is() {
    let (app, (url, calls)) =
        (TestApp::with(&[("SKILLKEEP_ALLOWED_NETWORKS", "127.0.0.1/32")]).await, receiver().await);
    for client in [&app.customer, &app.vendor] {
        client.post("webhooks", json!({"url": url})).await.ok();
    }
    app.host(&open_skill(), "output").await;
    app.customer.ask("pricing", "Go.").await.completed();
    let task = in_background(&app, "pricing").await;
    app.customer.events(&task).await;
    app.model.play([paused(say("Never."))]);
    let response =
        app.customer.post("responses", json!({"model": "pricing", "input": "Go.", "background": true})).await.ok();
    app.customer.post(&format!("responses/{}/cancel", text(&response["id"])), json!({})).await.ok();
    eventually("all was delivered", async || app.customer.list("webhooks").await[0]["pending"] == 0).await;

    let event = |(_, body): &(_, String)| serde_json::from_str::<Value>(body).unwrap();
    let events: Value =
        calls.lock().unwrap().iter().map(event).map(|it| (text(&it["type"]).to_owned(), it["data"].clone())).collect();
    let expected = json!({
        "task.completed": {"id": task["id"], "object": "task", "status": "completed"},
        "response.cancelled": {"id": response["id"], "object": "response", "status": "cancelled"},
    });
    assert_eq!((events, calls.lock().unwrap().len()), (expected, 3), "two events, and one retry");
}

#[tokio::test]
async fn a_private_address_needs_the_operators_leave() {
    let (app, (url, _)) = (TestApp::start().await, receiver().await);
    let refusal = app.vendor.post("webhooks", json!({"url": url})).await.refused(400, "invalid_request");
    assert_has(&refusal["message"], "not public");
}

#[tokio::test]
async fn a_webhook_is_its_tenants_alone() {
    let (app, (url, _)) = (TestApp::with(&[("SKILLKEEP_ALLOWED_NETWORKS", "127.0.0.0/8")]).await, receiver().await);
    app.operator.post("webhooks", json!({"url": url})).await.refused(403, "forbidden");
    let rival = app.operator.enrol("rival", "vendor").await;
    let path = format!("webhooks/{}", text(&rival.post("webhooks", json!({"url": url})).await.ok()["id"]));
    app.host(&open_skill(), "output").await;
    app.customer.ask("pricing", EXTRACTION).await.refused(403, "extraction_refused");
    let theirs = rival.list("webhooks").await.remove(0);
    assert_eq!((&theirs["pending"], &theirs["last_error"]), (&json!(0), &Value::Null));
    app.vendor.delete(&path).await.refused(404, "not_found");
    rival.delete(&path).await.ok();
    assert_eq!(rival.list("webhooks").await.len(), 0);
}
