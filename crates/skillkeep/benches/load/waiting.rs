//! Many tasks that wait on a slow model at once, each with its caller still connected.

use std::time::Duration;

use axum::{Json, Router};
use futures_util::future::join_all;
use skillkeep_testkit::{TestApp, eventually, memory_mib, serve};
use tokio::sync::watch;

use crate::rig::{chat, completion, host_skill};

const TASKS: usize = 2_000;
/// Longer than a lease, so that each must be renewed.
const WAIT: Duration = Duration::from_secs(30);

pub(crate) async fn run() {
    let (calls, go) = (watch::Sender::new(0), watch::Sender::new(false));
    let (counted, gone) = (calls.clone(), go.clone());
    let slow = async move || {
        counted.send_modify(|calls| *calls += 1);
        gone.subscribe().wait_for(|go| *go).await.unwrap();
        Json(completion())
    };
    let app =
        TestApp::with(&[("SKILLKEEP_MODEL_URL", &format!("{}/v1", serve(|_| Router::new().fallback(slow)).await))])
            .await;
    host_skill(&app).await;
    println!("idle: {:.0} MiB", app.gateway.resident_mib());
    let hold = async {
        eventually("all are waiting", async || *calls.borrow() >= TASKS).await;
        tokio::time::sleep(WAIT).await;
        println!("{} calls have waited {WAIT:?}: {:.0} MiB", *calls.borrow(), app.gateway.resident_mib());
        go.send_replace(true);
    };
    let (replies, ()) =
        tokio::join!(join_all((0..TASKS).map(|_| app.customer.post("chat/completions", chat("advisor")))), hold);
    let answered = replies.iter().filter(|reply| reply.status == 200).count();
    println!(
        "{answered} answered, with {} model calls. Peak: {:.0} MiB",
        *calls.borrow(),
        memory_mib(app.gateway.pid(), "VmHWM")
    );
}
