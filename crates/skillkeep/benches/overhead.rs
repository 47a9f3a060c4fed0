//! What the gateway adds to a direct operation call, and what it holds when idle.
#![allow(clippy::unwrap_used)]

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use skillkeep_testkit::{Files, TestApp};

const ROUNDS: usize = 20;
const CALLS_IN_A_ROUND: usize = 25;

/// The same interpreter as the sandbox's, and as empty an environment.
fn run_bare(case: &str) {
    let mut script = Command::new("/usr/bin/python3")
        .arg("scripts/triage.py")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/alert-triage"))
        .env_clear()
        .env("LANG", "C.UTF-8")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    script.stdin.take().unwrap().write_all(case.as_bytes()).unwrap();
    assert!(script.wait_with_output().unwrap().status.success());
}

/// Prints the spread, and returns the median.
fn summarise(name: &str, milliseconds: &mut [f64]) -> f64 {
    milliseconds.sort_by(f64::total_cmp);
    let at = |percent: usize| milliseconds[milliseconds.len() * percent / 100];
    println!("{name:<22} median {:5.1} ms   p90 {:5.1} ms   p99 {:5.1} ms", at(50), at(90), at(99));
    at(50)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let app = TestApp::start().await;
    println!("idle after start       {:.1} MiB", app.gateway.resident_mib());
    app.host(&Files::example("alert-triage"), "output").await;
    app.grant("alert-triage", json!({"tier": "output", "limits": {"per_minute": 100_000}})).await;
    let case = json!({"unique_ports": 412, "syn_ratio": 0.91});
    let request = json!({"skill": "alert-triage", "operation": "triage", "cases": [case]});
    let (mut bare, mut hosted) = (Vec::new(), Vec::new());
    // In turns, so that a drift in the machine's speed touches both alike.
    for _ in 0..ROUNDS {
        for _ in 0..CALLS_IN_A_ROUND {
            let start = Instant::now();
            app.customer.post("tasks", request.clone()).await.completed();
            hosted.push(start.elapsed().as_secs_f64() * 1e3);
        }
        // The gateway's background work must not slow the baseline.
        tokio::time::sleep(Duration::from_millis(100)).await;
        for _ in 0..CALLS_IN_A_ROUND {
            let start = Instant::now();
            run_bare(&case.to_string());
            bare.push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    println!("first call             {:.1} ms", hosted[0]);
    let (bare, hosted) = (summarise("script, bare", &mut bare), summarise("through the gateway", &mut hosted));
    println!("added                  median {:5.1} ms", hosted - bare);
    println!("idle after the calls   {:.1} MiB", app.gateway.resident_mib());
}
