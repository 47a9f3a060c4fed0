//! What the runs share: the skill, a fixed-reply upstream, and the load generator.

use std::process::Stdio;

use serde_json::{Value, json};
use skillkeep_testkit::{Files, TestApp, eventually, repository};
use tempfile::TempDir;
use tokio::process::Command;

const SKILL_BYTES: usize = 8_000;
pub(crate) const QUESTION: &str =
    "Our March shipment to Lyon arrived late and one crate was damaged. What should we tell the buyer?";
const ANSWER: &str = "Apologise for the delay, and say that the damaged crate will be replaced at no charge. Ask for \
    photographs today, so that the claim against the carrier can be filed in time, and offer a credit on the next order.";

/// A server of ours, which ends with this.
pub(crate) struct Server {
    pub url: String,
    pub pid: u32,
    _folder: TempDir,
}

pub(crate) struct Measured {
    pub requests: f64,
    pub per_second: f64,
    pub median_ms: f64,
    pub p99_ms: f64,
}

pub(crate) fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub(crate) fn completion() -> Value {
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": 30, "completion_tokens": 45, "total_tokens": 75});
    json!({"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "fixed", "choices": [choice], "usage": usage})
}

pub(crate) fn chat(model: &str) -> Value {
    json!({"model": model, "messages": [{"role": "user", "content": QUESTION}]})
}

/// Hosts an open skill of real prose under `standard`, with every limit counted and none in reach.
pub(crate) async fn host_skill(app: &TestApp) {
    let prose = std::fs::read_to_string(repository().join("docs/threat-model.md")).unwrap();
    let skill = app.host(&Files::skill("advisor", &prose[..prose.floor_char_boundary(SKILL_BYTES)]), "output").await;
    let limits = json!({"tasks": 1_000_000_000, "decisions": 1_000_000_000, "per_minute": 100_000_000});
    app.grant(&skill, json!({"tier": "output", "policy": "standard", "limits": limits})).await;
}

impl Server {
    /// `files` are its settings, in its working folder.
    pub(crate) fn spawn(command: &mut Command, files: Files) -> Self {
        let folder = TempDir::new().unwrap();
        files.write(folder.path());
        command.current_dir(&folder).env("NO_PROXY", "127.0.0.1").stdout(Stdio::null()).stderr(Stdio::null());
        Self { url: String::new(), pid: command.spawn().unwrap().id().unwrap(), _folder: folder }
    }

    pub(crate) async fn on(mut self, port: u16) -> Self {
        self.url = format!("http://127.0.0.1:{port}");
        eventually("it listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
        self
    }

    /// One process, which answers every request as `location` says.
    pub(crate) async fn nginx(upstream: &str, location: &str) -> Self {
        let port = free_port();
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 1000; }}
             http {{ access_log off; keepalive_requests 100000000; client_body_temp_path .; proxy_temp_path .; {upstream}
                     server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }} }}"
        );
        let mut nginx = Command::new("/usr/sbin/nginx");
        Self::spawn(
            nginx.args(["-p", ".", "-e", "stderr", "-c", "nginx.conf"]),
            Files::default().with("nginx.conf", settings),
        )
        .on(port)
        .await
    }

    pub(crate) async fn upstream() -> Self {
        Self::nginx("", &format!("default_type application/json; return 200 '{}';", completion())).await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        std::process::Command::new("sh").args(["-c", &format!("kill -KILL {}", self.pid)]).status().unwrap();
    }
}

/// Posts the body with wrk. Any reply but a 2xx fails the run.
pub(crate) async fn load(url: &str, key: &str, body: &Value, connections: usize, seconds: u32) -> Measured {
    let script = tempfile::NamedTempFile::new().unwrap();
    let lua = format!(
        r#"wrk.method, wrk.body = "POST", [==[{body}]==]
           wrk.headers["content-type"], wrk.headers.authorization = "application/json", "Bearer {key}"
           function done(all, latency)
               local errors = all.errors.status + all.errors.read + all.errors.write + all.errors.connect + all.errors.timeout
               print("", all.requests, all.duration, latency:percentile(50), latency:percentile(99), errors)
           end"#
    );
    std::fs::write(&script, lua).unwrap();
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", &format!("-c{connections}"), &format!("-d{seconds}s"), "--timeout=30s", url, "-s"])
        .arg(script.path());
    let printed = String::from_utf8(wrk.output().await.unwrap().stdout).unwrap();
    let figures =
        Vec::from_iter(printed.lines().last().unwrap().split_whitespace().map(|it| it.parse::<f64>().unwrap()));
    let [requests, micros, median, p99, 0.0] = figures[..] else { panic!("{url} gave errors: {printed}") };
    Measured { requests, per_second: requests / micros * 1e6, median_ms: median / 1e3, p99_ms: p99 / 1e3 }
}
