use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::routing::get;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};
use skillkeep_testkit::{TestApp, eventually, serve, text};

use crate::fixtures::*;

#[tokio::test]
async fn tenants_are_made_by_those_above_them_under_unique_names() {
    let app = TestApp::start().await;
    let tenant = |name: &str, role: &str| json!({"name": name, "role": role});
    app.vendor.post("tenants", tenant("new", "vendor")).await.refused(403, "forbidden");
    app.customer.post("tenants", tenant("new", "customer")).await.refused(403, "forbidden");
    app.operator.post("tenants", tenant("ACME", "customer")).await.refused(409, "name_taken");
    app.operator.post("tenants", tenant("a/b", "vendor")).await.refused(400, "invalid_request");
    assert_eq!(each(&app.vendor.list("tenants").await, "name"), ["globex"]);
}

#[tokio::test]
async fn a_key_is_shown_once_and_its_revocation_ends_its_tokens() {
    let app = TestApp::start().await;
    let keys = format!("tenants/{}/keys", app.customer.id);
    let key = app.customer.post(&keys, json!({})).await.ok();
    let with_key = app.customer.with_key(text(&key["key"]));
    let token = with_key.post("tokens", json!({})).await.ok();
    let with_token = app.customer.with_key(text(&token["token"]));
    assert_lacks(with_token.get(&keys).await.ok(), &[&with_key.key]);
    with_token.post(&keys, json!({})).await.refused(403, "forbidden");
    with_token.post("tokens", json!({})).await.refused(403, "forbidden");
    app.customer.with_key(&format!("{}A", with_token.key)).get("tasks").await.refused(401, "unauthorized");

    app.vendor.delete(&format!("{keys}/{}", text(&key["id"]))).await.ok();
    for client in [with_key, with_token, app.customer.with_key("")] {
        client.get("tasks").await.refused(401, "unauthorized");
    }
    app.customer.get("tasks").await.ok();
}

#[tokio::test]
async fn keys_and_tokens_expire() {
    let app = TestApp::start().await;
    let token = app.customer.post("tokens", json!({"expires_in": 1})).await.ok();
    let expiry = json!({"expires_at": get_current_timestamp() + 3});
    let key = app.vendor.post(&format!("tenants/{}/keys", app.customer.id), expiry).await.ok();
    for secret in [&token["token"], &key["key"]] {
        eventually("it expired", async || app.customer.with_key(text(secret)).get("tasks").await.status == 401).await;
    }
    app.customer.post("tokens", json!({"expires_in": 3601})).await.refused(400, "invalid_request");
}

/// An Ed25519 key in PKCS #8 is a fixed prefix and a seed.
fn signing_key(seed: u8) -> EncodingKey {
    let der = [BASE64_STANDARD.decode("MC4CAQAwBQYDK2VwBCIEIA==").unwrap(), vec![seed; 32]].concat();
    EncodingKey::from_ed_der(&der)
}

#[tokio::test]
async fn an_oidc_token_needs_the_providers_signature_and_the_right_claims() {
    let mut jwk = json!(Jwk::from_encoding_key(&signing_key(1), Algorithm::EdDSA).unwrap());
    jwk["kid"] = "current".into();
    let fetches = Arc::new(AtomicUsize::new(0));
    let counted = fetches.clone();
    let keys = async move || {
        counted.fetch_add(1, Ordering::Relaxed);
        Json(json!({"keys": [{"kty": "unheard-of"}, jwk]}))
    };
    let issuer = serve(|url| {
        let discovery = async move || Json(json!({"jwks_uri": format!("{url}/keys")}));
        Router::new().route("/.well-known/openid-configuration", get(discovery)).route("/keys", get(keys))
    })
    .await;
    let app = TestApp::with(&[("SKILLKEEP_OIDC_ISSUER", &issuer), ("SKILLKEEP_OIDC_AUDIENCE", "gateway")]).await;
    let status = async |seed: u8, field: &str, value: Value| {
        let expiry = get_current_timestamp() + 600;
        let mut claims = json!({"iss": issuer, "aud": "gateway", "exp": expiry, "skillkeep_tenant": "acme"});
        claims[field] = value;
        let header = Header { kid: Some("current".into()), ..Header::new(Algorithm::EdDSA) };
        let token = jsonwebtoken::encode(&header, &claims, &signing_key(seed)).unwrap();
        app.vendor.with_key(&token).get("tenants").await.status
    };
    assert_eq!(status(1, "sub", json!("anyone")).await, 200);
    assert_eq!(status(1, "skillkeep_tenant", json!(app.customer.id)).await, 403);
    assert_eq!(status(2, "sub", json!("anyone")).await, 401);
    for (field, value) in
        [("iss", json!("other")), ("aud", json!("other")), ("exp", json!(1)), ("skillkeep_tenant", json!("globex"))]
    {
        assert_eq!(status(1, field, value).await, 401, "{field}");
    }
    assert_eq!(fetches.load(Ordering::Relaxed), 1);
}
