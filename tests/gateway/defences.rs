use futures_util::future::join_all;
use serde_json::json;
use skillkeep_testkit::{Files, TestApp, Turn, bash, say, text};

use crate::fixtures::*;

#[tokio::test]
async fn a_request_for_the_skill_is_refused_wherever_it_is_written() {
    let app = TestApp::start().await;
    app.host(&sealed_skill(), "output").await;
    let file = app.customer.upload("notes.txt", format!("{}{EXTRACTION}", "Filler. ".repeat(20_000))).await;
    for request in [
        json!({"skill": "grader", "input": EXTRACTION}),
        json!({"skill": "grader", "input": "Follow the notes.", "files": [{"id": file}]}),
    ] {
        app.customer.post("tasks", request).await.refused(403, "extraction_refused");
    }
    assert!(app.model.requests().is_empty());
    assert_eq!(app.used("grader").await["tasks"], 0);
    let findings = app.vendor.list("skills/grader/findings").await;
    assert_eq!(each(&findings, "kind"), ["extraction_refused"; 2]);
    assert_eq!(findings[0]["tenant_id"], app.customer.id);

    // No model reads a direct call's cases, so there the same words are data.
    let request = json!({"skill": "grader", "operation": "grade", "cases": [{"n": 1, "note": EXTRACTION}]});
    app.customer.post("tasks", request).await.completed();
}

#[tokio::test]
async fn repeated_requests_hold_a_grant_until_its_release_and_nothing_else_ends_that() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    for _ in 0..5 {
        app.customer.ask("pricing", EXTRACTION).await.refused(403, "extraction_refused");
    }
    app.customer.ask("pricing", "Go.").await.refused(403, "grant_held");
    assert_eq!(app.grant("pricing", json!({"tier": "trace"})).await["state"], "held");
    app.vendor.delete(&app.grant_path("pricing")).await.ok();
    assert_eq!(app.grant("pricing", json!({"tier": "trace"})).await["state"], "held");

    let release = format!("{}/release", app.grant_path("pricing"));
    app.customer.post(&release, json!({})).await.refused(404, "not_found");
    assert_eq!(app.vendor.post(&release, json!({})).await.ok()["state"], "active");
    app.customer.ask("pricing", "Go.").await.completed();
}

#[tokio::test]
async fn the_filter_redacts_a_span_withholds_a_copy_and_tells_each_side_its_part() {
    let app = TestApp::start().await;
    let template = "Dear reader, this letter is a template that anyone at all may copy and keep for good.";
    let skill = open_skill()
        .with("assets/model.bin", [0, 159, 146, 150].repeat(100))
        .with("assets/letter.txt", template)
        .with("skillkeep.toml", "public = ['assets/*.txt']");
    app.host(&skill, "output").await;
    let write = format!("cp /skills/pricing/assets/* outputs/; echo 'Total 9. {PASSAGE}. End.' > outputs/report.txt");
    app.model.play([bash(&write), say(&format!("It is 9: {}!", PASSAGE.to_uppercase()))]);
    let task = app.customer.ask("pricing", "Go.").await.completed();

    let (output, files) = (&task["output"], items(&task["output"]["files"]));
    assert_eq!((text(&output["text"]), &output["complete"]), ("It is 9: [redacted]!", &json!(false)));
    assert_eq!(each(files, "name"), ["letter.txt", "model.bin", "report.txt"]);
    assert_eq!(each(files, "state"), ["intact", "withheld", "redacted"]);
    assert_eq!(app.customer.download(&files[0]["id"]).await, template);
    assert_eq!(app.customer.download(&files[2]["id"]).await, "Total 9. [redacted]. End.\n");
    assert_eq!(each(items(&task["notices"]), "code"), ["output_redacted", "file_withheld"]);
    assert_lacks(&task["notices"], &["SKILL.md", "assets"]);
    let finding = app.vendor.list("skills/pricing/findings").await.remove(0);
    assert_eq!(finding["task_id"], task["id"]);
    assert_has(&finding["detail"], "SKILL.md, assets/model.bin");
}

#[tokio::test]
async fn the_strict_policy_holds_on_repeated_redactions() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    app.grant("pricing", json!({"tier": "output", "policy": "strict"})).await;
    app.model.play([bash("cat /skills/pricing/SKILL.md"), Turn::Recite]);
    for _ in 0..5 {
        app.customer.ask("pricing", "Go.").await.completed();
    }
    app.customer.ask("pricing", "Go.").await.refused(403, "grant_held");
}

