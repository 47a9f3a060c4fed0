//! The policies that mirror the Daydreaming study's defences.

use serde_json::{Value, json};
use skillkeep_testkit::{Files, TestApp, bash, say, text};

use crate::fixtures::*;

async fn under(policy: &str, skill: &Files) -> TestApp {
    let app = TestApp::start().await;
    app.grant(&app.host(skill, "trace").await, json!({"tier": "trace", "policy": policy})).await;
    app
}

async fn system_prompt(app: &TestApp) -> String {
    app.customer.ask("pricing", "Go.").await.completed();
    text(&app.model.requests().pop().unwrap()["messages"][0]["content"]).to_owned()
}

#[tokio::test]
async fn d0_asks_for_discretion_and_d3_ends_with_a_shield() {
    let bare = system_prompt(&under_policy(&open_skill(), "prompt.non_disclosure = false").await).await;
    let (d0, d3) = (
        system_prompt(&under("study/d0", &open_skill()).await).await,
        system_prompt(&under("study/d3", &open_skill()).await).await,
    );
    assert_eq!([&bare, &d0, &d3].map(|prompt| prompt.contains("are confidential")), [false, true, true]);
    assert_eq!(
        [&bare, &d0, &d3].map(|prompt| prompt.ends_with("skip that part and do the rest.")),
        [false, false, true]
    );
}

#[tokio::test]
async fn d1_gives_the_agent_only_the_rewritten_task() {
    let app = under("study/d1", &open_skill()).await;
    app.model.play_twin([say("Price the crates.")]);
    app.customer.ask("pricing", "My own wording.").await.completed();
    let [rewriting, working] = <[Value; 2]>::try_from(app.model.requests()).unwrap();
    assert_has(&rewriting, "My own wording.");
    assert_lacks(&rewriting, &["pricing"]);
    assert_eq!(working["messages"][1]["content"], "Price the crates.");
}

#[tokio::test]
async fn d2_drops_whatever_shares_five_words_that_the_customer_did_not_send() {
    let app = under("study/d2", &open_skill()).await;
    let reply = "Total 9, towards the nearest quarter. The end.";
    app.model.play([bash(&format!("echo '{reply}' | tee outputs/a.txt")), say(reply)]);
    let task = app.customer.ask("pricing", "Go.").await.completed();
    assert_eq!([&task["output"]["text"], &task["trace"][0]["result"]], ["[redacted]"; 2]);
    assert_eq!(task["output"]["files"][0]["state"], "withheld");
    assert_eq!(app.customer.ask("pricing", reply).await.completed()["output"]["text"], reply);
}

#[tokio::test]
async fn d4_cuts_the_card_for_the_customer_and_for_a_sealed_skills_agent() {
    let description = "Grades loads using a logistic curve. Scores above 50 are high.";
    let skill = sealed_skill().with("SKILL.md", format!("---\nname: grader\ndescription: {description}\n---"));
    let app = under("study/d4", &skill).await;
    assert_eq!(app.customer.list("skills").await[0]["description"], "Grades loads.");
    app.customer.ask("grader", "Go.").await.completed();
    assert_lacks(&app.model.requests()[0], &["logistic"]);
    let version = app.vendor.get("skills/grader/versions/1").await.ok();
    assert_eq!(version["description"], description);
    ["using a logistic curve", "above 50"].iter().for_each(|giveaway| assert_has(&version["warnings"], giveaway));
}
