//! Chat completions through Skillkeep and through other gateways, against one upstream.

use std::path::Path;

use serde_json::Value;
use skillkeep_testkit::{Files, TestApp, eventually, memory_mib};
use tokio::process::Command;

use crate::rig::{Measured, Server, chat, free_port, host_skill, load};

const ROUNDS: usize = 3;
const PEER_KEY: &str = "sk-for-the-benchmark";
/// The gateway within the wheel chooses its own port.
const START_TENSORZERO: &str = "import sys, time, tensorzero
gateway = tensorzero._start_http_gateway(config_file='tensorzero.toml', clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False)
open(sys.argv[1], 'w').write(gateway.base_url)
time.sleep(3600)";

struct Subject {
    name: &'static str,
    url: String,
    key: String,
    body: Value,
    pid: u32,
    rounds: Vec<[Measured; 2]>,
}

fn subject(name: &'static str, url: String, pid: u32, model: &str) -> Subject {
    let url = format!("{}/chat/completions", url.trim_end_matches('/'));
    Subject { name, url, key: PEER_KEY.into(), body: chat(model), pid, rounds: Vec::new() }
}

async fn tensorzero(programs: &Path, upstream: &Server) -> Server {
    let settings = format!(
        "gateway = {{ disable_pseudonymous_usage_analytics = true, observability.enabled = false }}
         [models.fixed]
         routing = ['upstream']
         providers.upstream = {{ type = 'openai', api_base = '{}/v1/', model_name = 'fixed', api_key_location = 'none' }}",
        upstream.url
    );
    let (address, mut python) = (tempfile::NamedTempFile::new().unwrap(), Command::new(programs.join("python")));
    python
        .args(["-c", START_TENSORZERO])
        .arg(address.path())
        .env("TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS", "1");
    let mut server = Server::spawn(&mut python, Files::default().with("tensorzero.toml", settings));
    eventually("TensorZero listens", async || address.path().metadata().unwrap().len() > 0).await;
    server.url = std::fs::read_to_string(&address).unwrap();
    server
}

async fn litellm(programs: &Path, upstream: &Server) -> Server {
    let settings = format!(
        "model_list: [{{model_name: fixed, litellm_params: {{model: openai/fixed, api_base: '{}/v1', api_key: none}}}}]\n\
         general_settings: {{master_key: {PEER_KEY}}}\nlitellm_settings: {{telemetry: false}}",
        upstream.url
    );
    let (port, mut litellm) = (free_port(), Command::new(programs.join("litellm")));
    litellm.args([
        "--config",
        "litellm.yaml",
        "--host",
        "127.0.0.1",
        "--port",
        &port.to_string(),
        "--telemetry",
        "False",
    ]);
    litellm.envs([("LITELLM_LOCAL_MODEL_COST_MAP", "True"), ("LITELLM_LOG", "ERROR")]);
    Server::spawn(&mut litellm, Files::default().with("litellm.yaml", settings)).on(port).await
}

pub(crate) async fn run(programs: Option<&Path>) {
    let upstream = Server::upstream().await;
    let pool =
        format!("upstream fixed {{ server {}; keepalive 64; keepalive_requests 100000000; }}", &upstream.url[7..]);
    let proxy =
        Server::nginx(&pool, "proxy_pass http://fixed; proxy_http_version 1.1; proxy_set_header connection '';").await;
    let app = TestApp::with(&[("SKILLKEEP_MODEL_URL", &format!("{}/v1", upstream.url))]).await;
    host_skill(&app).await;
    let ours = subject("Skillkeep", format!("{}/v1", app.gateway.url), app.gateway.pid(), "advisor");
    let mut subjects = vec![
        subject("the upstream", format!("{}/v1", upstream.url), upstream.pid, "fixed"),
        subject("nginx", format!("{}/v1", proxy.url), proxy.pid, "fixed"),
        Subject { key: app.customer.key.clone(), ..ours },
    ];
    let mut peers = Vec::new();
    if let Some(programs) = programs {
        peers = vec![tensorzero(programs, &upstream).await, litellm(programs, &upstream).await];
        subjects.push(subject("TensorZero", peers[0].url.clone(), peers[0].pid, "tensorzero::model_name::fixed"));
        subjects.push(subject("LiteLLM", format!("{}/v1", peers[1].url), peers[1].pid, "fixed"));
    }
    // In turns, so that a drift in the machine's speed touches all alike.
    for _ in 0..ROUNDS {
        for Subject { url, key, body, rounds, .. } in &mut subjects {
            load(url, key, body, 32, 2).await;
            rounds.push([load(url, key, body, 32, 10).await, load(url, key, body, 1, 5).await]);
        }
    }
    println!("Medians of {ROUNDS} rounds.   requests/s at 32 (least, most)   p99 at 32   p50 at 1   peak memory");
    for Subject { name, rounds, pid, .. } in &subjects {
        let sorted = |figure: fn(&[Measured; 2]) -> f64| {
            let mut figures = Vec::from_iter(rounds.iter().map(figure));
            figures.sort_by(f64::total_cmp);
            figures
        };
        let (rates, middle, memory) = (sorted(|it| it[0].per_second), ROUNDS / 2, memory_mib(*pid, "VmHWM"));
        let (p99, p50) = (sorted(|it| it[0].p99_ms)[middle], sorted(|it| it[1].median_ms)[middle]);
        println!(
            "{name:<22} {:>10.0} ({:>6.0}, {:>6.0}) {p99:>14.1} ms {p50:>7.2} ms {memory:>8.0} MiB",
            rates[middle],
            rates[0],
            rates[ROUNDS - 1]
        );
    }
    let answered: f64 = subjects[2].rounds.iter().flatten().map(|it| it.requests).sum();
    let (billed, records) = (app.used("advisor").await["billed_tasks"].take(), app.count("audit_records").await);
    println!(
        "Skillkeep answered {answered} measured requests. With the warm-ups it billed {billed}, in {records} audit records."
    );
    drop(peers);
}
