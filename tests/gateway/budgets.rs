use serde_json::json;
use skillkeep_testkit::{TestApp, call, text};

use crate::fixtures::*;

#[tokio::test]
async fn a_limit_comes_from_the_policy_unless_it_is_given_or_lifted() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    let grant = app.grant("grader", json!({"tier": "output"})).await;
    assert_eq!(
        grant["limits"],
        json!({"tasks": 1000, "decisions": 10000, "bits": null, "window": "30d", "per_minute": 60})
    );
    assert_eq!([&grant["policy"], &grant["state"]], ["standard", "active"]);
    let grant = app.grant("grader", json!({"tier": "output", "limits": {"tasks": 1, "decisions": null}})).await;
    assert_eq!(
        grant["limits"],
        json!({"tasks": 1, "decisions": null, "bits": null, "window": "30d", "per_minute": 60})
    );
    grade(&app.customer, &[1]).await.completed();
    grade(&app.customer, &[1]).await.refused(402, "budget_exhausted");

    for (terms, param) in [
        (json!({"tier": "gold"}), "tier"),
        (json!({"tier": "output", "policy": "lax"}), "policy"),
        (json!({"tier": "output", "limits": {"window": "soon"}}), "limits.window"),
        (json!({"tier": "output", "limits": {"tasks": -1}}), "limits.tasks"),
        (json!({"tier": "output", "versions": ["9"]}), "versions"),
    ] {
        assert_eq!(
            app.vendor.put(&app.grant_path("grader"), terms).await.refused(400, "invalid_request")["param"],
            param
        );
    }
}

#[tokio::test]
async fn a_burst_is_told_when_to_come_back() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    app.grant("grader", json!({"tier": "output", "limits": {"per_minute": 1}})).await;
    grade(&app.customer, &[1]).await.completed();
    let reply = grade(&app.customer, &[1]).await;
    reply.refused(429, "rate_limited");
    assert!((1..=61).contains(&reply.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
}

#[tokio::test]
async fn a_failed_batch_is_not_billed_but_its_cases_count() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    assert_eq!(grade(&app.customer, &[1, -1, 2]).await.failed("skill_failed")["output"], json!(null));
    let used = app.used("grader").await;
    assert_eq!([&used["tasks"], &used["decisions"], &used["billed_decisions"]], [0, 3, 0]);
}

#[tokio::test]
async fn an_agents_cases_use_the_same_budget_and_a_refusal_fails_its_task() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    app.grant("grader", json!({"tier": "output", "limits": {"decisions": 4}})).await;
    grade(&app.customer, &[1]).await.completed();
    app.model.play([cases(&[1, 2]), cases(&[3, 4])].map(|cases| call("grade", json!({"cases": cases}))));
    app.customer.ask("grader", "Go.").await.failed("budget_exhausted");
    assert_eq!(app.used("grader").await["decisions"], 3);
}

#[tokio::test]
async fn a_repeated_case_uses_a_decision_but_no_bits_whichever_key_sends_it() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    app.grant("grader", json!({"tier": "output", "limits": {"bits": 5}})).await;
    let key = app.customer.post(&format!("tenants/{}/keys", app.customer.id), json!({})).await.ok();
    let colleague = app.customer.with_key(text(&key["key"]));
    grade(&app.customer, &[1, 70, 1]).await.completed();
    grade(&colleague, &[70, 2]).await.completed();
    let used = app.used("grader").await;
    assert_eq!((&used["tasks"], &used["decisions"], &used["bits"]), (&json!(2), &json!(5), &json!(3.0)));

    assert_has(&grade(&colleague, &[3, 4, 5]).await.refused(402, "budget_exhausted")["message"], "bits");
    // That a batch failed is one bit.
    grade(&colleague, &[3, -1]).await.failed("skill_failed");
    assert_eq!(app.used("grader").await["bits"], 4.0);
}
