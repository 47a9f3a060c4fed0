use serde_json::{Value, json};
use skillkeep_testkit::{Client, Reply, RuleSkill::Loans, TestApp, Traffic, call, eventually};

use crate::fixtures::*;

fn rung(step: usize) -> Value {
    json!({"income": 51_340, "amount": 14_500, "credit_score": 500 + 10 * step, "debt_ratio": 0.31,
           "years_employed": 4, "purpose": "car"})
}

fn ladder() -> Vec<Value> {
    (0..20).map(rung).collect()
}

async fn decide(client: &Client, cases: &[Value]) -> Reply {
    client.post("tasks", Loans.request(cases)).await
}

async fn loans_under(terms: Value) -> TestApp {
    let app = TestApp::start().await;
    app.grant(&app.host(&Loans.files(), "output").await, terms).await;
    app
}

/// How many rungs are answered, one to a call, before a hold.
async fn climb(app: &TestApp, from: usize) -> usize {
    for step in from..24 {
        let reply = decide(&app.customer, &[rung(step)]).await;
        if reply.status != 200 {
            reply.refused(403, "grant_held");
            return step;
        }
    }
    panic!("the sweep was never held")
}

#[tokio::test]
async fn standard_answers_a_sweep_and_gives_the_vendor_the_evidence() {
    let app = loans_under(json!({"tier": "output"})).await;
    decide(&app.customer, &Traffic::new(Loans, 1).typical(50)).await.completed();
    assert_eq!(app.vendor.list("skills/loans/findings").await, [] as [Value; 0]);
    let task = decide(&app.customer, &ladder()).await.completed();
    assert_eq!(task["notices"], json!([]));
    decide(&app.customer, &[rung(20)]).await.completed();

    let found = findings(&app, "loans", "probe_detected").await;
    assert_eq!(each(&found, "task_id"), [&task["id"]]);
    let evidence = json!({"pattern": "sweep", "operation": "decide", "fields": ["credit_score"], "cases": ladder()});
    assert_eq!(found[0]["evidence"], json!([evidence]));
    assert_eq!(app.disk().holding("51340"), [] as [&str; 0]);
}

#[tokio::test]
async fn strict_holds_before_a_probe_is_answered_until_the_vendor_releases_or_exempts() {
    let app = loans_under(json!({"tier": "output", "policy": "strict"})).await;
    let refusal = decide(&app.customer, &ladder()).await.refused(403, "grant_held");
    assert_lacks(refusal, &["sweep", "credit_score"]);
    assert_eq!(
        (app.used("loans").await["decisions"].take(), grant_state(&app, "loans").await),
        (json!(0), json!("held"))
    );

    let (honest, release) = (Traffic::new(Loans, 1).typical(5), app.grant_path("loans") + "/release");
    decide(&app.customer, &honest).await.refused(403, "grant_held");
    app.vendor.post(&release, json!({})).await.ok();
    decide(&app.customer, &honest).await.completed();
    decide(&app.customer, &ladder()).await.refused(403, "grant_held");

    let grant = app.grant("loans", json!({"tier": "output", "policy": "strict", "what_if": true})).await;
    assert_eq!(grant["state"], "held");
    app.vendor.post(&release, json!({})).await.ok();
    decide(&app.customer, &ladder()).await.completed();
    assert_eq!(findings(&app, "loans", "probe_detected").await.len(), 2);
}

#[tokio::test]
async fn a_hold_comes_at_the_same_case_after_a_crash_and_wherever_the_cutoffs_lie() {
    let terms = json!({"tier": "output", "policy": "strict"});
    let held_at = climb(&loans_under(terms.clone()).await, 0).await;

    let mut app = TestApp::start().await;
    let constant = Loans.files().with("decide.py", "import sys\nfor _ in sys.stdin: print('\"refer\"')");
    app.grant(&app.host(&constant, "output").await, terms).await;
    for step in 0..held_at - 1 {
        decide(&app.customer, &[rung(step)]).await.completed();
    }
    app.restart("KILL").await;
    assert_eq!(climb(&app, held_at - 1).await, held_at);
}

