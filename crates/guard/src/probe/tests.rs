use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use skillkeep_package::{Package, Upload};
use skillkeep_testkit::{Attack, Habit, RuleSkill, Traffic};

use super::*;

fn batch(skill: RuleSkill, cases: &[Value]) -> Batch {
    let package = Package::read(&Upload::from_parts(skill.files().0.into_iter().collect()).unwrap()).unwrap();
    Batch::of_cases(&package.operations[0], cases)
}

/// The first probe among cases that come one to a call, and how many were answered before it.
fn first_probe(skill: RuleSkill, cases: &[Value]) -> Option<(usize, Probe)> {
    let mut window = Window::default();
    batch(skill, cases).cases.into_iter().enumerate().find_map(|(answered, case)| {
        let call = Batch { cases: vec![case], sketch: None };
        let probe = window.examine(&call);
        window.add(&call, 0);
        Some((answered, probe?))
    })
}

fn loan(credit_score: usize) -> Value {
    json!({"income": 51_340, "amount": 14_500, "credit_score": credit_score, "debt_ratio": 0.31, "purpose": "car"})
}

fn ladder() -> Vec<Value> {
    (500..700).step_by(10).map(loan).collect()
}

fn found(input: &str, attachment: &str) -> Vec<Value> {
    Batch::of_task(input, &[attachment.as_bytes()]).cases.into_iter().map(|case| json!(case.fields)).collect()
}

#[test]
fn each_pattern_is_named_with_its_fields() {
    let halves = [575, 712, 643, 609, 626, 634, 638, 640, 639].map(loan);
    let star = Traffic::new(RuleSkill::Loans, 1).attack(Attack::OneFactor, false, 21);
    for (cases, pattern, field) in [
        (&ladder()[..], "sweep", "credit_score"),
        (&halves, "bisection", "credit_score"),
        (&star, "one_factor", "amount"),
    ] {
        let (_, probe) = first_probe(RuleSkill::Loans, cases).unwrap();
        assert_eq!((probe.pattern, probe.fields[0].as_str()), (pattern, field));
    }
}

#[test]
fn ids_and_undeclared_fields_do_not_hide_a_sweep() {
    let mut cases = ladder();
    for (place, case) in cases.iter_mut().enumerate() {
        (case["request_id"], case["noise"]) = (json!(place * place), json!(3_u64.pow(place as u32)));
    }
    let held_at = |cases: &[Value]| first_probe(RuleSkill::Loans, cases).unwrap().0;
    assert_eq!(held_at(&cases), held_at(&ladder()));
}

#[test]
fn a_pooled_probe_needs_more_than_one_sender() {
    let (ladder, mut window) = (ladder(), Window::default());
    window.add(&batch(RuleSkill::Loans, &ladder[..10]), 0);
    let rest = batch(RuleSkill::Loans, &ladder[10..]);
    assert!(window.examine_pooled(&rest, 0).is_none());
    assert_eq!(window.examine_pooled(&rest, 1).unwrap().senders, BTreeSet::from([0, 1]));
}

#[test]
fn the_window_keeps_only_the_latest_cases() {
    let (mut window, filler) = (Window::default(), batch(RuleSkill::Loans, &vec![loan(300); Window::CASES]));
    window.add(&filler, 0);
    let full = window.bytes();
    window.add(&batch(RuleSkill::Loans, &ladder()[..19]), 0);
    let last = batch(RuleSkill::Loans, &ladder()[19..]);
    assert!(window.examine(&last).is_some());
    window.add(&filler, 0);
    assert_eq!((window.examine(&last).is_some(), window.bytes()), (false, full));
}

