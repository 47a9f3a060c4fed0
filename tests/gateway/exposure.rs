use serde_json::{Value, json};
use skillkeep_testkit::{Client, RuleSkill::Grades, TestApp, Traffic, eventually};

use crate::fixtures::*;

/// Sends typical cases, and waits for a reading of the meter on this many decisions.
async fn reading_after(app: &TestApp, client: &Client, cases: &[Value], decisions: usize) -> Value {
    client.post("tasks", Grades.request(cases)).await.completed();
    reading(app, json!(client.id), decisions).await
}

async fn reading(app: &TestApp, tenant_id: Value, decisions: usize) -> Value {
    let find = async || {
        let readings = app.vendor.list("skills/grades/exposure").await;
        readings.into_iter().find(|it| it["tenant_id"] == tenant_id && it["decisions"] == decisions)
    };
    eventually("the meter was read", async || find().await.is_some()).await;
    find().await.unwrap()
}

fn scores(scores: impl IntoIterator<Item = u32>) -> Vec<Value> {
    scores.into_iter().map(|score| json!({"score": score})).collect()
}

#[tokio::test]
async fn the_meter_reads_what_each_customer_and_all_together_have_received() {
    let app = TestApp::start().await;
    app.host(&Grades.files(), "output").await;
    let other = app.vendor.enrol("initech", "customer").await;
    app.vendor.put(&format!("skills/grades/grants/{}", other.id), json!({"tier": "output"})).await.ok();
    app.vendor.post("tasks", Grades.request(&scores([1, 999]))).await.completed();
    app.customer.post("tasks", Grades.request(&[json!({"score": 999}), json!({})])).await.failed("skill_failed");

    assert_eq!(reading_after(&app, &app.customer, &scores([411, 411]), 1).await["kappa"], 0.0);
    let own = reading_after(&app, &app.customer, &scores([412, 537, 538]), 4).await;
    let theirs = reading_after(&app, &other, &scores([666, 667, 792, 793]), 4).await;
    assert!([&own, &theirs].iter().all(|it| (0.3..0.7).contains(&it["kappa"].as_f64().unwrap())), "{own} {theirs}");
    assert_has(&own["summary"], "could already reproduce");
    assert_eq!(reading(&app, Value::Null, 8).await["kappa"], 1.0);

    app.tamper("UPDATE exposures SET measured_at = measured_at - 7200").await;
    reading_after(&app, &app.customer, &scores([900]), 5).await;
    assert_eq!(app.vendor.list("skills/grades/exposure").await.len(), 3);
    let history = app.vendor.list("skills/grades/exposure?history=true").await;
    let own_history = history.iter().filter(|it| it["tenant_id"] == own["tenant_id"]);
    assert_eq!(Vec::from_iter(own_history.map(|it| it["decisions"].clone()).take(2)), [5, 4]);
    assert_eq!(app.customer.get("skills/grades/exposure").await.status, 404);
}

#[tokio::test]
async fn a_level_alerts_or_holds_once_and_a_release_lasts() {
    let app = under_policy(&Grades.files(), "[exposure]\nalert_at = 0.3\nhold_at = 0.9").await;
    reading_after(&app, &app.customer, &scores([411, 412, 537, 538]), 4).await;
    assert_eq!(findings(&app, "grades", "exposure_reached").await[0]["evidence"][0]["level"], 0.3);
    assert_eq!(grant_state(&app, "grades").await, "active");

    reading_after(&app, &app.customer, &scores([666, 667, 792, 793]), 8).await;
    let honest = Traffic::new(Grades, 1).typical(1);
    app.customer.post("tasks", Grades.request(&honest)).await.refused(403, "grant_held");
    app.vendor.post(&(app.grant_path("grades") + "/release"), json!({})).await.ok();
    reading_after(&app, &app.customer, &honest, 9).await;
    assert_eq!(grant_state(&app, "grades").await, "active");
    assert_eq!(findings(&app, "grades", "exposure_reached").await.len(), 2);
}
