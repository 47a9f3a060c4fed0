use serde_json::json;
use skillkeep_testkit::{Files, TestApp, bash, call, eventually, is_running, say};

use crate::fixtures::*;

#[tokio::test]
async fn the_sandbox_has_nothing_of_the_host() {
    let app = TestApp::with(&[("HOST_ONLY", "a host secret")]).await;
    app.host(&open_skill(), "output").await;
    app.host(&sealed_skill(), "output").await;
    grade(&app.customer, &[1]).await.completed();
    let shell = async |command: &str| shell(&app, "pricing", command).await;

    assert_lacks(shell("env; cat /proc/*/environ").await, &["host secret", "SKILLKEEP_"]);
    let host_paths =
        format!("ls -d {} /etc/shadow /home /sys /var 2>/dev/null; ls /skills", env!("CARGO_MANIFEST_DIR"));
    assert_eq!(shell(&host_paths).await, "pricing\n");
    assert_eq!(shell("ls -A /skills/pricing").await, "SKILL.md\nscripts\n");
    let status = shell("id -u; grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status").await;
    assert_eq!(status, "1000\nCapEff:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\n");
    assert_has(shell("unshare --user true").await, "Function not implemented");
    assert_eq!(shell("touch /skills/pricing/x /skills/x /usr/bin/x").await.matches("Read-only").count(), 3);

    // The model's server listens on the host's loopback.
    let port = reqwest::Url::parse(&app.model.url).unwrap().port().unwrap();
    assert_has(shell(&format!("echo > /dev/tcp/127.0.0.1/{port}")).await, "Connection refused");
    assert_eq!(shell("python3 -c 'import socket; print(socket.if_nameindex())'").await, "[(1, 'lo')]\n");
}

#[tokio::test]
async fn a_skill_is_found_where_instructions_expect_it() {
    let app = TestApp::start().await;
    let skill = Files::skill("paths", "Run {baseDir}/run.sh").with("run.sh", "#!/bin/sh\r\necho ran\r\n");
    app.host(&skill, "output").await;
    let places = ["/skills/paths", "/root/skills/paths", "~/.claude/skills/paths", "${CLAUDE_SKILL_DIR}"];
    assert_eq!(shell(&app, "paths", &places.map(|place| format!("{place}/run.sh;")).concat()).await, "ran\n".repeat(4));
    assert_eq!(shell(&app, "paths", "tail -1 /skills/paths/SKILL.md").await, "Run /skills/paths/run.sh\n");
}

#[tokio::test]
async fn files_last_between_calls_but_not_between_tasks() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let write = call("write_file", json!({"path": "/root/deep/a.txt", "content": "kept"}));
    app.model.play([write, call("read_file", json!({"path": "~/deep/a.txt"}))]);
    app.customer.ask("pricing", "Go.").await.completed();
    assert_eq!(last_tool_result(&app), "kept");
    assert_has(shell(&app, "pricing", "cat /root/deep/a.txt").await, "No such file");
}

