//! Tokens from an OpenID Connect provider, checked against the keys that it publishes.

use std::time::{Duration, Instant};

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use serde_json::Value;
use skillkeep_store::{Store, StoreError, Tenant};
use tokio::sync::Mutex;

/// How long a key that the provider withdrew may still be trusted.
const MAX_KEY_AGE: Duration = Duration::from_secs(600);
/// Anyone can send a token with an unknown key id, so that must not cost the provider a request each time.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(5);

pub struct OidcSettings {
    pub issuer: String,
    pub audience: String,
    /// Found through the issuer's discovery document if left out.
    pub jwks_url: Option<String>,
    /// The claim that holds the tenant's id or name.
    pub tenant_claim: String,
}

pub struct Oidc {
    settings: OidcSettings,
    client: reqwest::Client,
    cache: Mutex<KeyCache>,
}

#[derive(Default)]
struct KeyCache {
    keys: Vec<Jwk>,
    fetched: Option<Instant>,
    tried: Option<Instant>,
}

impl KeyCache {
    fn find(&self, id: Option<&str>) -> Option<DecodingKey> {
        self.fetched.filter(|fetched| fetched.elapsed() < MAX_KEY_AGE)?;
        let key = self.keys.iter().find(|key| id.is_none() || key.common.key_id.as_deref() == id)?;
        // A shared secret that is published is no secret.
        DecodingKey::from_jwk(key).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)
    }
}

impl Oidc {
    pub fn new(settings: OidcSettings) -> reqwest::Result<Self> {
        let client = reqwest::Client::builder().timeout(Duration::from_secs(10)).build()?;
        Ok(Self { settings, client, cache: Mutex::default() })
    }

    pub(super) async fn tenant(
        &self,
        store: &Store,
        header: &Header,
        token: &str,
    ) -> Result<Option<Tenant>, StoreError> {
        let Some(claim) = self.tenant_claim(header, token).await else { return Ok(None) };
        match store.tenant(&claim).await? {
            Some(tenant) => Ok(Some(tenant)),
            // A vendor chooses its customers' names, and must not be able to catch the provider's users with one.
            None => Ok(store.tenant_named(&claim).await?.filter(|tenant| tenant.maker_id.is_none())),
        }
    }

    async fn tenant_claim(&self, header: &Header, token: &str) -> Option<String> {
        let key = self.key(header.kid.as_deref()).await?;
        let mut validation = Validation::new_for_family(key.family());
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        let claims: Value = jsonwebtoken::decode(token, &key, &validation).ok()?.claims;
        claims[&self.settings.tenant_claim].as_str().map(str::to_owned)
    }

    async fn key(&self, id: Option<&str>) -> Option<DecodingKey> {
        let mut cache = self.cache.lock().await;
        if cache.find(id).is_none() && cache.tried.is_none_or(|tried| tried.elapsed() >= MIN_FETCH_INTERVAL) {
            cache.tried = Some(Instant::now());
            match self.fetch_keys().await {
                Ok(keys) => (cache.keys, cache.fetched) = (keys, Some(Instant::now())),
                Err(error) => tracing::warn!(%error, "the OIDC provider's keys cannot be fetched"),
            }
        }
        cache.find(id)
    }

    async fn fetch_keys(&self) -> reqwest::Result<Vec<Jwk>> {
        let get = async |url: &str| self.client.get(url).send().await?.error_for_status()?.json::<Value>().await;
        let set = match &self.settings.jwks_url {
            Some(url) => get(url).await?,
            None => {
                let discovery =
                    format!("{}/.well-known/openid-configuration", self.settings.issuer.trim_end_matches('/'));
                get(get(&discovery).await?["jwks_uri"].as_str().unwrap_or_default()).await?
            }
        };
        // One key of an unknown kind must not hide the others.
        let signing_keys = set["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc");
        Ok(signing_keys.filter_map(|key| serde_json::from_value(key.clone()).ok()).collect())
    }
}