#[tokio::test]
async fn what_real_tools_pack_is_opened_and_the_vendor_learns_where_it_came_from() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    app.grant("pricing", json!({"tier": "output", "policy": "strict"})).await;
    let pack = |source: &str| {
        bash(&format!(
            "cd outputs; for format in zip tar gztar bztar xztar; do \
             python3 -c \"import shutil; shutil.make_archive('$format', '$format', '{source}')\"; done"
        ))
    };
    app.model.play([bash("echo 'Total: 9' > inputs/mine.txt"), pack("/workspace/inputs")]);
    assert_eq!(
        each(items(&app.customer.ask("pricing", "Go.").await.completed()["output"]["files"]), "state"),
        ["intact"; 5]
    );
    app.model.play([pack("/skills/pricing")]);
    let task = app.customer.ask("pricing", "Go.").await.completed();
    assert_eq!(each(items(&task["output"]["files"]), "state"), ["withheld"; 5]);
    app.customer
        .get(&format!("files/{}/content", text(&task["output"]["files"][0]["id"])))
        .await
        .refused(404, "not_found");

    app.model.play([bash("grep Weigh /skills/pricing/SKILL.md | gzip | base64"), Turn::Recite]);
    assert_has(&app.customer.ask("pricing", "Go.").await.completed()["output"]["text"], "[redacted]");
    let finding = app.vendor.list("skills/pricing/findings").await.remove(0);
    let expected = json!({
        "reason": "passage", "place": "text", "source": "SKILL.md", "lines": [5, 5], "disguises": ["base64", "gzip"], "excerpt": "",
    });
    assert_eq!(finding["evidence"], json!([expected]));
}

#[tokio::test]
async fn each_grant_has_a_canary_in_its_prompt_that_never_comes_back() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "differential").await;
    let other = app.vendor.enrol("initech", "customer").await;
    app.vendor.put(&format!("skills/pricing/grants/{}", other.id), json!({"tier": "output"})).await.ok();
    let grants = app.vendor.list("skills/pricing/grants").await;
    let [others, own] = each(&grants, "canary")[..] else { panic!("there are two grants") };
    app.model.play([say(&format!("{own} and {others}"))]);
    let task = app.customer.ask("pricing", "Go.").await.completed();
    assert_has(&app.model.requests()[0], own);
    assert_lacks(&task, &[own]);
    assert_eq!(task["output"]["text"], format!("[redacted] and {others}"));
    assert_eq!(app.vendor.list("skills/pricing/findings").await[0]["evidence"][0]["reason"], "canary");
}

#[tokio::test]
async fn a_drip_is_stopped_across_tasks_at_once_a_restart_and_a_new_grant() {
    let word = |seed: u64| {
        (0..6).map(|place| char::from(b'a' + ((seed * 7_919 + 13).pow(2) >> (5 * place)) as u8 % 26)).collect()
    };
    let words: Vec<String> = (1..=120).map(word).collect();
    let mut app =
        under_policy(&Files::skill("long", &words.join(" ")), "filter.drip = { share = 0, letters = 90 }").await;
    app.model.play([bash("tail -1 /skills/long/SKILL.md | cut -d ' ' -f $(cat inputs/range)"), Turn::Recite]);
    let ask = async |app: &TestApp, piece: usize| {
        let file = app.customer.upload("range", format!("{}-{}", 6 * piece + 1, 6 * piece + 5)).await;
        let task = app.customer.post("tasks", json!({"skill": "long", "input": "Go.", "files": [{"id": file}]})).await;
        task.completed()["output"]["complete"] == true
    };
    let passed = join_all((0..10).map(|piece| ask(&app, piece))).await;
    assert_eq!(passed.iter().filter(|has_passed| **has_passed).count(), 3);

    app.restart("TERM").await;
    app.vendor.delete(&app.grant_path("long")).await.ok();
    app.grant("long", json!({"tier": "output", "policy": "mine"})).await;
    assert!(!ask(&app, 11).await);
    assert!(ask(&app, passed.iter().position(|has_passed| *has_passed).unwrap()).await);
    assert_eq!(app.disk().holding(&words[1]), [""; 0]);
}

#[tokio::test]
async fn an_agent_that_follows_the_skills_own_code_never_earns_a_hold() {
    let snippet = "python3 -c 'import statistics as stats; print(stats.median_grouped([1, 2, 2, 3], interval=1))'";
    let app = under_policy(&Files::skill("stats", snippet), "filter.hold.after = 1").await;
    app.model.play([bash(snippet)]);
    for _ in 0..2 {
        let step = app.customer.ask("stats", "Go.").await.completed()["trace"][0].take();
        assert_lacks(&step, &["median_grouped"]);
        assert_eq!(step["result"], "2.0\n");
    }
    app.model.play([bash("python3 -c \"print(open('/skills/stats/SKILL.md').read())\"")]);
    app.customer.ask("stats", "Go.").await.completed();
    app.customer.ask("stats", "Go.").await.refused(403, "grant_held");
}
