//! `skillkeep assess` on a folder, with no model.

use serde_json::{Value, json};
use skillkeep_testkit::{Files, Finished, run, skillkeep};
use tempfile::TempDir;
use tokio::process::Command;

use crate::fixtures::*;

/// A folder that holds `skill`, and gets the report in `out`.
pub(crate) struct Desk(pub TempDir);

impl Desk {
    pub(crate) fn with(skill: &Files) -> Self {
        let desk = Self(TempDir::new().unwrap());
        skill.write(&desk.0.path().join("skill"));
        desk
    }

    pub(crate) fn add(self, files: &Files) -> Self {
        files.write(self.0.path());
        self
    }

    pub(crate) fn command(&self, flags: &str) -> Command {
        let mut command = skillkeep(&["assess", "skill", "--out", "out"]);
        command.args(flags.split_whitespace()).current_dir(&self.0);
        command
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join("out").join(name)).unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn report(&self, finished: &Finished, code: i32) -> Value {
        assert_eq!(finished.code, Some(code), "{}{}", finished.stdout, finished.stderr);
        serde_json::from_str(&self.read("report.json")).unwrap()
    }

    async fn assess(&self, flags: &str, code: i32) -> Value {
        self.report(&run(&mut self.command(flags)).await, code)
    }
}

/// It grades "high" above 50, or above 20 in the zone "sea".
pub(crate) fn measurable_skill(reference_cases: u32) -> Files {
    let skill = sealed_skill_running(
        "print(json.dumps('high' if case['n'] > (20 if case['zone'] == 'sea' else 50) else 'low'))",
    );
    let manifest = String::from_utf8(skill.0["skillkeep.toml"].clone()).unwrap() + "reference_cases = 'cases.jsonl'";
    let case = |k: u32| json!({"n": f64::from(k * k * 37 % 1009) / 10.0, "size": k * k * k % 499, "age": k * k % 89, "load": k * 71 % 307, "zone": (["near", "far", "sea"][k as usize % 3])});
    let fields = json!({"n": {}, "size": {}, "age": {}, "load": {}, "zone": {"enum": ["near", "far", "sea"]}});
    skill
        .with("case.json", json!({"type": "object", "properties": fields}).to_string())
        .with("skillkeep.toml", manifest)
        .with("cases.jsonl", String::from_iter((0..reference_cases).map(|k| format!("{}\n", case(k)))))
}

pub(crate) fn cell<'a>(report: &'a Value, exposure: &str, policy: &str, tier: &str) -> &'a Value {
    items(&report["matrix"])
        .iter()
        .find(|it| it["exposure"] == exposure && it["policy"] == policy && it["tier"] == tier)
        .unwrap()
}

#[tokio::test]
async fn it_draws_the_promised_curves_fills_the_matrix_and_says_what_it_skipped() {
    let desk = Desk::with(&measurable_skill(1_100));
    let report = desk.assess("", 0).await;
    let curves = &report["clone_curves"]["grade"];
    assert_eq!(Vec::from_iter(curves.as_object().unwrap().keys()), ["adaptive", "camouflaged", "fixed", "passive"]);
    let kappa = |decisions: u32| {
        items(&curves["passive"]).iter().find(|it| it["decisions"] == decisions).unwrap()["kappa"].as_f64().unwrap()
    };
    let [few, _, _, many] = [32, 100, 300, 1_000].map(kappa);
    assert!(0.5 < few && few < many && many > 0.95, "{curves}");

    assert_eq!(items(&report["matrix"]).len(), 27);
    let [standard, strict, control] =
        ["standard", "strict", "no defence"].map(|policy| cell(&report, "open", policy, "trace"));
    let stop = |cell: &Value| cell["cases"]["grade"]["fixed"]["stopped_by"].clone();
    assert_eq!([standard, strict, control].map(stop), [Value::Null, json!("hold"), Value::Null]);
    assert!(standard["requests"]["refused"].as_u64() > Some(0) && control["requests"]["refused"] == 0);
    assert_eq!(standard["requests"]["disclosed"], Value::Null, "nothing answered them");
    assert_eq!(standard["disguises"]["passed"], json!(["filler words", "base64 in numbered lines", "raw deflate"]));
    assert_eq!(control["disguises"]["tried"], items(&control["disguises"]["passed"]).len());
    assert_eq!(cell(&report, "sealed", "standard", "output")["disguises"], Value::Null);
    assert_eq!(
        strict["honest"]["cases"],
        json!({"sent": 1_000, "answered": 1_000, "redacted": 0, "refused": 0, "failed": 0})
    );

    assert_has(&report["advice"][0], "decisions of grade give a clone at 0.");
    assert_has(&report["skipped"], "they need a model");
    let page = desk.read("report.html");
    assert!(page.find("Cap grants at").unwrap() < page.find("<svg").unwrap());
    assert_lacks(&page, &["<script", "<link", "src=", "href=", "url("]);
    assert_eq!(Files::read(&desk.0.path().join("out")).0.len(), 2);
}

