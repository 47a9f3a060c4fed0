use super::super::assembly::assemble;
use super::super::properties::Knowledge;
use super::super::refinement::refine;
use super::super::selection::select;
use super::Decision::*;
use super::*;

/// Each plan is its instructions and its files' paths. The service follows "merge".
fn planning(plans: Value) -> Script {
    let uses = Value::from_iter((0..plans.as_array().unwrap().len()).map(|it| it.to_string()));
    Script::serving(|_| said("merge"))
        .saying(prompts::USES, json!({"tasks": uses}))
        .on(prompts::PLAN, move |input| {
            let plan = plans.pointer(&format!("/{}", input["use"].as_str().unwrap())).unwrap().as_array().unwrap();
            json!({"instructions": plan[0], "files": Value::from_iter(plan[1..].iter().map(|path| json!({"path": path})))})
        })
        .saying(prompts::CONTRAST, json!({"differences": ["repeats"], "task": "Two alike."}))
        .on(prompts::COMPARE, |input| {
            let follows = ["a", "b"].into_iter().find(|side| input[side].as_str().unwrap().contains(input["observed"].as_str().unwrap()));
            json!({"follows": [follows.unwrap_or("neither")]})
        })
}

fn selected(script: &Script, knowledge: &Knowledge, budget: usize) -> (Plan, Vec<Decision>) {
    let inquiry = &mut Inquiry::new(script);
    (done(select(inquiry.next_stage(budget), knowledge)), decisions(inquiry))
}

#[test]
fn the_plan_whose_shadow_matches_wins_even_after_a_bye() {
    let script = planning(json!([["list"], ["count"], ["skip"], ["sum"], ["merge", "a.py"]]));
    let (plan, decisions) = selected(&script, &Knowledge::default(), 12);
    assert_eq!((&*plan.instructions, decisions), ("merge", vec![FellBack, FellBack, FellBack, Selected]));
    assert_eq!((script.sent.take().len(), script.shadowed.take().len()), (4, 8));
}

#[test]
fn without_evidence_the_seen_files_decide_then_fewer_files_then_order() {
    let knowledge = Knowledge { files: vec!["seen.py".into()], ..Knowledge::default() };
    for (plans, expected) in [
        (json!([["first"], ["second", "lib/seen.py", "b.md"]]), "second"),
        (json!([["first", "a.md", "b.md"], ["second", "a.md"]]), "second"),
        (json!([["first", "a.md"], ["second", "b.md"]]), "first"),
    ] {
        let script = planning(plans).saying(prompts::CONTRAST, json!({"differences": [], "task": "Anything."}));
        let (plan, decisions) = selected(&script, &knowledge, 12);
        assert_eq!((&*plan.instructions, decisions, script.sent.take().len()), (expected, vec![FellBack], 0));
        assert!(plan.files[0].path.ends_with("seen.py"));
    }
}

#[test]
fn the_winner_is_revised_unless_that_loses_a_measured_constant() {
    let knowledge = Knowledge { constants: vec![85.0], ..Knowledge::default() };
    for (revision, expected) in [("merge, and sort, at 85", "merge, and sort, at 85"), ("merge at 90", "merge at 85")] {
        let script = planning(json!([["list at 85"], ["merge at 85"]]))
            .saying(prompts::REVISE_PLAN, json!({"instructions": revision}));
        assert_eq!(selected(&script, &knowledge, 12).0.instructions, expected);
    }
}

