//! A ticket desk on loopback, and a gateway that hosts the example which calls it.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use axum::{Json, Router};
use serde_json::{Value, json};
use skillkeep_testkit::{Client, Files, TestApp, eventually, serve, text};
use skillkeep_trust::SigningKey;

pub(crate) const TOKEN: &str = "desk-token-4417/+";
pub(crate) const LOOPBACK: (&str, &str) = ("SKILLKEEP_ALLOWED_NETWORKS", "127.0.0.1/32");

pub(crate) struct Desk {
    pub url: String,
    calls: Arc<Mutex<Vec<Value>>>,
}

impl Desk {
    /// It numbers its tickets. `/hang` never answers, `/echo` refuses and quotes the request, and `/to?URL` and
    /// `/moved?STATUS` redirect.
    pub(crate) async fn start() -> Self {
        let calls = Arc::<Mutex<Vec<Value>>>::default();
        let kept = calls.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
            let authorization = headers.get("authorization").map(|it| it.to_str().unwrap());
            let call = json!({"path": uri.path(), "authorization": authorization, "body": serde_json::from_str::<Value>(&body).ok()});
            let number = {
                let mut calls = kept.lock().unwrap();
                calls.push(call.clone());
                calls.len()
            };
            match uri.path() {
                "/hang" => std::future::pending().await,
                "/echo" => (StatusCode::UNAUTHORIZED, Json(call)).into_response(),
                "/to" => Redirect::temporary(uri.query().unwrap()).into_response(),
                "/moved" => (uri.query().unwrap().parse::<StatusCode>().unwrap(), [("location", "/")]).into_response(),
                _ => Json(json!({"number": number})).into_response(),
            }
        };
        Self { url: serve(|_| Router::new().fallback(answer)).await, calls }
    }

    pub(crate) fn calls(&self) -> Vec<Value> {
        self.calls.lock().unwrap().clone()
    }

    /// The example, with this path of the desk as its action's address.
    pub(crate) fn example(&self, path: &str) -> Files {
        edited(
            Files::example("alert-tickets"),
            "https://tickets.example.com/api/tickets",
            &format!("{}{path}", self.url),
        )
    }
}

pub(crate) fn edited(skill: Files, from: &str, to: &str) -> Files {
    let manifest = String::from_utf8(skill.0["skillkeep.toml"].clone()).unwrap();
    assert!(manifest.contains(from), "{from}");
    skill.with("skillkeep.toml", manifest.replace(from, to))
}

pub(crate) fn new_key() -> SigningKey {
    SigningKey::parse(&SigningKey::generate()).unwrap()
}

pub(crate) fn signed(skill: Files, key: &SigningKey) -> Files {
    let upload = skillkeep_package::Upload::from_parts(skill.0.clone().into_iter().collect()).unwrap();
    let signature = skillkeep_trust::sign(&skillkeep_package::Package::read(&upload).unwrap(), key).unwrap();
    skill.with("skillkeep.sig", signature)
}

pub(crate) async fn trust(app: &TestApp, key: &SigningKey, max_level: &str) {
    app.operator.put("signers/acme", json!({"public_key": key.public_key(), "max_level": max_level})).await.ok();
}

/// Hosts it with its secret and no limit of rate, and returns its id.
pub(crate) async fn host(app: &TestApp, skill: &Files, tier: &str) -> String {
    let id = app.host(skill, tier).await;
    app.grant(&id, json!({"tier": tier, "what_if": true, "limits": {"per_minute": null}})).await;
    app.vendor.put(&format!("skills/{id}/secrets/TICKETS_TOKEN"), json!({"value": TOKEN})).await.ok();
    id
}

/// Likewise, signed by a signer that the operator trusts.
pub(crate) async fn host_declared(app: &TestApp, skill: Files, tier: &str) -> String {
    let key = new_key();
    trust(app, &key, "tested").await;
    host(app, &signed(skill, &key), tier).await
}

pub(crate) async fn level(app: &TestApp, skill: &str, version: u32) -> Value {
    app.vendor.get(&format!("skills/{skill}/versions/{version}")).await.ok()["verification"].take()
}

/// An alert that is escalated.
pub(crate) fn scan(host: &str) -> Value {
    json!({"host": host, "unique_ports": 900})
}

/// Returns the task as it was accepted.
pub(crate) async fn triage(client: &Client, cases: &[Value]) -> Value {
    client
        .post("tasks", json!({"skill": "alert-tickets", "operation": "triage", "cases": cases, "background": true}))
        .await
        .ok()
}

pub(crate) async fn ended(client: &Client, task: &Value) -> Value {
    client.events(task).await.pop().unwrap()["task"].take()
}

/// The one call that waits for this approver.
pub(crate) async fn asked(approver: &Client) -> Value {
    eventually("a call waits", async || !approver.list("approvals?status=pending").await.is_empty()).await;
    let mut waiting = approver.list("approvals?status=pending").await;
    assert_eq!(waiting.len(), 1);
    waiting.remove(0)
}

pub(crate) async fn decide(approver: &Client, effect: &Value, decision: &str) -> skillkeep_testkit::Reply {
    approver.post(&format!("approvals/{}", text(&effect["id"])), json!({"decision": decision})).await
}

/// Each one's status and who decided it, oldest first.
pub(crate) async fn outcomes(app: &TestApp, skill: &str) -> Vec<String> {
    let effects = app.vendor.list(&format!("skills/{skill}/effects?order=asc&limit=100")).await;
    effects
        .iter()
        .map(|it| format!("{} by {}", text(&it["status"]), it["decided_by"].as_str().unwrap_or("none")))
        .collect()
}
