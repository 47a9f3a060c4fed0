use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tokio::process::Command;

pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The binary, with none of the developer's own settings.
pub fn skillkeep(arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO_BIN_EXE_skillkeep").expect("cargo names the binary"));
    let inherited = std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("SKILLKEEP_"));
    command.args(arguments).env_clear().envs(inherited).env("NO_PROXY", "127.0.0.1").kill_on_drop(true);
    command
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The folder of the Python that has the clients in tests/clients/requirements.txt. They are installed at first use.
pub fn python_tools() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let made = std::process::Command::new("make").args(["--silent", "clients"]).current_dir(repository()).status();
        assert!(made.unwrap().success(), "`make clients` failed");
        repository().join("target/clients/bin")
    });
    &FOLDER
}

pub async fn run(command: &mut Command) -> Finished {
    let output = tokio::time::timeout(crate::PATIENCE, command.output()).await.unwrap().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Whether any process has `marker` in its command line.
pub fn is_running(marker: &str) -> bool {
    count_running(marker) > 0
}

/// A command line has a NUL after each word.
pub fn count_running(marker: &str) -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|it| std::fs::read_to_string(it.path().join("cmdline")).ok())
        .filter(|line| line.contains(marker))
        .count()
}
