use reqwest::header::HeaderMap;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::Files;

/// One caller of one gateway. Paths start below `/v1`.
#[derive(Clone)]
pub struct Client {
    /// The tenant's id, or nothing for the operator.
    pub id: String,
    pub key: String,
    pub url: String,
    http: reqwest::Client,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, bytes: response.bytes().await.unwrap().into() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.bytes).unwrap()
    }

    #[track_caller]
    pub fn completed(&self) -> Value {
        let task = self.ok();
        assert_eq!(task["status"], "completed", "{task}");
        task
    }

    /// A task that ran, failed and was not billed.
    #[track_caller]
    pub fn failed(&self, code: &str) -> Value {
        let task = self.ok();
        assert_eq!((text(&task["status"]), task["error"]["code"].as_str()), ("failed", Some(code)), "{task}");
        assert_eq!(task["usage"], json!({"tasks": 0, "decisions": 0}));
        task
    }

    /// The error, which must have the contract's shape.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> Value {
        let error = serde_json::from_slice::<Value>(&self.bytes).unwrap()["error"].take();
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{}", self.text());
        assert_eq!(Vec::from_iter(error.as_object().unwrap().keys()), ["code", "message", "param", "type"]);
        error
    }

    /// The data of each server-sent event.
    pub fn events(&self) -> Vec<Value> {
        let data = |line: &str| {
            Some(serde_json::from_str(line.strip_prefix("data: ").filter(|data| *data != "[DONE]")?).unwrap())
        };
        self.text().lines().filter_map(data).collect()
    }
}

/// Server-sent events, read as they come.
pub struct Events {
    response: reqwest::Response,
    so_far: Reply,
}

impl Events {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let so_far =
            Reply { status: response.status().as_u16(), headers: response.headers().clone(), bytes: Vec::new() };
        Self { response, so_far }
    }

    /// All events up to one that holds `part`.
    pub async fn until(&mut self, part: &str) -> Vec<Value> {
        while !(self.so_far.text().contains(part) && self.so_far.bytes.ends_with(b"\n\n")) {
            let chunk = self.response.chunk().await.unwrap();
            self.so_far.bytes.extend(chunk.unwrap_or_else(|| panic!("{part:?} never came: {}", self.so_far.text())));
        }
        self.so_far.events()
    }

    pub async fn all(mut self) -> Vec<Value> {
        self.so_far.bytes.extend(self.response.bytes().await.unwrap());
        self.so_far.events()
    }
}

impl Client {
    pub(crate) fn new(url: &str, key: &str) -> Self {
        // Plain HTTP needs no roots, and loading the system's is slow in a debug build.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(crate::PATIENCE).build().unwrap();
        Self { id: String::new(), key: key.to_owned(), url: url.to_owned(), http }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.request_at_root(method, &format!("/v1/{path}"))
    }

    pub fn request_at_root(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key)
    }

    /// One JSON-RPC request, with no handshake before it.
    pub async fn mcp(&self, method: &str, params: Value) -> Reply {
        let request =
            self.request_at_root(Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
        Reply::of(request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))).await
    }

    /// The binary, as this caller's client.
    pub fn command(&self, arguments: &[&str]) -> tokio::process::Command {
        let mut command = crate::skillkeep(arguments);
        command.env("SKILLKEEP_URL", &self.url).env("SKILLKEEP_API_KEY", &self.key);
        command
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::DELETE, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).await.ok()["data"].as_array().unwrap().clone()
    }

    pub async fn post_files(&self, path: &str, field: &'static str, files: &Files) -> Reply {
        let part = |(name, bytes): (String, Vec<u8>)| Part::bytes(bytes).file_name(name);
        let form = files.0.clone().into_iter().fold(Form::new(), |form, file| form.part(field, part(file)));
        Reply::of(self.request(Method::POST, path).multipart(form)).await
    }

    pub async fn push(&self, skill: &Files) -> Reply {
        self.post_files("skills", "files[]", skill).await
    }

    /// The file's id.
    pub async fn upload(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        text(&self.post_files("files", "file", &Files::default().with(name, content)).await.ok()["id"]).to_owned()
    }

    pub async fn download(&self, id: &Value) -> String {
        let reply = self.get(&format!("files/{}/content", text(id))).await;
        assert_eq!(reply.status, 200);
        reply.text()
    }

    pub async fn ask(&self, skill: &str, input: &str) -> Reply {
        self.post("tasks", json!({"skill": skill, "input": input})).await
    }

    /// Returns once the task has ended.
    pub async fn events(&self, task: &Value) -> Vec<Value> {
        self.get(&format!("tasks/{}/events", text(&task["id"]))).await.events()
    }

    /// Makes a tenant, and a key for it.
    pub async fn enrol(&self, name: &str, role: &str) -> Self {
        let id = text(&self.post("tenants", json!({"name": name, "role": role})).await.ok()["id"]).to_owned();
        let key = self.post(&format!("tenants/{id}/keys"), json!({})).await.ok();
        Self { id, ..self.with_key(text(&key["key"])) }
    }
}
