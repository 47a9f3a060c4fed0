//! One bubblewrap process, and the task that watches it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::BufReader;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::oneshot;

use super::{sandbox_id, seccomp, usage};
use crate::Limits;
use crate::error::{Result, SandboxError};

const SECCOMP_FD: i32 = 3;
const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Process {
    pub stdin: ChildStdin,
    pub stdout: BufReader<ChildStdout>,
    pub stderr: ChildStderr,
    pub watcher: Watcher,
}

/// Dropping this ends every process in the sandbox.
pub(crate) struct Watcher {
    keep_running: Option<oneshot::Sender<()>>,
    status: Option<oneshot::Receiver<Result<i32>>>,
}

impl Watcher {
    pub(crate) async fn exit_status(&mut self) -> Result<i32> {
        self.status.take().ok_or(SandboxError::Broken)?.await.unwrap_or(Err(SandboxError::Broken))
    }

    pub(crate) async fn stop(&mut self) -> Result<i32> {
        self.keep_running = None;
        self.exit_status().await
    }
}

/// Call this from an async worker: `--die-with-parent` follows the thread, and those last as long as the gateway.
pub(crate) fn spawn(bubblewrap: &Path, arguments: &[OsString], limits: Limits) -> Result<Process> {
    let (filter, mut filter_writer) = io::pipe()?;
    filter_writer.write_all(seccomp::program()?)?;
    drop(filter_writer);
    let mut command = Command::new(bubblewrap);
    command.args(["--seccomp", &SECCOMP_FD.to_string()]).args(arguments).env_clear().current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
        .fd_mappings(vec![FdMapping { parent_fd: filter.into(), child_fd: SECCOMP_FD }])
        .map_err(io::Error::other)?;
    if let Some(id) = sandbox_id() {
        command.uid(id).gid(id);
    }
    let mut child = command.spawn()?;
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(SandboxError::Broken);
    };
    let ((keep_running, stop), (report, status)) = (oneshot::channel(), oneshot::channel());
    tokio::spawn(async move { report.send(watch(child, stop, limits).await) });
    let watcher = Watcher { keep_running: Some(keep_running), status: Some(status) };
    Ok(Process { stdin, stdout: BufReader::new(stdout), stderr, watcher })
}

/// The kernel limits each process's memory. Without a cgroup, only sampling can limit their sum.
async fn watch(mut child: Child, mut stop: oneshot::Receiver<()>, limits: Limits) -> Result<i32> {
    let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(SandboxError::Broken)?;
    let reason = loop {
        tokio::select! {
            status = child.wait() => return status?.code().ok_or(SandboxError::Broken),
            _ = &mut stop => break SandboxError::Broken,
            () = tokio::time::sleep(MEMORY_CHECK_INTERVAL) => {
                let used = tokio::task::spawn_blocking(move || usage::memory(pid, limits.disk)).await;
                if !used.is_ok_and(|used| used <= limits.memory) {
                    break SandboxError::OutOfMemory;
                }
            }
        }
    };
    // bubblewrap's child is the namespace's first process. The kernel ends all the others with it, and bubblewrap
    // then reaps it and exits. Before that child exists, the group is all there is.
    match usage::children(pid).first() {
        Some(first) => kill_process(*first, Signal::KILL),
        None => kill_process_group(pid, Signal::KILL),
    }
    .ok();
    child.wait().await?;
    Err(reason)
}
