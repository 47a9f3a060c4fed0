//! Short-lived JWTs of our own. Each stands for one API key, and stops working when that key does.

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use skillkeep_store::{ApiKey, Store};
use skillkeep_tasks::{Problem, Result};

#[derive(Serialize, Deserialize)]
struct Claims {
    sub: String,
    key_id: String,
    exp: i64,
}

fn secret(store: &Store) -> Result<String> {
    Ok(store.keyring.digest("token signing", b"")?)
}

pub(crate) fn issue(store: &Store, key: &ApiKey, expires_at: i64) -> Result<String> {
    let claims = Claims { sub: key.tenant_id.clone(), key_id: key.id.clone(), exp: expires_at };
    let signer = EncodingKey::from_secret(secret(store)?.as_bytes());
    signer
        .and_then(|signer| jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &signer))
        .map_err(Problem::internal)
}

pub(super) async fn key_behind(store: &Store, token: &str) -> Result<Option<ApiKey>> {
    let verifier = DecodingKey::from_secret(secret(store)?.as_bytes()).map_err(Problem::internal)?;
    match jsonwebtoken::decode::<Claims>(token, &verifier, &Validation::new(Algorithm::HS256)) {
        // The library allows a minute's grace for other clocks. This one is ours.
        Ok(token) if token.claims.exp > store.now() => Ok(store.live_key(&token.claims.key_id).await?),
        _ => Ok(None),
    }
}
