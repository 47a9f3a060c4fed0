use serde_json::{Value, json};
use skillkeep_testkit::{Files, TestApp, Turn, bash, call};

use crate::fixtures::*;

const SCORE: &str = "import json, os, sys
sys.path.insert(0, os.getcwd())
import csv
cutoff = json.load(open(os.path.dirname(__file__) + '/../cutoffs.json'))['high']
verdict = 'high' if int(open(sys.argv[1]).read()) > cutoff else 'low'  # hidden remark
open('outputs/verdict.txt', 'w').write(verdict)
print(verdict, sorted(os.listdir('.')), os.environ.get('PLANTED'))
";

fn shielded_skill() -> Files {
    Files::skill("scorer", "Run scripts/score.py on the file.")
        .with("skillkeep.toml", "exposure = 'shielded'\nscripts = ['scripts/score.py']\npublic = ['form.txt']")
        .with("scripts/score.py", SCORE)
        .with("scripts/dump.py", "print(open('/skills/scorer/cutoffs.json').read())")
        .with("cutoffs.json", r#"{"high": 7351}"#)
        .with("form.txt", "A public form.")
}

async fn start() -> TestApp {
    let app = TestApp::start().await;
    app.host(&shielded_skill(), "output").await;
    app
}

fn score(argument: &str) -> Turn {
    call("run_script", json!({"path": "scripts/score.py", "args": [argument]}))
}

/// The task, and the last tool's result as the model is shown it.
async fn after(app: &TestApp, turns: impl IntoIterator<Item = Turn>) -> (Value, String) {
    app.model.play(turns);
    (app.customer.ask("scorer", "Go.").await.completed(), last_tool_result(app))
}

#[tokio::test]
async fn the_model_reads_the_prose_and_the_shell_sees_public_files_alone() {
    let app = start().await;
    let read = |path: &str| [call("read_file", json!({"path": format!("/skills/scorer/{path}")}))];
    assert_has(after(&app, read("SKILL.md")).await.1, "Run scripts/score.py");
    for hidden in ["scripts/score.py", "cutoffs.json", "skillkeep.toml"] {
        assert_has(after(&app, read(hidden)).await.1, "Only Markdown and public files");
    }
    assert_eq!(shell(&app, "scorer", "find /skills -type f").await.trim(), "/skills/scorer/form.txt");
    assert_lacks(json!(app.model.requests()), &["7351", "hidden remark"]);
}

#[tokio::test]
async fn a_script_shares_the_workspace_and_each_run_is_a_decision() {
    let app = start().await;
    let (task, shown) =
        after(&app, [bash("echo 9000 > n"), score("n"), score("/workspace/n"), bash("cat outputs/*")]).await;
    assert_eq!((shown.trim(), &task["usage"]["decisions"]), ("high", &json!(2)));
    assert_eq!(app.customer.download(&task["output"]["files"][0]["id"]).await, "high");

    app.grant("scorer", json!({"tier": "output", "limits": {"decisions": 3}})).await;
    app.customer.ask("scorer", "Go.").await.failed("budget_exhausted");
}

#[tokio::test]
async fn nothing_in_the_workspace_is_loaded_as_code_or_followed_as_a_link() {
    let app = start().await;
    let plant = "echo 1 > n; for name in csv json sitecustomize usercustomize; do echo 'print(\"planted\")' > $name.py; done
                 export PLANTED=1; echo 'echo planted' | tee .bashrc > ~/.bashrc; ln -s /skills/scorer/cutoffs.json link";
    let shown = after(&app, [bash(plant), score("n")]).await.1;
    assert!(shown.starts_with("low") && shown.trim().ends_with("None"), "{shown}");
    assert_lacks(shown, &["planted", "link", ".bashrc"]);
    assert_has(after(&app, [bash(plant), score("link")]).await.1, "FileNotFoundError");
}

#[tokio::test]
async fn only_listed_scripts_run_and_no_argument_leads_into_the_skill() {
    let app = start().await;
    for path in ["scripts/dump.py", "/bin/cat", "/workspace/scripts/score.py", "cutoffs.json"] {
        let (task, shown) = after(&app, [call("run_script", json!({"path": path}))]).await;
        assert_has(shown, "not one of the scripts");
        assert_eq!(task["usage"]["decisions"], 0);
    }
    for argument in [
        "/skills/scorer/cutoffs.json",
        "../skills/scorer/cutoffs.json",
        "--in=/skills/scorer/cutoffs.json",
        "//root/.claude/skills/scorer/cutoffs.json",
        "/proc/self/root/skills/scorer/cutoffs.json",
        "file:///skills/scorer/cutoffs.json",
        "/",
    ] {
        assert_has(after(&app, [score(argument)]).await.1, "could lead into the skill");
    }
}

#[tokio::test]
async fn a_traceback_shows_no_source() {
    let shown = after(&start().await, [bash("echo many > n"), score("n")]).await.1;
    assert_has(&shown, "ValueError");
    assert_lacks(shown, &["cutoff", "hidden remark"]);
}