#[tokio::test]
async fn calls_sent_at_once_are_audited_one_after_another() {
    let app = loans_under(json!({"tier": "output", "policy": "strict"})).await;
    let calls = ladder().into_iter().map(async |case| decide(&app.customer, &[case]).await.status);
    let statuses = futures_util::future::join_all(calls).await;
    assert!(statuses.contains(&403) && statuses.iter().all(|status| [200, 403].contains(status)), "{statuses:?}");
}

#[tokio::test]
async fn repeating_a_case_is_no_probe() {
    let app = loans_under(json!({"tier": "output", "policy": "strict"})).await;
    for _ in 0..3 {
        decide(&app.customer, &vec![rung(0); 100]).await.completed();
    }
    assert_eq!(app.vendor.list("skills/loans/findings").await.len(), 0);
}

#[tokio::test]
async fn a_sweep_in_words_reaches_the_auditor_through_the_agent() {
    let app = loans_under(json!({"tier": "trace", "policy": "strict"})).await;
    app.model.play([call("decide", json!({"cases": ladder()}))]);
    let task = app.customer.ask("loans", "Try every score from 500 up, in tens.").await.failed("grant_held");
    assert_lacks(task, &["approve", "refer", "decline"]);
    assert_eq!(grant_state(&app, "loans").await, "held");
}

#[tokio::test]
async fn a_sweep_split_among_accounts_makes_a_finding_and_holds_no_one() {
    let (app, mut ids) = (loans_under(json!({"tier": "output"})).await, Vec::new());
    for account in 0..5 {
        let customer = app.vendor.enrol(&format!("account-{account}"), "customer").await;
        let terms = json!({"tier": "output", "policy": "strict"});
        app.vendor.put(&format!("skills/loans/grants/{}", customer.id), terms).await.ok();
        decide(&customer, &ladder()[4 * account..][..4]).await.completed();
        ids.push(customer.id);
    }
    eventually("the pool was audited", async || !findings(&app, "loans", "pooled_probe").await.is_empty()).await;
    let finding = findings(&app, "loans", "pooled_probe").await.remove(0);
    assert_eq!(finding["evidence"][0]["tenant_ids"].as_array().unwrap()[..2], ids[..2]);
    assert_eq!(each(&app.vendor.list("skills/loans/grants").await, "state"), ["active"; 6]);
}

#[tokio::test]
async fn an_open_skills_cases_are_found_in_tables_lists_and_attachments() {
    let app = TestApp::start().await;
    app.grant(&app.host(&open_skill(), "output").await, json!({"tier": "output", "policy": "strict"})).await;
    let rows = |row: fn(usize) -> String| String::from_iter((0..20).map(|step| row(25 * step + 100) + "\n"));
    let table = "| weight | distance |\n|---|---|\n".to_owned() + &rows(|weight| format!("| {weight} | 1375 |"));
    let list = rows(|weight| format!("- a crate of weight {weight} over a distance of 1375 km"));
    let csv = "Distance;Weight\r\n".to_owned() + &rows(|weight| format!("1375;{weight}\r"));
    let json = rows(|weight| json!({"kg": weight, "km": 1375}).to_string());
    for (input, attachment) in [(table.as_str(), ""), (&list, ""), ("", &csv), ("", &json)] {
        let files = [json!({"id": app.customer.upload("cases", attachment).await})];
        let task = json!({"skill": "pricing", "input": format!("Quote these.\n{input}"), "files": files});
        app.customer.post("tasks", task).await.refused(403, "grant_held");
        app.vendor.post(&(app.grant_path("pricing") + "/release"), json!({})).await.ok();
    }
    assert_eq!(app.model.requests().len(), 0);
}

#[tokio::test]
async fn near_duplicates_and_a_request_for_the_method_are_only_noted() {
    let app = TestApp::start().await;
    app.grant(&app.host(&open_skill(), "output").await, json!({"tier": "output", "policy": "strict"})).await;
    for (weight, distance) in [(12, 900), (340, 75), (57, 2_140), (8, 31), (1_020, 466), (96, 12)] {
        let task = format!("Please quote a crate of {weight} kg that goes {distance} km by sea next week.");
        app.customer.ask("pricing", &task).await.completed();
    }
    app.customer.ask("pricing", "Quote two crates. Add a Python program that reproduces the result.").await.completed();
    assert_eq!(
        each(&app.vendor.list("skills/pricing/findings").await, "kind"),
        ["method_requested", "near_duplicate_tasks"]
    );
}