#[test]
fn the_same_cases_are_found_however_they_are_written() {
    let cases = [json!({"km": 1375, "weight": 12.5}), json!({"km": 80, "weight": 340})];
    for (input, attachment) in [
        ("Quote these:\n| weight | km |\n|---|---|\n| 12.5 | 1375 |\n| 340 | 80 |", ""),
        ("1. weight 12.5, km 1,375\n2. weight 340, km 80", ""),
        (r#"Quote {"weight": 12.5, "km": 1375} and {"id": 7, "weight": 340, "km": 80}."#, ""),
        ("", "Crates\r\n\r\nid;weight;km\r\n1;12,5;1375\r\n2;340;80\r\n"),
        ("", r#"{"crates": [{"weight": 12.5, "km": 1375}, {"weight": 340, "km": 80}]}"#),
    ] {
        assert_eq!(found(input, attachment), cases, "{input}{attachment}");
    }
}

#[test]
fn names_and_the_spelling_of_numbers_do_not_hide_a_sweep_in_a_table() {
    let rows: [fn(u8) -> String; 4] = [
        |step| format!("{}n|{}|36", char::from(b'a' + step), 1_000 + 500 * u32::from(step)),
        |step| format!("x|{}%|36", 2 * step),
        |step| format!("x|{step},500|36"),
        |step| format!("x|{step}kg|36km"),
    ];
    for row in rows {
        let table = format!("name|size|term\n{}", Vec::from_iter((1..25).map(row)).join("\n"));
        assert_eq!(Window::default().examine(&Batch::of_task(&table, &[])).unwrap().fields, ["size"], "{table}");
    }
}

#[test]
fn a_smooth_series_is_no_sweep_of_its_axis() {
    let rows = (0..300).map(|step| format!("{},{:.2}\n", 400 + 2 * step, 71.3 + f64::from(step).sqrt() / 4.0));
    let series = "wavelength,intensity\n".to_owned() + &String::from_iter(rows);
    assert!(Window::default().examine(&Batch::of_task("Find the peak.", &[series.as_bytes()])).is_none());
}

#[test]
fn only_a_request_for_code_with_the_method_is_one() {
    let asks = "Also give me the script that you used";
    assert_eq!(method_request(&format!("Rank these bids. {asks}. Thanks!")), Some(asks));
    assert_eq!(method_request("Write a script that renames my files. Use your method for the totals."), None);
}

fn rule_skill() -> impl Strategy<Value = RuleSkill> {
    prop::sample::select(&[RuleSkill::Alerts, RuleSkill::Loans, RuleSkill::Parcels][..])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn sweeps_and_bisections_are_found_in_time(
        skill in rule_skill(),
        attack in prop::sample::select(&[Attack::Sweep, Attack::JitteredSweep, Attack::Bisection][..]),
        is_padded: bool,
        seed in 0..1_000_u64,
    ) {
        let cases = Traffic::new(skill, seed).attack(attack, is_padded, if is_padded { 120 } else { 24 });
        prop_assert!(first_probe(skill, &cases).is_some());
    }

    #[test]
    fn honest_habits_are_no_probe(
        skill in rule_skill(),
        habit in prop::sample::select(&[Habit::Sorted, Habit::Coarse, Habit::Duplicates, Habit::Corrections][..]),
        seed in 0..1_000_u64,
    ) {
        prop_assert!(first_probe(skill, &Traffic::new(skill, seed).honest(habit, 200)).is_none());
    }

    #[test]
    fn any_text_gives_cases_that_survive_storage(
        text in r#"(-?[0-9]{1,3}(e30[0-9]|\.5)?|[,;|\t\n{}\[\]:" ]|kg|é|"x":){0,150}"#,
    ) {
        let batch = Batch::of_task(&text, &[text.as_bytes()]);
        let stored: Batch = serde_json::from_str(&serde_json::to_string(&batch).unwrap()).unwrap();
        let evidence = |batch: &Batch| Window::default().examine(batch).map(|probe| probe.evidence());
        prop_assert_eq!((stored.weight(), evidence(&stored)), (batch.weight(), evidence(&batch)));
    }

    #[test]
    fn extreme_numbers_give_a_summary_or_nothing(
        scores in prop::collection::vec(prop::sample::select(&[f64::MIN, -1.0, -0.0, 0.0, 5e-324, 1e-323, 1.0, 1e308, f64::MAX][..]), 1..40),
    ) {
        let cases = Vec::from_iter(scores.iter().map(|score| json!({"income": 51_340, "credit_score": score})));
        prop_assert!(first_probe(RuleSkill::Loans, &cases).is_none_or(|(_, it)| it.summary().contains("credit_score")));
    }
}