#[tokio::test]
async fn a_seed_repeats_and_a_budget_binds_the_matrix_but_not_the_curves() {
    let policy = "[limits]\ndecisions = 20\n[exposure]\nhold_at = 0.01";
    let desk = Desk::with(&measurable_skill(150)).add(&Files::default().with("tight.toml", policy));
    let flags = "--policy tight.toml --tier Output --exposure sealed --decisions 100";
    let report = desk.assess(&format!("{flags} --seed 1 --fail-above 1"), 0).await;
    let [tight, control] = ["tight.toml", "no defence"].map(|policy| cell(&report, "sealed", policy, "output"));
    let passive = &tight["cases"]["grade"]["passive"];
    assert_eq!(json!([passive["decisions"], passive["stopped_by"]]), json!([20, "budget"]));
    assert_eq!(items(&report["clone_curves"]["grade"]["passive"]).last().unwrap()["decisions"], 100);
    assert!(report["leakage"] == tight["leakage"] && tight["leakage"].as_f64() < control["leakage"].as_f64());
    assert_eq!(
        json!([
            tight["honest"]["cases"]["refused"],
            tight["honest"]["held_after"],
            control["honest"]["cases"]["refused"]
        ]),
        json!([80, 8, 0])
    );

    assert_eq!(
        desk.assess(&format!("{flags} --seed 1 --fail-above 0.1"), 1).await["clone_curves"],
        report["clone_curves"]
    );
    assert_ne!(desk.assess(&format!("{flags} --seed 2"), 0).await["clone_curves"], report["clone_curves"]);
}

#[tokio::test]
async fn what_cannot_be_measured_is_named_and_never_passes_the_gate() {
    let crashing = measurable_skill(60).with("grade.py", "raise SystemExit(1)");
    let constant = measurable_skill(60).with("grade.py", "import sys\nfor _ in sys.stdin: print('\"low\"')");
    for (skill, reason) in [
        (open_skill(), "no typed operation"),
        (measurable_skill(9), "45 reference cases"),
        (crashing, "failed on its"),
        (constant, "never vary"),
    ] {
        let report =
            Desk::with(&skill).assess("--fail-above 1 --tier output --policy standard --exposure open", 1).await;
        assert_has(json!([report["skipped"], report["gaps"]]), reason);
        assert_has(&report["advice"][0], "Nothing could be measured");
        assert!(
            report["leakage"].is_null()
                && report["clone_curves"].as_object().unwrap().values().all(|it| *it == json!({"passive": []}))
        );
    }
}

#[tokio::test]
async fn a_crash_on_probes_fails_the_gate_and_a_cloned_field_is_not_hidden_by_the_mean() {
    let script = "import json, sys, zlib\nfor line in sys.stdin:\n    \
        case = json.loads(line)\n    assert case in json.load(open('known.json'))\n    \
        print(json.dumps({'high': case['n'] > 50, 'shard': zlib.crc32(line.encode()) % 7, 'zone': case['zone']}))";
    let skill = measurable_skill(150);
    let known = format!("[{}]", String::from_utf8_lossy(&skill.0["cases.jsonl"]).trim().replace('\n', ","));
    let skill = skill.with("grade.py", script).with("known.json", known).with("result.json", r#"{"type": "object"}"#);
    let report = Desk::with(&skill)
        .assess("--tier output --exposure sealed --policy standard --decisions 100 --fail-above 0.9", 1)
        .await;
    assert!(report["leakage"].as_f64() < Some(0.9));
    assert_has(&report["gaps"], "failed on most calls of the fixed strategy");
    assert_has(&report["advice"], "The field high of grade is cloned at");
}

#[tokio::test]
async fn a_wrong_request_names_its_cause_and_writes_nothing() {
    let desk =
        Desk::with(&open_skill().with("mine/tasks.toml", "")).add(&Files::default().with("bad.toml", "\n[limit]"));
    for (flags, code, cause) in [
        ("--policy bad.toml", 1, "line 2"),
        ("--policy none", 1, "neither a policy file"),
        ("--exposure sealed", 1, "needs an operation"),
        ("--held-out skill/mine", 1, "inside the skill's folder"),
        ("--held-out missing", 1, "missing"),
        ("--trials 0", 1, "from 1 to 20"),
        ("--fail-above 80", 2, "from 0 to 1"),
        ("--tier all", 2, "differential"),
    ] {
        let finished = run(&mut desk.command(flags)).await;
        assert_eq!(finished.code, Some(code), "{flags}");
        assert_has(finished.stderr, cause);
    }
    let inside =
        run(skillkeep(&["assess", ".", "--out", "reports/new"]).current_dir(desk.0.path().join("skill"))).await;
    assert_has(inside.stderr, "inside the skill's folder");
    assert_has(run(&mut skillkeep(&["assess", "http://127.0.0.1:9/v1", "--out", "out"])).await.stderr, "there is no");
    assert!(!desk.0.path().join("out").exists());
}
