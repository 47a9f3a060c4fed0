use serde_json::{Value, json};
use skillkeep_testkit::{Client, TestApp, call};

use crate::fixtures::*;

async fn usage(client: &Client, query: &str, fields: &[&str]) -> Value {
    let rows = client.list(&format!("usage?{query}")).await;
    rows.iter().map(|row| fields.iter().map(|field| row[field].clone()).collect::<Value>()).collect()
}

#[tokio::test]
async fn each_task_is_billed_at_its_price_and_the_cost_is_the_vendors_alone() {
    let prices = [
        ("SKILLKEEP_MODEL_INPUT_PRICE", "2.5"),
        ("SKILLKEEP_MODEL_OUTPUT_PRICE", "10"),
        ("SKILLKEEP_MODEL_CURRENCY", "gbp"),
    ];
    let app = TestApp::with(&prices).await;
    app.host(&sealed_skill(), "differential").await;
    app.vendor.post("skills/grader", json!({"price": {"task": "0.1", "decision": 0.002}})).await.ok();
    grade(&app.customer, &[1, 99]).await.completed();
    grade(&app.customer, &[-1]).await.failed("skill_failed");
    app.grant("grader", json!({"tier": "differential", "price": {"task": "0.2"}, "limits": {"decisions": 10}})).await;
    app.model.play([call("grade", json!({"cases": cases(&[5])}))]);
    app.customer.ask("grader", "Go.").await.completed();
    app.grant(
        "grader",
        json!({"tier": "output", "price": {"decision": 3, "currency": "JPY"}, "limits": {"decisions": 10}}),
    )
    .await;
    grade(&app.customer, &[7]).await.completed();
    // Whenever the test runs, all of it falls in one month.
    app.tamper("UPDATE ledger SET created_at = 1800000000").await;

    let billed = ["tasks", "decisions", "amount", "currency"];
    for client in [&app.vendor, &app.customer] {
        assert_eq!(usage(client, "", &billed).await, json!([[1, 1, "3", "JPY"], [2, 3, "0.304", "USD"]]));
    }
    // Two calls with the skill, and the twin's one.
    let costs = usage(&app.vendor, "", &["input_tokens", "output_tokens", "provider_cost", "provider_currency"]).await;
    assert_eq!(costs[1], json!([300, 21, "0.00096", "GBP"]));
    for query in ["", "format=csv", "customer=globex"] {
        assert_lacks(app.customer.get(&format!("usage?{query}")).await.text(), &["token", "cost", "0.00096"]);
    }
    let rival = app.operator.enrol("rival", "vendor").await;
    assert_eq!(usage(&rival, "", &billed).await, json!([]));
    for client in [&rival, &rival.enrol("outsider", "customer").await] {
        client.get("usage?customer=globex").await.refused(404, "not_found");
    }
}

#[tokio::test]
async fn a_customers_card_has_their_price_and_what_is_left() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    app.vendor.post("skills/grader", json!({"price": {"task": 9}})).await.ok();
    app.grant(
        "grader",
        json!({"tier": "output", "price": {"task": "1.50"}, "limits": {"decisions": 5, "tasks": null}}),
    )
    .await;
    grade(&app.customer, &[1, 2]).await.completed();
    grade(&app.customer, &[-1]).await.failed("skill_failed");
    let card = app.customer.get("skills/grader").await.ok();
    assert_eq!(card["price"], json!({"task": "1.5", "decision": "0", "currency": "USD"}));
    assert_eq!(card["grant"]["remaining"], json!({"tasks": null, "decisions": 2, "bits": null}));
    assert_eq!(
        app.vendor.post("skills/grader", json!({"price": {"task": "1,5"}})).await.refused(400, "invalid_request")["param"],
        "price.task"
    );
}

#[tokio::test]
async fn usage_is_cut_by_period_and_its_csv_holds_no_formula() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    let hostile = app.vendor.enrol("=cmd|' ',\"é\"", "customer").await;
    app.vendor.put(&format!("skills/grader/grants/{}", hostile.id), json!({"tier": "output"})).await.ok();
    // The last second of 2026, the first of 2027, and a day later.
    for (count, time) in [(1, 1_798_761_599), (2, 1_798_761_600), (3, 1_798_848_000)] {
        grade(&hostile, &[1, 2, 3][..count]).await.completed();
        app.tamper(&format!("UPDATE ledger SET created_at = {time} WHERE decisions = {count}")).await;
    }
    for (query, expected) in [
        ("", json!([["2026-12", 1], ["2027-01", 5]])),
        ("period=day&start=2027-01", json!([["2027-01-01", 2], ["2027-01-02", 3]])),
        ("start=2026/12/31&end=2027-1-1&skill=ACME/grader", json!([["2026-12", 1], ["2027-01", 2]])),
        ("end=1798761600", json!([["2026-12", 1]])),
        ("customer=GLOBEX&skill=grader", json!([])),
    ] {
        assert_eq!(usage(&app.vendor, query, &["period", "decisions"]).await, expected, "{query}");
    }
    for query in [
        "start=01/02/2026",
        "start=2026",
        "end=20261231",
        "start=2027-01&end=2026-01",
        "from=2026-12",
        "start=26-12-27",
        "start=2027-01&end=2026-12",
        "start=1798761600000",
    ] {
        app.vendor.get(&format!("usage?{query}")).await.refused(400, "invalid_request");
    }
    for query in ["skill=grade", "customer=nobody"] {
        app.vendor.get(&format!("usage?{query}")).await.refused(404, "not_found");
    }
    let csv = app.vendor.get("usage?format=csv&end=2026-12").await.text();
    assert!(csv.starts_with("\u{feff}period,tenant_id,tenant_name,"), "{csv}");
    assert_has(csv, &format!("\n2026-12,{},\"'=cmd|' ',\"\"é\"\"\",skill_", hostile.id));
}
