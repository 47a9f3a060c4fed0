//! Installs a version's Python dependencies, once, at upload. Wheels only: installing one runs none of its code.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tokio::process::Command;

use crate::error::{Result, SandboxError};
use crate::platform;

const HOST_PYTHON: &str = "/usr/bin/python3";
const MAX_INSTALL_TIME: Duration = Duration::from_secs(600);
const MAX_INSTALLED_BYTES: u64 = 1 << 30;

/// The installed packages as a tar.gz. `python_version` is that of a runtime other than the host's.
pub(crate) async fn install(requirements: &[String], python_version: Option<&str>) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let mut pip = Command::new(HOST_PYTHON);
    pip.args(["-I", "-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check", "--no-cache-dir"])
        .args(["--only-binary", ":all:", "--ignore-installed", "--target", "site"])
        .args(python_version.into_iter().flat_map(|version| ["--python-version", version]))
        .arg("--")
        .args(requirements)
        .current_dir(&folder)
        // pip keeps the operator's index and proxy settings, and gets none of our keys.
        .env_clear()
        .envs(
            std::env::vars_os().filter(|(name, _)| {
                ["SKILLKEEP_", "AWS_"].iter().all(|ours| !name.to_string_lossy().starts_with(ours))
            }),
        )
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let unfit = |reason: &str| SandboxError::Unfit(format!("The Python dependencies cannot be installed: {reason}."));
    let output = tokio::time::timeout(MAX_INSTALL_TIME, pip.output()).await;
    let output = output.map_err(|_| unfit("it takes more than the limit of 10 minutes"))??;
    if !output.status.success() {
        return Err(unfit(&explain(&String::from_utf8_lossy(&output.stderr))));
    }
    let packed =
        tokio::task::spawn_blocking(move || pack(&folder.path().join("site"))).await.map_err(io::Error::from)??;
    packed.ok_or_else(|| unfit("they are past the limit of 1 GiB"))
}

/// pip's own text may hold the address of the operator's index, so only known findings pass.
fn explain(stderr: &str) -> String {
    if let Some(wanted) =
        stderr.lines().find_map(|line| line.strip_prefix("ERROR: No matching distribution found for "))
    {
        format!("the operator's index has no wheel for {wanted}, or cannot be reached")
    } else if stderr.contains("ResolutionImpossible") {
        "their versions conflict, or one of them needs a package that has no wheel".to_owned()
    } else if stderr.contains("No module named pip") {
        "the gateway's host has no pip. The operator can install the package python3-pip".to_owned()
    } else {
        "pip failed. Check the list with `pip install --only-binary :all:`".to_owned()
    }
}

fn pack(site: &Path) -> io::Result<Option<Vec<u8>>> {
    // A requirement's marker can leave nothing to install.
    std::fs::create_dir_all(site)?;
    let sizes = walkdir::WalkDir::new(site).into_iter().map(|entry| Ok(entry?.metadata()?.len()));
    if sizes.sum::<io::Result<u64>>()? > MAX_INSTALLED_BYTES {
        return Ok(None);
    }
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.follow_symlinks(false);
    archive.append_dir_all(".", site)?;
    archive.into_inner()?.finish().map(Some)
}

pub(crate) fn unpack(archive: &[u8], site: &Path) -> io::Result<()> {
    tar::Archive::new(GzDecoder::new(archive)).unpack(site)?;
    for entry in walkdir::WalkDir::new(site) {
        let entry = entry?;
        if entry.file_type().is_file() {
            platform::open_to_sandbox(entry.path(), true)?;
        }
    }
    Ok(())
}
