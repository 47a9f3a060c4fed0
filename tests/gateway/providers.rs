use axum::Json;
use axum::http::StatusCode;
use serde_json::json;
use skillkeep_testkit::{REASONING, TOKENS_PER_CALL, TestApp, Turn, bash, call, say};

use crate::fixtures::*;

const APIS: [&str; 2] = ["openai", "anthropic"];

async fn app_on(api: &str) -> TestApp {
    let app = TestApp::with(&[("SKILLKEEP_MODEL_API", api), ("SKILLKEEP_MODEL_KEY", "provider-key")]).await;
    app.host(&open_skill(), "trace").await;
    app
}

#[tokio::test]
async fn a_skill_is_disclosed_as_it_is_read_and_opaque_fields_go_back() {
    for (api, header) in APIS.into_iter().zip(["authorization", "x-api-key"]) {
        let app = app_on(api).await;
        let load = call("read_file", json!({"path": "/skills/pricing/SKILL.md"}));
        app.model.play([load, bash("/skills/pricing/scripts/quote.py"), Turn::Recite]);
        let task = app.customer.ask("pricing", "Go.").await.completed();
        assert_eq!(task["output"]["text"], "quote: 42\n");
        assert_lacks(&task, &[REASONING, "opaque"]);

        let requests = app.model.requests();
        assert_has(&requests[0]["headers"][header], "provider-key");
        assert_has(&requests[0], "Does a job.");
        assert_lacks(&requests[0], &[PASSAGE]);
        [PASSAGE, REASONING, "opaque"].iter().for_each(|part| assert_has(&requests[1], part));
        let used = app.used("pricing").await;
        assert_eq!([&used["input_tokens"], &used["output_tokens"]], [3 * TOKENS_PER_CALL.0, 3 * TOKENS_PER_CALL.1]);
    }
}

#[tokio::test]
async fn passing_faults_are_retried_and_plain_json_will_do_for_a_stream() {
    let plain = [
        json!({"choices": [{"message": {"content": "Plain."}}]}),
        json!({"content": [{"type": "text", "text": "Plain."}]}),
    ];
    for (api, plain) in APIS.into_iter().zip(plain) {
        let app = app_on(api).await;
        app.model.interject(0, Json(json!({"choices": []})));
        app.model.interject(0, (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]));
        app.model.interject(0, Json(plain));
        assert_eq!(app.customer.ask("pricing", "Go.").await.completed()["output"]["text"], "Plain.");
        assert_eq!(app.model.requests().len(), 3);
    }
}

#[tokio::test]
async fn retries_are_bounded() {
    let app = app_on("openai").await;
    (0..4).for_each(|_| app.model.interject(0, (StatusCode::BAD_GATEWAY, [("retry-after", "0")])));
    let task = app.customer.ask("pricing", "Go.").await.failed("model_failed");
    assert_eq!((&task["error"]["type"], app.model.requests().len()), (&json!("server_error"), 4));
    app.model.interject(0, (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3600")]));
    app.customer.ask("pricing", "Go.").await.failed("model_failed");
    assert_eq!(app.model.requests().len(), 5);
}

#[tokio::test]
async fn a_run_stops_at_its_limit_of_steps_or_tokens_and_is_still_metered() {
    for (setting, value, limit) in [("SKILLKEEP_MAX_STEPS", "2", "steps"), ("SKILLKEEP_MAX_TOKENS", "300", "tokens")] {
        let app = TestApp::with(&[(setting, value)]).await;
        app.host(&open_skill(), "output").await;
        app.model.play(vec![bash("true"); 10]);
        assert_has(&app.customer.ask("pricing", "Go.").await.failed("run_limit_reached")["error"], limit);
        assert_eq!(app.used("pricing").await["input_tokens"], 3 * TOKENS_PER_CALL.0);
    }
}

#[tokio::test]
async fn a_wrong_tool_call_is_explained_to_the_model() {
    let app = app_on("openai").await;
    app.model.play([call("browse", json!({})), call("bash", json!({"cmd": "ls"})), call("bash", json!("ls"))]);
    let task = app.customer.ask("pricing", "Go.").await.completed();
    let told = [
        "Error: There is no tool named \"browse\".",
        "Error: Give \"command\" as a string.",
        "Error: The arguments are not a valid JSON object.",
    ];
    assert_eq!(each(items(&task["trace"]), "result"), told);
}

#[tokio::test]
async fn an_image_is_shown_to_a_model_that_takes_it() {
    for api in APIS {
        let app = app_on(api).await;
        let look = call("read_file", json!({"path": "a.png"}));
        app.model.play([bash(r"printf '\211PNG\r\n\32\n0' > a.png"), look, say("Seen.")]);
        app.model.interject(2, StatusCode::BAD_REQUEST);
        assert_eq!(app.customer.ask("pricing", "Go.").await.completed()["output"]["text"], "Seen.");
        let requests = app.model.requests();
        assert_has(&requests[2], "iVBORw0KGgow");
        assert_lacks(&requests[3], &["iVBORw0KGgow"]);
        assert_has(&requests[3], "cannot view");
    }
}

#[tokio::test]
async fn a_cut_off_answer_or_a_silent_provider_is_the_platforms_fault() {
    let cut = [
        json!({"choices": [{"message": {"content": "Hal"}, "finish_reason": "length"}]}),
        json!({"content": [{"type": "text", "text": "Hal"}], "stop_reason": "max_tokens"}),
    ];
    for (api, cut) in APIS.into_iter().zip(cut) {
        let app = app_on(api).await;
        app.model.interject(0, Json(cut));
        assert_has(app.customer.ask("pricing", "Go.").await.failed("model_failed"), "cut off");
    }
    let app = TestApp::with(&[("SKILLKEEP_MAX_TIME", "1s")]).await;
    app.host(&open_skill(), "output").await;
    app.model.play([paused(say("Too late."))]);
    app.customer.ask("pricing", "Go.").await.failed("model_failed");
}