#[tokio::test]
async fn links_and_special_files_are_never_followed() {
    let app = TestApp::start().await;
    app.host(&open_skill(), "output").await;
    let host_file = format!("{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
    let plant =
        format!("cd outputs; ln -s {host_file} host; ln -s /skills/pricing /root/dir; mkfifo pipe; ln -s . self");
    app.model.play([bash(&plant), call("read_file", json!({"path": "outputs/host"}))]);
    let request = json!({"skill": "pricing", "input": "Go.", "collect": ["/root/dir/scripts/quote.py"]});
    let task = app.customer.post("tasks", request).await.completed();
    assert_has(last_tool_result(&app), "No such file");
    assert_eq!(each(items(&task["output"]["files"]), "state"), ["withheld"; 4]);
}

#[tokio::test]
async fn the_model_is_told_of_a_limit_that_a_command_meets_and_can_go_on() {
    let limits =
        [("SKILLKEEP_MAX_DISK", "8MiB"), ("SKILLKEEP_MAX_PROCESSES", "16"), ("SKILLKEEP_MAX_MEMORY", "256MiB")];
    let app = TestApp::with(&limits).await;
    app.host(&open_skill(), "trace").await;
    let marker = format!("86400.{}2", app.gateway.pid());
    app.model.play([
        bash("cat /dev/zero > /tmp/full; rm /tmp/full"),
        bash("python3 -c 'bytearray(300 << 20)'"),
        bash("yes"),
        bash(&format!("exec python3 -c 'import subprocess\nwhile True: subprocess.Popen([\"sleep\", \"{marker}\"])'")),
        say("Went on."),
    ]);
    let task = app.customer.ask("pricing", "Go.").await.completed();
    let told = ["No space left", "MemoryError", "stopped after 4 MiB", "Resource temporarily unavailable"];
    each(items(&task["trace"]), "result").iter().zip(told).for_each(|(result, part)| assert_has(result, part));
    assert_eq!(task["output"]["text"], "Went on.");
    eventually("the task's processes ended", async || !is_running(&marker)).await;
}

#[tokio::test]
async fn processes_share_one_memory_limit() {
    let app = TestApp::with(&[("SKILLKEEP_MAX_MEMORY", "128MiB")]).await;
    app.host(&open_skill(), "output").await;
    app.model.play([bash(
        "for i in 1 2 3; do python3 -c 'import time; a = b\"x\" * (70 << 20); time.sleep(600)' & done; wait",
    )]);
    assert_has(&app.customer.ask("pricing", "Go.").await.failed("run_limit_reached")["error"], "memory");
}

#[tokio::test]
async fn a_hung_command_ends_with_its_tasks_time_or_with_the_gateway() {
    let mut app = TestApp::start().await;
    app.host(&open_skill().with("skillkeep.toml", "runtime.timeout = '1s'"), "output").await;
    app.host(&sealed_skill(), "output").await;
    let marker = format!("86400.{}3", app.gateway.pid());
    app.model.play([bash(&format!("setsid sleep {marker} & sleep {marker}"))]);
    assert_has(&app.customer.ask("pricing", "Go.").await.failed("run_limit_reached")["error"], "time");
    eventually("the task's processes ended", async || !is_running(&marker)).await;

    in_background(&app, "grader").await;
    eventually("the command started", async || is_running(&marker)).await;
    app.model.play([]);
    app.restart("KILL").await;
    eventually("the task's processes ended", async || !is_running(&marker)).await;
}

#[tokio::test]
async fn dependencies_are_installed_once_from_wheels_and_kept_from_the_twin() {
    let index = tempfile::tempdir().unwrap();
    let wheel = Files::default()
        .with("tariffs.py", "RATE = 19")
        .with("tariffs-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tariffs\nVersion: 1.0\n")
        .with("tariffs-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        .with("tariffs-1.0.dist-info/RECORD", "");
    let source = Files::default().with("unbuilt-1.0/setup.py", format!("open('{}/ran', 'w')", index.path().display()));
    let packages =
        Files::default().with("tariffs-1.0-py3-none-any.whl", wheel.zip()).with("unbuilt-1.0.zip", source.zip());
    packages.write(index.path());
    let mut app = TestApp::with(&[("PIP_NO_INDEX", "1"), ("PIP_FIND_LINKS", index.path().to_str().unwrap())]).await;

    let error =
        app.vendor.push(&open_skill().with("requirements.txt", "unbuilt")).await.refused(400, "invalid_package");
    assert_has(error, "no wheel for unbuilt");
    assert!(!index.path().join("ran").exists());
    app.host(&open_skill().with("requirements.txt", "tariffs>=1"), "differential").await;
    index.close().unwrap();
    app.restart("TERM").await;
    let import = [bash("python3 -c 'import tariffs; print(tariffs.RATE)'")];
    app.model.play(import.clone());
    app.model.play_twin(import);
    let task = app.customer.ask("pricing", "Go.").await.completed();
    assert_eq!(task["trace"][0]["result"], "19\n");
    assert_has(&task["twin"]["trace"][0]["result"], "ModuleNotFoundError");
}

#[tokio::test]
async fn a_skill_can_name_a_runtime_that_the_operator_adds() {
    let app = TestApp::with(&[("SKILLKEEP_RUNTIMES", "whole=/")]).await;
    let with_runtime = |lines: &str| open_skill().with("skillkeep.toml", format!("[runtime]\n{lines}"));
    for (lines, reason) in [
        ("name = 'gpu'", "default, whole"),
        ("programs = ['no-such-program']", "no-such-program"),
        ("memory = '1TiB'", "2048 MiB"),
    ] {
        assert_has(app.vendor.push(&with_runtime(lines)).await.refused(400, "invalid_package"), reason);
    }
    app.host(&with_runtime("name = 'whole'"), "output").await;
    app.host(&Files::skill("plain", ""), "output").await;
    assert_eq!(shell(&app, "pricing", "ls -d /usr/local").await, "/usr/local\n");
    assert_has(shell(&app, "plain", "ls -d /usr/local").await, "No such file");
}