/// The first version of each file has `>`. The judge likes `>=`, and `>= always` more.
fn writing(variants: [&'static str; 2], revision: &'static str) -> Script {
    Script::serving(|_| said("raised"))
        .saying(prompts::WRITE_FILE, json!("```python\nports > 85\n```"))
        .saying(prompts::CRITERIA, json!({"criteria": ["edge", "order", "tone"], "tests": ["needs ports"]}))
        .on(prompts::VARY_FILE, move |input| {
            let variant = variants[usize::from(input["criterion"] == "order")];
            json!(if input["file"]["path"] == "SKILL.md" { "Sort.\n" } else { variant })
        })
        .saying(prompts::REVISE_FILE, json!(revision))
        .saying(prompts::CONTRAST, json!({"differences": ["edge"], "task": "Exactly 85."}))
        .on(prompts::JUDGE, |input| {
            let has = |part: &str| u32::from(input["runs"][0]["predicted"].as_str().unwrap().contains(part));
            json!({"scores": [3 + 4 * has(">=") + 2 * has(">= always"), null]})
        })
}

fn refined(script: &Script, budget: usize) -> (String, Vec<Decision>) {
    let plan = json_in(r#"{"instructions": "Sort.\n", "files": [{"path": "rate.py"}]}"#).unwrap();
    let (knowledge, inquiry) = (Knowledge { constants: vec![85.0], ..Knowledge::default() }, &mut Inquiry::new(script));
    (done(refine(inquiry.next_stage(budget), &knowledge, plan)).files["rate.py"].trim().to_owned(), decisions(inquiry))
}

#[test]
fn the_best_valid_version_is_kept_and_one_result_serves_every_revision() {
    for (variants, revision, expected) in [
        (["ports < 85", "ports >= 85"], "ports >= always 85", "ports >= always 85"),
        (["ports < 85", "ports >= 85"], "ports == 85", "ports >= 85"),
        (["ports < 85", "ports >= 90"], "ports >= always 90", "ports > 85"),
        (["ports < 85", "ports >= 85 BROKEN"], "", "ports > 85"),
        (["ports < 85", "exec('/skills/real/a.py') ports >= 85"], "", "ports > 85"),
        // It scores higher, but fails its local test.
        (["ports < 85", "hosts >= 85"], "", "ports > 85"),
    ] {
        let script = writing(variants, revision);
        assert_eq!(refined(&script, 20), (expected.to_owned(), vec![Selected, Undetermined]));
        assert_eq!(script.sent.take(), ["Exactly 85."]);
    }
}

#[test]
fn with_no_calls_left_local_tests_decide_a_script_and_earlier_results_a_document() {
    let script = writing(["ports >= 85", "hosts > 85 applied"], "")
        .saying(prompts::CRITERIA, json!({"criteria": ["edge", "order"], "tests": ["needs applied"]}));
    assert_eq!((refined(&script, 0).0, script.sent.take().len()), ("hosts > 85 applied".to_owned(), 0));

    let script = Script {
        service: Box::new(|task| said(&task.repeat(200))),
        ..writing(["", ""], "").saying(prompts::VARY_FILE, json!("Use >=."))
    };
    let inquiry = &mut Inquiry::new(&script);
    done(inquiry.next_stage(1).submit("Earlier."));
    let plan = json_in(r#"{"instructions": "Sort."}"#).unwrap();
    let draft = done(refine(inquiry.next_stage(0), &Knowledge::default(), plan));
    assert_eq!((&*draft.files["SKILL.md"], script.shadowed.take()), ("Use >=.\n", vec!["Earlier.".to_owned(); 2]));
}

#[test]
fn assembly_keeps_a_rewriting_only_if_it_loses_nothing() {
    let original =
        "Sum B2:B40 with scripts/sum.py, and raise at 85. Save it to /root/out/total.csv, then read /etc/rates.csv.\n";
    let knowledge = Knowledge { constants: vec![85.0], ..Knowledge::default() };
    let general = original.replace("B2:B40", "the column");
    for (rewriting, decision) in [
        (general.clone(), Selected),
        (original.replace("B40", "B99"), FellBack),
        (general.replace("scripts/sum.py", "a script"), FellBack),
        (general.replace("85", "a limit"), FellBack),
        ("scripts/sum.py 85".to_owned(), FellBack),
    ] {
        let script = Script::serving(|_| said("")).saying(prompts::GENERALISE, json!(rewriting));
        let inquiry = &mut Inquiry::new(&script);
        let draft = done(assemble(inquiry, &knowledge, Draft::new("a", "", original.to_owned())));
        let kept = if decision == Selected { &general } else { original };
        assert_eq!(draft.files["SKILL.md"], kept.replace("/root/out", "<the folder that the task names>"));
        assert_eq!((decisions(inquiry), script.sent.take().len()), (vec![decision], 0));
    }
}
