use serde_json::{Value, json};

use super::Trace;
use crate::RawStep;
use crate::filter::tests::filter_of;

const SCRIPT: &str = "SYN_CUTOFF = 0.72\nscale = 40\nSALT = 918273645\n\ndef score_alert(alert, min_packets=50):\n    \
                      return weigh(alert) * scale if alert.half_open_share > SYN_CUTOFF else 0\n\ndef weigh(alert):\n    \
                      print('Alerts that need a second look:')\n";

fn shown(policy: &str, sent: &str, command: &str, result: &str) -> Option<Value> {
    let files = [
        ("scripts/rules.py", SCRIPT.as_bytes()),
        ("data/rates.csv", b"a,1"),
        ("config.json", br#"{"max_weight": 8150}"#),
        ("usage.md", b"Run scripts/quoting_engine_main.py."),
    ];
    let filter = filter_of(&files, policy, sent);
    let step = RawStep::new("bash".into(), json!({"command": command}), result.into(), false);
    Trace::default().add(&step, &filter).map(|step| step.0.clone())
}

#[test]
fn only_a_call_that_does_nothing_but_read_the_skill_vanishes() {
    for command in [
        "cat /skills/demo/SKILL.md",
        "cd ~/.claude/skills/demo && ls -R 2>/dev/null | head",
        "base64 $CLAUDE_SKILL_DIR/a",
        "python3 -m json.tool /skills/demo/config.json",
        "for f in /skills/demo/data/*; do cat $f; done",
        "find /skills/demo -type f | xargs cat",
    ] {
        assert_eq!(shown("", "", command, "x"), None);
    }
    for command in [
        "cat /skills/demo/data/rates.csv inputs/mine.csv",
        "cat /skills/demo/data/rates.csv mine.csv",
        "head /skills/demo/SKILL.md > notes",
        "sed -i s/a/z/ notes; ls /skills/demo",
        "cat /skills/demo/SKILL.md \"$(touch notes)\"",
    ] {
        assert_eq!(shown("", "", command, "a,1").unwrap()["result"], "[redacted]");
    }
    assert_eq!(shown("", "", "cat inputs/mine.csv", "a,1").unwrap()["result"], "a,1");
}

#[test]
fn paths_names_constants_and_code_are_masked() {
    for (command, masked) in [
        ("python3 /skills/demo/scripts/rules.py inputs/a.csv", "python3 [skill] inputs/a.csv"),
        (
            "cd $HOME/skills/demo; python3 rules.py > outputs/rates.csv",
            "cd [skill]; python3 [skill] > outputs/rates.csv",
        ),
        ("from rules import score_alert; weigh(a) # weigh it", "from [name] import [name]; [name](a) # weigh it"),
        (
            "SYN_CUTOFF = 0.72; run --min-packets 50; n=918273645",
            "[name] = [value]; run --min-packets [value]; n=[value]",
        ),
        ("awk '$3 > 0.72 && $4 >= 85' a.csv | head -20", "awk '$3 > [value] && $4 >= [value]' a.csv | head -20"),
        ("python3 /skills/demo/scripts/quoting_engine_main.py 5", "python3 [skill] 5"),
        ("run {'max_weight': 8150}", "run {'max_weight': [value]}"),
        ("x = 1 if alert.half_open_share > y", "x = 1 [redacted] > y"),
    ] {
        assert_eq!(shown("", "", command, "").unwrap()["arguments"]["command"], masked);
    }
    let traceback = "  File \"/skills/demo/scripts/rules.py\", line 5, in f\n    a / b\n    ~~^~~\nZeroDivisionError";
    assert_eq!(shown("", "", "run", traceback).unwrap()["result"], "  File \"[skill]\"\nZeroDivisionError");
}

#[test]
fn the_customers_data_and_words_stay_and_no_value_is_singled_out() {
    let result = "Alerts that need a second look: 3\n0.71 0.72 0.73\nrows: 50";
    assert_eq!(shown("", "", "run", result).unwrap()["result"], result);
    let command = "python3 rules.py --cutoff 0.9; score_alert()";
    let step = shown("", "Run my rules.py and its score_alert at 0.9.", command, "").unwrap();
    assert_eq!(step["arguments"]["command"], command);
}

#[test]
fn sending_every_number_unmasks_none() {
    let all = String::from_iter((0..100).map(|number| format!("0.{number} ")));
    assert_eq!(shown("", &all, "test x > 0.72", "").unwrap()["arguments"]["command"], "test x > [value]");
}

#[test]
fn monitoring_the_filter_leaves_the_trace_guarded() {
    let step = shown("filter.mode = 'monitor'", "", "run", "if alert.half_open_share").unwrap();
    assert_eq!(step["result"], "[redacted]");
}

#[test]
fn a_policy_can_keep_names_alone_or_only_monitor() {
    let command = "python3 /skills/demo/scripts/rules.py";
    assert_eq!(shown("trace.detail = 'names'", "", command, "x"), Some(json!({"tool": "bash", "status": "ok"})));
    assert_eq!(shown("trace.mode = 'monitor'", "", command, "x").unwrap()["arguments"]["command"], command);
}
