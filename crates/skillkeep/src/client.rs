//! A client of a running gateway.

use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    url: String,
    pub key: String,
}

/// The gateway's own refusal, as against a failure to reach it.
#[derive(Debug, thiserror::Error)]
#[error("{} {}: {}", status.as_u16(), error["code"].as_str().unwrap_or_default(), error["message"].as_str().unwrap_or_default())]
pub(crate) struct Refused {
    status: StatusCode,
    error: Value,
}

impl Client {
    pub(crate) fn new(http: reqwest::Client, url: &str, key: &str) -> Self {
        Self { http, url: url.to_owned(), key: key.to_owned() }
    }

    pub(crate) fn with_key(&self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self.clone() }
    }

    pub(crate) async fn get(&self, path: &str) -> anyhow::Result<Response> {
        send(self.request(Method::GET, path)).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        Ok(send(self.request(Method::POST, path).json(&body)).await?.json().await?)
    }

    pub(crate) async fn put(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        Ok(send(self.request(Method::PUT, path).json(&body)).await?.json().await?)
    }

    pub(crate) async fn upload(
        &self,
        path: &str,
        field: &'static str,
        files: Vec<(String, Vec<u8>)>,
    ) -> anyhow::Result<Value> {
        let form = files
            .into_iter()
            .fold(Form::new(), |form, (name, bytes)| form.part(field, Part::bytes(bytes).file_name(name)));
        Ok(send(self.request(Method::POST, path).multipart(form)).await?.json().await?)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/v1/{path}", self.url)).bearer_auth(&self.key)
    }
}

async fn send(request: RequestBuilder) -> anyhow::Result<Response> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    Err(Refused { status, error: response.json::<Value>().await?["error"].take() }.into())
}
