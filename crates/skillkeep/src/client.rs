//! A client of a running gateway. A path is its parts below `/v1`, so a name in it stays one part.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::multipart::{Form, Part};
use reqwest::{ClientBuilder, Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};

use crate::output::text;

const PAGE_SIZE: usize = 100;
/// An upload's dependencies can take minutes to install.
const SILENCE_LIMIT: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    pub url: Url,
    pub key: String,
}

/// The gateway's own refusal, as against a failure to reach it.
#[derive(Debug, thiserror::Error)]
#[error("{} {}: {}", status.as_u16(), text(&error["code"]), text(&error["message"]))]
pub(crate) struct Refused {
    status: StatusCode,
    pub error: Value,
}

impl Client {
    /// `url` may end in `/v1`, as it does for OpenAI's SDKs.
    pub(crate) fn new(http: ClientBuilder, url: &str, key: &str) -> Result<Self> {
        let parsed = Url::parse(url.trim().trim_end_matches('/').trim_end_matches("/v1")).ok();
        let url = (parsed.filter(|url| ["http", "https"].contains(&url.scheme())))
            .context("SKILLKEEP_URL must be an address such as http://127.0.0.1:8080")?;
        let http = http.connect_timeout(Duration::from_secs(10)).read_timeout(SILENCE_LIMIT).build()?;
        Ok(Self { http, url, key: key.trim().to_owned() })
    }

    pub(crate) fn with_key(&self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self.clone() }
    }

    pub(crate) fn request(&self, method: Method, path: &[&str], query: &[(&str, &str)]) -> RequestBuilder {
        let mut url = self.url.clone();
        // A URL cannot hold these as parts, and without them it would name another route.
        let path = path.iter().map(|part| if part.trim_matches('.').is_empty() { " " } else { part });
        url.path_segments_mut().iter_mut().for_each(|parts| _ = parts.pop_if_empty().push("v1").extend(path.clone()));
        query.iter().for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, value));
        self.http.request(method, url).bearer_auth(&self.key)
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = match request.send().await {
            // The key is the only header that a user writes.
            Err(error) if error.is_builder() => {
                let error = json!({"code": "unauthorized", "message": "The key has a character that no key has."});
                return Err(Refused { status: StatusCode::UNAUTHORIZED, error }.into());
            }
            sent => sent.with_context(|| format!("cannot reach the gateway at {}", self.url))?,
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let error = response.json::<Value>().await.ok().map(|mut body| body.get_mut("error").map(Value::take));
        let error = error.flatten().filter(Value::is_object).unwrap_or_else(|| {
            let message = format!("{} did not answer as a Skillkeep gateway does.", self.url);
            json!({"code": "unavailable", "type": "server_error", "message": message})
        });
        Err(Refused { status, error }.into())
    }

    pub(crate) async fn json(&self, request: RequestBuilder) -> Result<Value> {
        let reply = self.send(request).await?.json().await;
        reply.with_context(|| format!("{} did not answer as a Skillkeep gateway does", self.url))
    }

    pub(crate) async fn get(&self, path: &[&str]) -> Result<Value> {
        self.json(self.request(Method::GET, path, &[])).await
    }

    pub(crate) async fn post(&self, path: &[&str], body: Value) -> Result<Value> {
        self.json(self.request(Method::POST, path, &[]).json(&body)).await
    }

    pub(crate) async fn put(&self, path: &[&str], body: Value) -> Result<Value> {
        self.json(self.request(Method::PUT, path, &[]).json(&body)).await
    }

    pub(crate) async fn delete(&self, path: &[&str]) -> Result<Value> {
        self.json(self.request(Method::DELETE, path, &[])).await
    }

    pub(crate) async fn download(&self, path: &[&str]) -> Result<Vec<u8>> {
        Ok(self.send(self.request(Method::GET, path, &[])).await?.bytes().await?.into())
    }

    pub(crate) async fn list(&self, path: &[&str]) -> Result<Vec<Value>> {
        self.newest(path, usize::MAX).await
    }

    pub(crate) async fn newest(&self, path: &[&str], count: usize) -> Result<Vec<Value>> {
        self.matching(path, &[], count).await
    }

    pub(crate) async fn matching(&self, path: &[&str], query: &[(&str, &str)], count: usize) -> Result<Vec<Value>> {
        let (mut items, mut after) = (Vec::new(), String::new());
        while items.len() < count {
            let limit = (count - items.len()).min(PAGE_SIZE).to_string();
            let query = [query, &[("limit", &limit), ("after", &after)]].concat();
            let page = self.json(self.request(Method::GET, path, &query)).await?;
            items.extend(page["data"].as_array().into_iter().flatten().cloned());
            if page["has_more"] != true {
                break;
            }
            after = text(&page["last_id"]).to_owned();
        }
        Ok(items)
    }

    pub(crate) async fn upload(&self, path: &[&str], form: Form) -> Result<Value> {
        self.json(self.request(Method::POST, path, &[]).multipart(form)).await
    }

    /// Makes a tenant. Returns its id, and a client with a key of its own.
    pub(crate) async fn enrol(&self, name: &str, role: &str) -> Result<(String, Self)> {
        let id = text(&self.post(&["tenants"], json!({"name": name, "role": role})).await?["id"]).to_owned();
        let key = self.post(&["tenants", &id, "keys"], json!({})).await?;
        Ok((id, self.with_key(text(&key["key"]))))
    }
}

pub(crate) fn form(field: &'static str, files: Vec<(String, Vec<u8>)>) -> Form {
    files.into_iter().fold(Form::new(), |form, (name, bytes)| form.part(field, Part::bytes(bytes).file_name(name)))
}
