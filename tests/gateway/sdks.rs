//! The real SDKs. The Python files in tests/clients make the calls, and check the replies.

use serde_json::json;
use skillkeep_testkit::{Files, TestApp, bash, call, eventually, python_tools, repository, run, say};
use tokio::process::Command;

use crate::fixtures::*;

const ANSWER: &str =
    "Voilà: both of the files that you sent are now one, in the order that you gave, saved as joined.txt.";

async fn gateway() -> TestApp {
    let app = TestApp::start().await;
    app.host(&open_skill(), "trace").await;
    let load = call("read_file", json!({"path": "/skills/pricing/SKILL.md"}));
    app.model.play([load, bash("cat inputs/a.txt inputs/b.txt > outputs/joined.txt"), say(ANSWER)]);
    app
}

fn python(app: &TestApp, script: &str, argument: &str) -> Command {
    let mut command = Command::new(python_tools().join("python"));
    command.arg(repository().join("tests/clients").join(script)).arg(argument).kill_on_drop(true);
    command.envs([("SKILLKEEP_URL", &*app.customer.url), ("CUSTOMER", &app.customer.key), ("VENDOR", &app.vendor.key)]);
    command.envs([("ANSWER", ANSWER), ("NO_PROXY", "127.0.0.1"), ("no_proxy", "127.0.0.1")]);
    command
}

async fn passes(command: &mut Command) {
    let finished = run(command).await;
    assert_eq!(finished.code, Some(0), "{}", finished.stderr);
}

#[tokio::test]
async fn openais_sdk_manages_skills_and_files_and_gets_responses_and_chats() {
    let app = gateway().await;
    for scene in ["skills", "responses", "chat"] {
        passes(&mut python(&app, "openai_sdk.py", scene)).await;
    }
}

#[tokio::test]
async fn the_sdks_retries_are_one_task_and_a_new_request_is_another() {
    let (app, folder) = (gateway().await, tempfile::tempdir().unwrap());
    app.model.play([paused(say(ANSWER))]);
    let (retried, mut command) = (folder.path().join("retried"), python(&app, "openai_sdk.py", "retries"));
    let resume = async {
        eventually("the SDK tried a third time", async || retried.exists()).await;
        app.model.resume();
    };
    tokio::join!(passes(command.env("RETRIED", &retried)), resume);
    assert_eq!(each(&app.customer.list("tasks").await, "status"), ["completed", "completed", "cancelled"]);
    assert_eq!(app.used("pricing").await["billed_tasks"], 2);
}

#[tokio::test]
async fn mcps_sdk_lists_and_calls_tools_with_and_without_a_handshake() {
    let app = gateway().await;
    app.host(&Files::example("csv-report"), "output").await;
    for protocol in ["legacy", "auto"] {
        passes(&mut python(&app, "mcp_sdk.py", protocol)).await;
    }
}

#[tokio::test]
async fn mcp_keeps_no_session_and_gives_each_tool_a_name_of_its_own() {
    let mut app = TestApp::start().await;
    let shared = app.operator.enrol("shared", "customer").await;
    for vendor in ["a b", "a.b", "a__b", &"v".repeat(64)] {
        let vendor = app.operator.enrol(vendor, "vendor").await;
        vendor.push(&sealed_skill()).await.ok();
        vendor.put(&format!("skills/grader/grants/{}", shared.id), json!({"tier": "output"})).await.ok();
    }
    let listed = shared.mcp("tools/list", json!({})).await;
    assert!(!listed.headers.contains_key("mcp-session-id"));
    let tools = listed.events()[0]["result"]["tools"].take();
    let names = std::collections::BTreeSet::from_iter(each(items(&tools), "name"));
    assert!(
        names.len() == 8 && names.iter().all(|name| lazy_regex::regex_is_match!("^[\\w-]{1,64}$", name)),
        "{names:?}"
    );

    app.restart("KILL").await;
    let call = json!({"name": tools[1]["name"], "arguments": {"cases": cases(&[99])}});
    let result = app.customer.with_key(&shared.key).mcp("tools/call", call.clone()).await.events()[0]["result"].take();
    assert_eq!(result["structuredContent"]["output"]["results"], json!(["high"]));
    assert_eq!(app.customer.mcp("tools/call", call).await.events()[0]["error"]["message"], "There is no such tool.");
}
