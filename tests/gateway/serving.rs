//! Stopping, and clients that are too slow.

use serde_json::json;
use skillkeep_testkit::{TestApp, eventually, say, text};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::desk::ended;
use crate::fixtures::*;

async fn connect(app: &TestApp) -> std::io::Result<TcpStream> {
    TcpStream::connect(app.gateway.url.trim_start_matches("http://")).await
}

#[tokio::test]
async fn a_signal_closes_the_door_and_lets_a_waiting_caller_have_its_answer() {
    let mut app = TestApp::with(&[("SKILLKEEP_DRAIN_TIME", "10m")]).await;
    app.host(&open_skill(), "output").await;
    app.model.play([paused(say("In time."))]);
    let stop = async {
        app.model.wait_for_requests(1).await;
        app.gateway.signal("TERM").await;
        eventually("it takes no connection", async || connect(&app).await.is_err()).await;
        app.model.resume();
    };
    let (reply, ()) = tokio::join!(app.customer.ask("pricing", "Go."), stop);
    assert_eq!(reply.completed()["output"]["text"], "In time.");
    assert!(app.gateway.ended().await);
}

#[tokio::test]
async fn a_second_signal_puts_running_tasks_back_in_the_queue() {
    let mut app = TestApp::with(&[("SKILLKEEP_DRAIN_TIME", "10m")]).await;
    app.host(&open_skill(), "output").await;
    app.model.play([paused(say("Later."))]);
    let task = in_background(&app, "pricing").await;
    app.gateway.signal("TERM").await;
    eventually("it takes no connection", async || connect(&app).await.is_err()).await;
    app.gateway.stop("INT").await;
    assert_eq!(app.count("tasks WHERE status = 'queued'").await, 1);
    app.model.resume();
    app.start_again(&[]).await;
    assert_eq!(ended(&app.customer, &task).await["output"]["text"], "Later.");
}

#[tokio::test]
async fn a_client_that_stalls_in_sending_or_reading_is_dropped_and_one_that_waits_for_a_task_is_not() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let (key, file) = (&app.customer.key, app.customer.upload("big", vec![0; 12 << 20]).await);
    let impatient = app.replica(&[("SKILLKEEP_CLIENT_TIMEOUT", "1s")]).await;
    let send = async |request: &str| {
        let mut stream = TcpStream::connect(impatient.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    };
    let rest = async |mut stream: TcpStream| {
        let mut received = Vec::new();
        stream.read_to_end(&mut received).await.ok();
        String::from_utf8_lossy(&received).into_owned()
    };
    let (mut reader, customer) = (
        send(&format!("GET /v1/files/{file}/content HTTP/1.1\r\nauthorization: Bearer {key}\r\n\r\n")).await,
        impatient.called_by(&app.customer),
    );
    reader.read_u8().await.unwrap();
    app.model.play([paused(say("Worth the wait."))]);
    let stall = async {
        for request in ["", "GET /healthz HTTP/1.1\r\n"] {
            assert_lacks(rest(send(request).await).await, &["200 OK"]);
        }
        let half =
            send(&format!("POST /v1/tasks HTTP/1.1\r\nauthorization: Bearer {key}\r\ncontent-length: 9\r\n\r\n{{"))
                .await;
        assert_has(rest(half).await, "came too slowly");
        app.model.resume();
    };
    let (reply, ()) = tokio::join!(customer.post("tasks", json!({"skill": "pricing", "input": "Go."})), stall);
    assert_eq!(text(&reply.completed()["output"]["text"]), "Worth the wait.");
    assert!(rest(reader).await.len() < 12 << 20);
}
