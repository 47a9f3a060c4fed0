//! Stands in for the Linux module on other systems, where no sandbox can start.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use tokio::io::Empty;

use crate::Limits;
use crate::error::{Result, SandboxError};

pub(crate) struct Process {
    pub stdin: Empty,
    pub stdout: Empty,
    pub stderr: Empty,
    pub watcher: Watcher,
}

pub(crate) struct Watcher;

impl Watcher {
    pub(crate) async fn exit_status(&mut self) -> Result<i32> {
        Err(needs_linux())
    }

    pub(crate) async fn stop(&mut self) -> Result<i32> {
        Err(needs_linux())
    }
}

fn needs_linux() -> SandboxError {
    let advice = "the sandbox needs Linux. Run the gateway in WSL 2 on Windows, or in a Linux virtual machine on a Mac";
    SandboxError::Unusable(advice.to_owned())
}

pub(crate) fn find_bubblewrap() -> Result<PathBuf> {
    Err(needs_linux())
}

pub(crate) fn spawn(_bubblewrap: &Path, _arguments: &[OsString], _limits: Limits) -> Result<Process> {
    Err(needs_linux())
}

pub(crate) fn check_memory_backed(_folder: &Path) -> Result<()> {
    Err(needs_linux())
}

pub(crate) fn reserve_for_sandbox(_folder: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn open_to_sandbox(_path: &Path, _executable: bool) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn symlink(_target: &str, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
