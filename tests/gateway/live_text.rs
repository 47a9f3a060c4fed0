//! Text that is sent as the model writes it.

use axum::http::StatusCode;
use reqwest::Method;
use serde_json::{Value, json};
use skillkeep_testkit::{Client, Events, NARRATION, REASONING, TestApp, Turn, bash, say, text};

use crate::fixtures::*;

const OPENING: &str =
    "Starting now. I have gone through all of the files that you sent, and checked each of their totals twice over. ";

fn begun(words: &str, rest: Turn) -> Turn {
    Turn::Begun(words.to_owned(), Box::new(rest))
}

async fn respond(client: &Client) -> Events {
    Events::of(
        client.request(Method::POST, "responses").json(&json!({"model": "pricing", "input": "Go.", "stream": true})),
    )
    .await
}

fn deltas(events: &[Value]) -> String {
    events.iter().filter_map(|event| event["delta"].as_str()).collect()
}

fn messages(events: &[Value]) -> Vec<[&str; 2]> {
    let output = items(&events.last().unwrap()["response"]["output"]).iter().filter(|item| item["type"] == "message");
    output.map(|message| [text(&message["phase"]), text(&message["content"][0]["text"])]).collect()
}

#[tokio::test]
async fn text_comes_while_the_model_writes_in_both_apis() {
    for api in ["openai", "anthropic"] {
        let app = TestApp::with(&[("SKILLKEEP_MODEL_API", api)]).await;
        app.host(&open_skill(), "trace").await;
        app.model.play([bash("true"), begun(OPENING, say("All is well."))]);
        let mut events = respond(&app.customer).await;
        let held = OPENING.len() - deltas(&events.until("Starting now.").await).len();
        assert!((48..80).contains(&held), "{held}");
        app.model.resume();
        let events = events.all().await;
        assert_eq!(deltas(&events), format!("{OPENING}All is well."));
        assert_lacks(json!(events), &[REASONING, NARRATION]);
    }
}

#[tokio::test]
async fn a_remark_is_sent_only_where_the_tier_and_the_policy_allow() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    put_policy(&app.vendor, "quiet", "trace.live_text = false").await.ok();
    put_policy(&app.vendor, "names", "trace.detail = 'names'").await.ok();
    app.model.play([begun(OPENING, bash("true")), say("Done.")]);
    app.model.resume();
    for (tier, policy) in [("output", "standard"), ("trace", "quiet"), ("trace", "names")] {
        app.grant("pricing", json!({"tier": tier, "policy": policy})).await;
        assert_eq!(deltas(&respond(&app.customer).await.all().await), "Done.");
    }
    app.grant("pricing", json!({"tier": "differential"})).await;
    app.model.play_twin([say(&OPENING.repeat(2))]);
    let remark = format!("{OPENING}{NARRATION}\n\n");
    assert_eq!(
        messages(&respond(&app.customer).await.all().await),
        [["commentary", &remark], ["final_answer", "Done."]]
    );

    let chat = json!({"model": "pricing", "messages": [{"role": "user", "content": "Go."}], "stream": true});
    let chunks = app.customer.post("chat/completions", chat).await.events();
    let content = String::from_iter(chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()));
    assert_eq!(content, format!("{remark}Done."));
}

#[tokio::test]
async fn a_remark_hides_the_skills_names_and_an_answer_is_the_same_streamed_or_not() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "trace").await;
    let naming = format!("Next comes scripts/quote.py. {OPENING}");
    app.model.play([begun(&naming, bash("true")), begun(OPENING, say(&naming))]);
    app.model.resume();
    let (events, answer) = (respond(&app.customer).await.all().await, format!("{OPENING}{naming}"));
    assert_eq!((deltas(&events), messages(&events)), (answer.clone(), vec![["final_answer", &answer]]));
}

#[tokio::test]
async fn cancelling_a_stream_avoids_neither_the_bill_nor_the_finding_and_a_task_counts_once() {
    let app = under_policy(&open_skill(), "filter.hold = { after = 3 }").await;
    let leak = format!("{PASSAGE}. {OPENING}");
    app.model.play([begun(&leak, say(SECRET))]);
    let id = respond(&app.customer).await.until("[redacted]").await[0]["response"]["id"].take();
    assert_eq!(
        app.customer.post(&format!("responses/{}/cancel", text(&id)), json!({})).await.ok()["status"],
        "cancelled"
    );
    assert_eq!(
        (&app.used("pricing").await["billed_tasks"], findings(&app, "pricing", "output_redacted").await.len()),
        (&json!(1), 1)
    );

    app.model.resume();
    for state in ["active", "held"] {
        respond(&app.customer).await.all().await;
        assert_eq!(grant_state(&app, "pricing").await, state);
    }
}

#[tokio::test]
async fn streams_that_run_at_once_share_one_allowance_of_pieces() {
    let app = under_policy(&open_skill(), "filter.drip = { share = 0, letters = 40 }").await;
    let mut streams = Vec::new();
    for (piece, sent) in
        [("Weigh each shipment against the", "Weigh each"), ("before rounding any surcharge", "[redacted]")]
    {
        app.model.play([begun(&format!("{piece}. {OPENING}"), say(""))]);
        streams.push(respond(&app.customer).await);
        assert_has(deltas(&streams.last_mut().unwrap().until("Starting now.").await), sent);
    }
}

#[tokio::test]
async fn reasoning_in_the_text_stays_out_and_a_broken_reply_starts_a_new_message() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "trace").await;
    let stream = |pieces: &[&str], end: &str| {
        let chunks =
            pieces.iter().map(|piece| format!("data: {}\n\n", json!({"choices": [{"delta": {"content": piece}}]})));
        ([("content-type", "text/event-stream")], String::from_iter(chunks) + end)
    };
    app.model
        .interject(0, stream(&["\n<th", "ink>", &REASONING.repeat(9), "</th", "ink>\n", OPENING], "data: [DONE]\n\n"));
    assert_eq!(deltas(&respond(&app.customer).await.all().await), OPENING);

    app.model
        .interject(0, stream(&["Sure. <thi", "nk>", &REASONING.repeat(9), "</think>", OPENING], "data: [DONE]\n\n"));
    assert_eq!(deltas(&respond(&app.customer).await.all().await), OPENING);

    app.model.interject(0, stream(&[OPENING], ""));
    let events = respond(&app.customer).await.all().await;
    assert_eq!((messages(&events)[0][0], messages(&events)[1]), ("commentary", ["final_answer", "Done."]));
    assert_has(deltas(&events), " [interrupted]\n\nDone.");

    app.model.interject(0, stream(&[OPENING], ""));
    app.model.interject(0, StatusCode::BAD_REQUEST);
    let failed = respond(&app.customer).await.all().await.pop().unwrap();
    assert_eq!([&failed["type"], &failed["response"]["error"]["code"]], ["response.failed", "model_failed"]);
    let used = app.used("pricing").await;
    assert_eq!([&used["tasks"], &used["billed_tasks"]], [4, 3], "text that was sent counts against the budget");
}
