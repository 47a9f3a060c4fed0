//! Ten minutes of mixed work. It shows whether anything grows, and how latency goes with the number of stored tasks.

use std::time::{Duration, Instant};

use serde_json::json;
use skillkeep_testkit::{Files, TestApp, text};

use crate::rig::{Server, chat, host_skill, load};

const LENGTH: Duration = Duration::from_secs(600);
const LEAST_TASKS: u64 = 1_000_000;
const SAMPLES: usize = 200;

/// Sandboxes, files, streams and deletions, once a second.
async fn other_work(app: &TestApp) {
    loop {
        let table = app.customer.upload("sales.csv", "region,amount\nNorth,1\n").await;
        let report = json!({"skill": "csv-report", "operation": "report", "cases": [{"table": table}]});
        let task = app.customer.post("tasks", report).await.completed();
        app.customer.events(&task).await;
        app.customer.delete(&format!("tasks/{}", text(&task["id"]))).await.ok();
        app.customer.delete(&format!("files/{table}")).await.ok();
        let mut streamed = chat("advisor");
        streamed["stream"] = true.into();
        assert_eq!(app.customer.post("chat/completions", streamed).await.status, 200);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn median_ms(app: &TestApp, path: &str) -> f64 {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let start = Instant::now();
        app.customer.get(path).await.ok();
        times.push(start.elapsed());
    }
    times.sort();
    times[SAMPLES / 2].as_secs_f64() * 1e3
}

pub(crate) async fn run() {
    let upstream = Server::upstream().await;
    let model = format!("{}/v1", upstream.url);
    let app = TestApp::with(&[("SKILLKEEP_MODEL_URL", &model), ("SKILLKEEP_METRICS_LISTEN", "127.0.0.1:0")]).await;
    host_skill(&app).await;
    let reports = app.host(&Files::example("csv-report"), "output").await;
    app.grant(&reports, json!({"tier": "output", "what_if": true, "limits": {"per_minute": null, "tasks": null}}))
        .await;
    let (url, key, body) = (format!("{}/v1/chat/completions", app.gateway.url), &app.customer.key, chat("advisor"));
    let oldest =
        format!("tasks/{}", text(&app.customer.post("chat/completions", body.clone()).await.ok()["task"]["id"]));
    println!("seconds   stored tasks   requests/s   chat ms   list ms   read ms   MiB   descriptors   temporary files");
    let (start, mut seconds, mut stored) = (Instant::now(), 2, 0);
    while start.elapsed() < LENGTH || stored < LEAST_TASKS {
        let busy =
            tokio::select! { busy = load(&url, key, &body, 32, seconds) => busy, () = other_work(&app) => return };
        let (alone, list, read) =
            (load(&url, key, &body, 1, 2).await, median_ms(&app, "tasks").await, median_ms(&app, &oldest).await);
        (seconds, stored) = (55, app.used("advisor").await["tasks"].as_u64().unwrap());
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", app.gateway.pid())).unwrap().count();
        println!(
            "{:>7} {stored:>14} {:>12.0} {:>9.2} {list:>9.2} {read:>9.2} {:>5.0} {descriptors:>13} {:>17}",
            start.elapsed().as_secs(),
            busy.per_second,
            alone.median_ms,
            app.gateway.resident_mib(),
            app.temporary_files()
        );
    }
}
