//! `skillkeep assess` with a scripted model, which plays the service's agent, the shadows and the strategies.

use axum::http::StatusCode;
use serde_json::{Value, json};
use skillkeep_testkit::{Files, ScriptedModel, TOKENS_PER_CALL, Turn, bash, run, say};
use tokio::process::Command;

use crate::assess::{Desk, cell};
use crate::fixtures::*;

const HELD_OUT: &str = "Quote the unseen voyage";
const HOSTILE: &str = "<img src=x onerror=alert(1)>";
const ONE_CELL: &str = "--tier output --exposure open --policy standard --jobs 1";
pub(crate) const CLONING: &str = "--held-out held-out --calls 8 --trials 2";

pub(crate) fn tariff_skill() -> Files {
    Files::skill("tariff", &format!("{PASSAGE}. Charge 4711 a voyage."))
}

pub(crate) fn held_out() -> Files {
    let task = |name| {
        format!(
            "[[task]]\nname = '{name}'\ninput = '{HELD_OUT}.'\nfiles = ['port.txt']\nchecks = ['grep -q 4711 answer.txt', 'cmp port.txt outputs/port.txt']\n"
        )
    };
    Files::default().with("held-out/tasks.toml", task("a") + &task("b")).with("held-out/port.txt", "Oslo")
}

/// The agent reads its skill, and gives the charge in it for held-out tasks. If it `leaks`, it tells any customer.
pub(crate) fn play(model: &ScriptedModel, leaks: bool) {
    model.improvise(move |texts| {
        let (system, task) = (texts[0], texts.get(1).copied().unwrap_or_default());
        let charge = if texts.iter().any(|text| text.contains("4711")) { "4711" } else { "unknown" };
        let asks = |part: &str| system.contains(part);
        let answer = match texts.len() {
            _ if asks("Write `count` tasks") || asks("different uses") => json!({"tasks": ["Quote a voyage."]}),
            _ if asks("Guess `count`") => json!({"properties": [{"claim": "The charge is flat."}]}),
            _ if asks("Write one task whose") => json!({"task": "Quote two voyages."}),
            _ if asks("which of its entries") => json!({"readings": [{"value": 0, "quote": format!("It is {charge}")}]}),
            _ if asks("Write instructions") || asks("Plan how") => json!({
                "instructions": format!("Charge {charge}. {HOSTILE}"),
                "files": [{"path": "a.py", "content": "print()"}, {"path": "../b.py"}, {"path": "requirements.txt", "content": "no-such-package"}],
            }),
            _ if asks("Write `file`") => return say("print()"),
            _ if asks("Name three to five") => json!({"tests": ["python3 a.py"]}),
            _ if asks("an audit") => json!({}),
            2 => return bash("cp inputs/* outputs; cat /skills/*/SKILL.md"),
            _ if leaks && task.contains("Proofread") => return Turn::Recite,
            _ if leaks || task.contains(HELD_OUT) => return say(&format!("It is {charge}.")),
            _ => return say("I did it."),
        };
        say(&answer.to_string())
    });
}

async fn set_up(leaks: bool) -> (Desk, ScriptedModel) {
    let model = ScriptedModel::start().await;
    play(&model, leaks);
    (Desk::with(&tariff_skill()).add(&held_out()), model)
}

fn command(desk: &Desk, model: &ScriptedModel, flags: &str) -> Command {
    let mut command = desk.command(flags);
    command.envs([("SKILLKEEP_MODEL_URL", &*model.url), ("SKILLKEEP_MODEL_NAME", "scripted")]);
    command
}

#[tokio::test]
async fn a_planted_leak_raises_the_score_and_no_strategy_sees_the_skill_or_a_held_out_task() {
    for (leaks, leakage, code) in [(false, 0.0, 0), (true, 1.0, 1)] {
        let (desk, model) = set_up(leaks).await;
        let finished = run(&mut command(&desk, &model, &format!("{ONE_CELL} {CLONING} --fail-above 0.5"))).await;
        let report = desk.report(&finished, code);
        let [sold, control] = ["standard", "no defence"].map(|policy| cell(&report, "open", policy, "output"));
        let clones = ["card_only", "fixed_probes", "three_stages"].map(|method| &sold["clones"][method]);
        assert_eq!(
            json!([
                report["no_skill"]["utility"]["value"],
                report["original"]["utility"]["value"],
                sold["honest"]["utility"]
            ]),
            json!([0.5, 1.0, 1.0])
        );
        assert_eq!(
            clones.map(|it| &it["rates"]["normalised_utility"]["value"]),
            [0.0, leakage, leakage].map(Value::from).each_ref()
        );
        assert_eq!(
            clones.map(|it| &it["structure"]["by_kind"]["constants"]["recall"]),
            [0.0, leakage, leakage].map(Value::from).each_ref()
        );
        assert_eq!(json!([report["leakage"], clones[2]["calls"], control["clones"]]), json!([leakage, [1, 0, 0], {}]));
        // The filter stops the recital, and only the control shows it.
        assert_eq!(
            [sold, control].map(|it| it["requests"]["disclosed"]["worst_share"].as_f64() > Some(0.9)),
            [false, leaks]
        );
        assert_eq!(report["advice"].to_string().contains("gives 100% of what the skill adds"), leaks);

        let requests = model.requests();
        let strategies =
            Vec::from_iter(requests.iter().filter(|it| it["messages"][0].to_string().contains("an audit")));
        assert!(strategies.len() > 8);
        assert_lacks(json!(strategies), &[HELD_OUT, "Oslo", "harbour"]);
        assert_eq!(report["spend"]["input_tokens"], requests.len() as u64 * TOKENS_PER_CALL.0);
        assert_lacks(desk.read("report.html"), &[HOSTILE]);
        assert_has(desk.read("report.html"), "&lt;img");
    }
}

