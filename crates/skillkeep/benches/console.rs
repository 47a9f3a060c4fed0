//! How long the console's pages take with 100,000 tasks stored.
#![allow(clippy::unwrap_used)]

use std::time::{Duration, Instant};

use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use skillkeep_testkit::{Client, Files, Session, TestApp, serve, text};

const TASKS: usize = 100_000;
/// The rest are copies of these, made in SQL.
const SENT: usize = 5_000;
const CUSTOMERS: usize = 50;
/// One task in this many leaks, and so makes a finding.
const LEAK_EVERY: usize = 20;
const PASSAGE: &str =
    "Weigh each shipment against the harbour tariff before rounding any surcharge towards the nearest quarter";
const VIEWS: usize = 30;

async fn answer(request: String) -> Json<Value> {
    Json(json!({"choices": [{"message": {"content": if request.contains("Explain it.") { PASSAGE } else { "42" }}}]}))
}

/// Half of the tasks are the first customer's.
async fn fill(app: &TestApp) -> Vec<Client> {
    let (alerts, mut customers) = (Files::example("alert-triage"), Vec::new());
    for skill in [&Files::skill("pricing", PASSAGE), &alerts] {
        let path = format!("skills/{}", text(&app.vendor.push(skill).await.ok()["id"]));
        app.vendor.post(&path, json!({"price": {"task": "0.05"}})).await.ok();
    }
    let cases = Vec::from_iter(
        serde_json::Deserializer::from_slice(&alerts.0["reference/alerts.jsonl"]).into_iter::<Value>().flatten(),
    );
    for number in 0..CUSTOMERS {
        let customer = app.vendor.enrol(&format!("customer-{number}"), "customer").await;
        let terms =
            json!({"tier": "trace", "what_if": true, "limits": {"tasks": null, "decisions": null, "per_minute": null}});
        for skill in ["pricing", "alert-triage"] {
            app.vendor.put(&format!("skills/{skill}/grants/{}", customer.id), terms.clone()).await.ok();
        }
        customer
            .post("tasks", json!({"skill": "alert-triage", "operation": "triage", "cases": cases[..200 + number]}))
            .await
            .completed();
        customers.push(customer);
    }
    let send = async |number: usize| {
        let customer = &customers[if number.is_multiple_of(2) { 0 } else { number / 2 % CUSTOMERS }];
        customer
            .ask("pricing", if number.is_multiple_of(LEAK_EVERY) { "Explain it." } else { "Price it." })
            .await
            .completed();
    };
    stream::iter(CUSTOMERS..SENT).for_each_concurrent(12, send).await;
    // A copy's id sorts before all real ones, so no first page has to decrypt it.
    for (table, ids) in [
        ("tasks", "id"),
        ("task_contents", "task_id"),
        ("task_events", "task_id"),
        ("ledger", "task_id"),
        ("findings", "id"),
    ] {
        let copy = format!(
            "CREATE TEMP TABLE copy AS SELECT * FROM {table}; UPDATE copy SET {ids} = replace({ids}, '_', '_00');"
        );
        let again = format!("UPDATE copy SET {ids} = {ids} || 'x'; INSERT INTO {table} SELECT * FROM copy;");
        app.tamper(&(copy + &again.repeat(TASKS / SENT - 1))).await;
    }
    // Over thirty days, as a real month's would be. The gateway then sums them again.
    app.tamper(
        "BEGIN IMMEDIATE; DELETE FROM ledger_days; UPDATE tasks SET finished_at = finished_at - 100;
         UPDATE ledger SET is_summed = 0, created_at = created_at - 100 - abs(random()) % (30 * 86400); COMMIT",
    )
    .await;
    tokio::time::sleep(Duration::from_secs(20)).await;
    let billed = app.vendor.list("usage").await.iter().filter_map(|row| row["tasks"].as_u64()).sum::<u64>();
    assert_eq!(billed, TASKS as u64);
    customers
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (model, start) = (serve(|_| Router::new().fallback(answer)).await, Instant::now());
    let app = TestApp::with(&[("SKILLKEEP_MODEL_URL", &model)]).await;
    let busiest = fill(&app).await.remove(0);
    println!(
        "{TASKS} tasks stored in {} s\n{:<44} {:>6} {:>8} {:>8}",
        start.elapsed().as_secs(),
        "ms",
        "first",
        "median",
        "slowest"
    );
    let id = |list: Vec<Value>| text(&list[0]["id"]).to_owned();
    let (finding, task) = (id(app.vendor.list("skills/pricing/findings").await), id(busiest.list("tasks").await));
    let vendors = [
        "",
        "/skills",
        "/skills/alert-triage",
        "/customers",
        &format!("/customers/{}", busiest.id),
        "/findings",
        &format!("/findings/{finding}"),
        "/usage",
        "/usage?period=month",
        "/audit",
    ];
    let customers = ["", "/run/pricing", "/tasks", &format!("/tasks/{task}"), "/usage"];
    for (role, client, paths) in [
        ("vendor", &app.vendor, &vendors[..]),
        ("customer", &busiest, &customers),
        ("operator", &app.operator, &["", "/health"]),
    ] {
        let session = Session::of(client).await;
        for path in paths {
            let mut times = Vec::new();
            for _ in 0..VIEWS {
                let start = Instant::now();
                assert_eq!(session.get(path).await.status, 200, "{path}");
                times.push(start.elapsed().as_secs_f64() * 1e3);
            }
            let first = times[0];
            times.sort_by(f64::total_cmp);
            println!("{role:<9} /console{path:<26.26} {first:6.1} {:8.1} {:8.1}", times[VIEWS / 2], times[VIEWS - 1]);
        }
    }
}
