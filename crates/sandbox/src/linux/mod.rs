//! All that needs Linux.

mod process;
mod seccomp;
mod usage;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

pub(crate) use process::{Process, spawn};
use rustix::fs::StatVfsMountFlags;

use crate::error::{Result, SandboxError};

/// Root is exempt from the process limit, so a root gateway starts sandboxes as this id, which no system assigns.
const SANDBOX_ID: u32 = 60_999;

fn sandbox_id() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(SANDBOX_ID)
}

pub(crate) fn find_bubblewrap() -> Result<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join("bwrap")).find(|path| path.is_file()).ok_or_else(|| {
        let advice = "bubblewrap is not installed. Install it: apt-get install bubblewrap, or dnf install bubblewrap";
        SandboxError::Unusable(advice.to_owned())
    })
}

pub(crate) fn check_memory_backed(folder: &Path) -> Result<()> {
    if !rustix::fs::statfs(folder).is_ok_and(|system| system.f_type == libc::TMPFS_MAGIC) {
        return Err(SandboxError::Unusable(format!(
            "{} is not a memory-backed folder. Set SKILLKEEP_STAGE_DIR to one on a tmpfs",
            folder.display()
        )));
    }
    if rustix::fs::statvfs(folder).is_ok_and(|system| system.f_flag.contains(StatVfsMountFlags::NOEXEC)) {
        tracing::warn!(
            "{} is mounted noexec, so compiled dependencies and ./script calls will fail. Set SKILLKEEP_STAGE_DIR.",
            folder.display()
        );
    }
    Ok(())
}

/// Lets only the gateway and its sandboxes' user into a folder.
pub(crate) fn reserve_for_sandbox(folder: &Path) -> io::Result<()> {
    chown(folder, None, sandbox_id())?;
    fs::set_permissions(folder, Permissions::from_mode(if sandbox_id().is_some() { 0o710 } else { 0o700 }))
}

/// Makes a path within a reserved folder readable, whatever the umask.
pub(crate) fn open_to_sandbox(path: &Path, executable: bool) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(if executable { 0o755 } else { 0o644 }))
}

pub(crate) fn symlink(target: &str, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}
