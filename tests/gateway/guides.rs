//! The guides' commands, run as they are printed.

use std::path::Path;

use skillkeep_testkit::{Files, TestApp, bash, python_tools, repository, run, say};
use tokio::process::Command;

use crate::fixtures::*;

/// Runs a page's `sh` and `python` blocks in one shell, but not one that starts a gateway or sets what the test does.
async fn follow(page: &str, app: &TestApp, key: &str) -> String {
    let (page, folder) = (std::fs::read_to_string(repository().join(page)).unwrap(), tempfile::tempdir().unwrap());
    Files::read(&repository().join("examples")).write(&folder.path().join("examples"));
    let blocks = lazy_regex::regex!(r"(?s)```(sh|python)\n(.*?)```").captures_iter(&page);
    let script = String::from_iter(
        blocks.filter(|block| !lazy_regex::regex_is_match!("skillkeep serve|make |…", &block[2])).map(|block| {
            if &block[1] == "sh" { block[2].to_owned() } else { format!("python - <<'END'\n{}END\n", &block[2]) }
        }),
    );
    let binary = Path::new(env!("CARGO_BIN_EXE_skillkeep")).parent().unwrap();
    let path = format!("{}:{}:{}", binary.display(), python_tools().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell.args(["-euo", "pipefail", "-c", &script]).current_dir(&folder).env_clear().kill_on_drop(true);
    let finished =
        run(shell.envs([("PATH", &*path), ("SKILLKEEP_URL", &app.operator.url), ("SKILLKEEP_API_KEY", key)])).await;
    assert_eq!(finished.code, Some(0), "{}{}", finished.stdout, finished.stderr);
    finished.stdout
}

#[tokio::test]
async fn the_readme_hosts_a_skill() {
    let app = TestApp::start().await;
    assert_has(follow("README.md", &app, &app.operator.key).await, "escalate");
}

#[tokio::test]
async fn the_vendors_guide_runs() {
    let app = TestApp::start().await;
    let printed = follow("docs/vendor-guide.md", &app, &app.operator.key).await;
    for part in [
        "The raw run",
        "Pushed refunds@2",
        "You are the vendor northwind",
        "review",
        ",northwind/refunds,1,1,0.052,EUR,",
    ] {
        assert_has(&printed, part);
    }
}

#[tokio::test]
async fn the_page_on_trust_takes_the_example_from_unverified_to_tested() {
    let app = TestApp::start().await;
    let printed = follow("docs/trust.md", &app, &app.operator.key).await;
    for part in ["executed: POST", "sealed and unverified", "declared", "is now `tested`"] {
        assert_has(&printed, part);
    }
}

#[tokio::test]
async fn the_customers_guide_runs() {
    let app = TestApp::start().await;
    for skill in ["alert-triage", "csv-report"] {
        app.host(&Files::example(skill), "output").await;
    }
    app.model.play([bash("echo 'By region' > outputs/report.md"), say("See report.md.")]);
    let printed = follow("docs/customer-guide.md", &app, &app.customer.key).await;
    for part in ["escalate", "See report.md.", "By region", "acme__alert-triage__triage", "TASKS LEFT"] {
        assert_has(&printed, part);
    }
}
