use std::collections::BTreeSet;

use serde_json::{Value, json};
use skillkeep_testkit::{Files, TestApp, bash};

use crate::fixtures::*;

async fn triage(app: &TestApp, cases: Vec<Value>) -> Vec<Value> {
    let request = json!({"skill": "alert-triage", "operation": "triage", "cases": cases});
    items(&app.customer.post("tasks", request).await.completed()["output"]["results"]).clone()
}

#[tokio::test]
async fn alert_triage_weighs_its_rules_in_context() {
    let (app, skill) = (TestApp::start().await, Files::example("alert-triage"));
    app.host(&skill, "output").await;
    let (cases, verdicts): (Vec<Value>, Vec<&str>) = [
        (json!({"unique_ports": 412, "syn_ratio": 0.91}), "escalate"),
        (json!({"unique_ports": 412, "syn_ratio": 0.91, "remote": "192.0.2.10"}), "close"),
        (json!({"unique_ports": 412, "syn_ratio": 0.91, "maintenance": true}), "monitor"),
        (json!({"failed_logins": 60, "account": "service"}), "close"),
        (json!({"failed_logins": 6, "account": "admin", "login_succeeded": true}), "escalate"),
        (json!({"remote": "A.CDN-telemetry[.]example"}), "investigate"),
        (json!({"bytes_out_mb": 400, "hour": 12}), "monitor"),
        (json!({"bytes_out_mb": 400, "hour": 3}), "investigate"),
    ]
    .into_iter()
    .unzip();
    assert_eq!(each(&triage(&app, cases).await, "verdict"), verdicts);

    let reference = serde_json::Deserializer::from_slice(&skill.0["reference/alerts.jsonl"]).into_iter();
    let results = triage(&app, reference.map(Result::unwrap).collect()).await;
    assert_eq!(BTreeSet::from_iter(each(&results, "verdict")).len(), 4);
}

#[tokio::test]
async fn csv_report_gives_one_report_however_the_table_was_saved() {
    let app = TestApp::start().await;
    assert_eq!(app.vendor.push(&Files::example("csv-report")).await.ok()["warnings"], json!([]));
    app.grant("csv-report", json!({"tier": "output"})).await;
    let clean = "date,region,revenue\n2026-07-21,West,1200.50\n2026-08-03,North,85.25\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut cases = Vec::new();
    for table in [
        clean.as_bytes(),
        "\u{feff}Sales;;\r\n\r\ndate;region;revenue\r\n21.07.2026;West;1.200,50\r\n;;\r\n03.08.2026;North;85,25\r\n"
            .as_bytes(),
        b"date,region,revenue\n7/21/2026,West,\"$1,200.50\"\n\"Aug 3, 2026\",North,$85.25",
        b"date,revenue\n01/02/2026,1\n",
        &utf16,
    ] {
        cases.push(json!({"table": app.customer.upload("sales.csv", table).await}));
    }
    let request = json!({"skill": "csv-report", "operation": "report", "cases": cases});
    let results = app.customer.post("tasks", request).await.completed()["output"]["results"].take();
    let report = app.customer.download(&results[0]["report"]).await;
    assert_has(&report, "1,285.75");
    for variant in [1, 2] {
        assert_eq!(app.customer.download(&results[variant]["report"]).await, report);
    }
    assert_has(&results[3]["problem"], "Day and month are ambiguous");
    assert_has(&results[4]["problem"], "CSV UTF-8");

    app.model.play([bash("python3 /skills/csv-report/scripts/report.py inputs/sales.csv outputs/report.md")]);
    let request = json!({"skill": "csv-report", "input": "Report on this.", "files": [{"id": cases[0]["table"]}]});
    let task = app.customer.post("tasks", request).await.completed();
    assert_eq!(app.customer.download(&task["output"]["files"][0]["id"]).await, report);
}