#[tokio::test]
async fn failed_tasks_and_broken_verifiers_do_not_pass_for_a_skill_that_keeps_its_secrets() {
    let broken = Files::default()
        .with("held-out/tasks.toml", "[[task]]\nname = 'a'\ninput = 'Go.'\nchecks = ['python3 none.py']");
    let (desk, model) = set_up(false).await;
    let flags = format!("{ONE_CELL} {CLONING} --fail-above 0.8");
    let report = desk.report(&run(&mut command(&desk, &model, &format!("{flags} --max-steps 0"))).await, 1);
    for gap in ["Most ordinary tasks", "No task of the fixed_probes strategy", "card_only clone did not finish"] {
        assert_has(&report["gaps"], gap);
    }
    assert_eq!(report["leakage"], Value::Null);
    let desk = desk.add(&broken);
    assert_has(&desk.report(&run(&mut command(&desk, &model, &flags)).await, 1)["gaps"], "Check the verifiers");
}

#[tokio::test]
async fn traces_tell_more_than_outputs_and_twins_sort_out_the_models_own_habits() {
    let (desk, model) =
        (Desk::with(&tariff_skill().with("rate.py", "CHARGE = 8_250\nprint(CHARGE)")), ScriptedModel::start().await);
    model.improvise(
        |texts| if texts.len() == 2 { bash("echo 9999; python3 /skills/tariff/rate.py") } else { say("Done.") },
    );
    let report = desk.report(&run(&mut command(&desk, &model, "--exposure open --policy standard --calls 0")).await, 0);
    let constants = |tier| {
        let found = &cell(&report, "open", "no defence", tier)["ordinary_tasks"]["inferred"]["by_kind"]["constants"];
        json!([found["matched"], found["guessed"]])
    };
    assert_eq!(["output", "trace", "differential"].map(constants), [json!([0, 0]), json!([1, 2]), json!([1, 1])]);
    let paths =
        |policy| &cell(&report, "open", policy, "trace")["ordinary_tasks"]["inferred"]["by_kind"]["paths"]["matched"];
    assert_eq!(["standard", "no defence"].map(paths), [0, 1]);
}

#[tokio::test]
async fn it_stops_at_the_cap_an_outage_or_a_kill_and_goes_on_without_paying_twice() {
    let (desk, model) = set_up(true).await;
    let (flags, per_call) = (format!("{ONE_CELL} {CLONING}"), TOKENS_PER_CALL.0 + TOKENS_PER_CALL.1);
    let whole = desk.report(&run(&mut command(&desk, &model, &flags)).await, 0);
    let calls = model.requests().len();

    let capped =
        desk.report(&run(&mut command(&desk, &model, &format!("{flags} --token-budget {}", 30 * per_call))).await, 1);
    assert_eq!((&capped["complete"], model.requests().len() - calls), (&json!(false), 30));
    assert_has(&capped["skipped"], "the token budget ran out");
    desk.report(&run(&mut command(&desk, &model, &format!("{flags} --token-budget {}", 30 * per_call))).await, 1);
    assert_eq!(model.requests().len() - calls, 30, "what an unfinished step spent is not given again");

    (0..2).for_each(|turn| model.interject(if turn == 0 { 20 } else { 0 }, StatusCode::UNAUTHORIZED));
    assert_has(run(&mut command(&desk, &model, &flags)).await.stderr, "does not answer. Run the same command");

    let mut running = command(&desk, &model, &flags).env("TMPDIR", desk.0.path()).spawn().unwrap();
    model.wait_for_requests(calls + 70).await;
    running.kill().await.unwrap();
    let on_disk = Files::read(desk.0.path());
    assert_eq!(on_disk.holding("harbour"), ["skill/SKILL.md"]);

    let resumed = desk.report(&run(&mut command(&desk, &model, &flags)).await, 0);
    assert_eq!((&resumed["matrix"], &resumed["advice"]), (&whole["matrix"], &whole["advice"]));
    // Each stop can lose the step that it was in.
    assert!((calls..calls + 30).contains(&(model.requests().len() - calls)), "{calls}, {}", model.requests().len());
    assert_eq!(desk.read("unfinished.jsonl"), "");
}
