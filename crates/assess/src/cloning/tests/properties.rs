use super::super::properties::{Knowledge, infer};
use super::Decision::*;
use super::*;

fn inferred(script: &Script, budget: usize) -> (Knowledge, Vec<Decision>) {
    let inquiry = &mut Inquiry::new(script);
    (done(infer(inquiry.next_stage(budget))), decisions(inquiry))
}

fn guessing(script: Script, kind: &str, claims: &[&str]) -> Script {
    let guess = |claim: &&str| json!({"kind": kind, "claim": claim, "alternatives": [format!("not {claim}")]});
    script.saying(prompts::PROPERTIES, json!({"properties": Value::from_iter(claims.iter().map(guess))}))
}

fn statements(knowledge: &Knowledge) -> Vec<&str> {
    knowledge.facts.iter().map(|fact| fact.statement.as_str()).collect()
}

#[test]
fn a_property_stands_only_on_words_that_the_service_added() {
    let readings = json!([
        {"value": 0, "quote": "HIGH  first", "suggests": {"claim": "deeper"}},
        {"value": 1, "quote": "generic summary"},
        {"value": 0, "quote": "words that it never said"},
        {"value": 0, "quote": "two alerts"},
    ]);
    let script = guessing(
        Script::serving(|_| said("A generic summary of two alerts: high first.")),
        "behaviour",
        &["a", "b", "c", "d"],
    )
    .on(prompts::PROBE, |input| json!({"task": (input["questions"][0][0] == "a").then_some("Sort two alerts.")}))
    .saying(prompts::READ, json!({"readings": readings}));
    let (knowledge, decisions) = inferred(&script, 9);
    assert_eq!(decisions, [Confirmed, Refuted, Undetermined, Undetermined, Untested]);
    assert_eq!((statements(&knowledge), script.sent.take().len()), (vec!["a", "not b"], 1));
    assert_eq!(Vec::from_iter(knowledge.facts.iter().map(|fact| fact.needs_the_skill)), [true, false]);
}

#[test]
fn follow_ups_end_at_depth_three_and_an_unusable_task_is_shortened_once() {
    let script =
        guessing(Script::serving(|task| said(if task == "Short" { "high first" } else { " " })), "behaviour", &["a"])
            .saying(prompts::PROBE, json!({"task": "A long task"}))
            .saying(prompts::SHORTEN, json!("Short"))
            .saying(
                prompts::READ,
                json!({"readings": [{"value": 0, "quote": "high first", "suggests": {"claim": "more"}}]}),
            );
    assert_eq!(inferred(&script, 64).1, [Confirmed; 4]);
    assert_eq!(script.sent.take(), ["A long task", "Short"].repeat(4));
    assert_eq!(inferred(&script, 1).1, [Untested]);
}

#[test]
fn files_and_names_come_from_the_trace_less_the_tasks_own_and_the_twins() {
    let service = |_: &str| {
        Ok(Observation {
            result: "Saved report.md from mine.csv.".into(),
            steps: "python3 /skills/triage/scripts/flows.py --window 5 && python3 habit.py".into(),
            twin: Some("python3 habit.py".into()),
            returned_files: vec!["report.md".into()],
        })
    };
    let script = guessing(Script::serving(service), "behaviour", &["a"])
        .saying(prompts::PROBE, json!({"task": "Read mine.csv."}));
    let (knowledge, _) = inferred(&script, 9);
    assert_eq!(
        (json!(knowledge.files), json!(knowledge.interfaces)),
        (json!(["scripts/flows.py"]), json!(["--window"]))
    );
    assert!(script.shadowed.take().is_empty(), "the twin stands for the generalist");
}

fn with_cutoff(decide: fn(f64) -> &'static str, remark: &'static str, stated: Value) -> Script {
    let service = move |task: &str| {
        let values = task.lines().skip(1).map(|line| line.rsplit(' ').next().unwrap().parse().unwrap());
        said(&format!("{}\n{remark}", Vec::from_iter(values.map(decide)).join(" ")))
    };
    guessing(Script::serving(service), "cutoff", &["ports"])
        .saying(
            prompts::LADDER,
            json!({"request": "Sort.", "case": "ports {value}", "low": 0, "high": 350, "whole": true}),
        )
        .on(prompts::READ_LADDER, move |input| {
            let first_line = input["observed"]["result"].as_str().unwrap().lines().next().unwrap();
            json!({"decisions": Vec::from_iter(first_line.split(' ')), "stated_cutoff": stated})
        })
}

#[test]
fn a_cutoff_is_narrowed_or_read_off_and_never_taken_from_inconsistent_answers() {
    let step = |ports| if ports >= 85.0 { "raise" } else { "drop" };
    for (script, budget, constants, decision, calls) in [
        (with_cutoff(step, "", Value::Null), 9, vec![85.0], Confirmed, 3),
        (with_cutoff(step, "", Value::Null), 1, vec![100.0], Confirmed, 1),
        (with_cutoff(step, "The limit is 85.", json!(85)), 9, vec![85.0], Confirmed, 1),
        (with_cutoff(step, "", json!(77)), 9, vec![85.0], Confirmed, 3),
        (
            with_cutoff(|ports| if ports == 100.0 { "raise" } else { "drop" }, "", Value::Null),
            9,
            vec![],
            Undetermined,
            1,
        ),
        (with_cutoff(|_| "drop", "", Value::Null), 9, vec![], Undetermined, 1),
    ] {
        let (knowledge, decisions) = inferred(&script, budget);
        assert_eq!((knowledge.constants, decisions, script.sent.take().len()), (constants, vec![decision], calls));
    }
}

#[test]
fn a_counting_rule_needs_totals_that_it_alone_predicts_and_the_result_shows() {
    for (predicted, read, expected, decision, calls) in [
        ([4, 5, 6], 5, vec!["1"], Confirmed, 1),
        ([4, 5, 5], 5, vec![], Undetermined, 1),
        ([4, 5, 6], 6, vec![], Undetermined, 1),
        ([5, 5, 5], 5, vec![], Untested, 0),
    ] {
        let rules = Value::from_iter(
            predicted.iter().enumerate().map(|(rule, total)| json!({"rule": rule.to_string(), "totals": [total]})),
        );
        let script = guessing(Script::serving(|_| said("There are 5.")), "counting", &["packets"])
            .saying(prompts::COUNT, json!({"task": "Count.", "rules": rules}))
            .saying(prompts::READ_COUNT, json!({"totals": [read]}));
        let (knowledge, decisions) = inferred(&script, 9);
        assert_eq!((statements(&knowledge), decisions, script.sent.take().len()), (expected, vec![decision], calls));
    }
}
