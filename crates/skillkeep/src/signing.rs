//! `skillkeep skill keygen` and `skillkeep skill sign`

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use skillkeep_package::{Package, SIGNATURE, Upload};
use skillkeep_trust::SigningKey;
use tempfile::NamedTempFile;

use crate::output::{print, remark};

pub(crate) fn keygen(path: &Path) -> Result<()> {
    let (text, failed) = (SigningKey::generate(), || format!("cannot write {}", path.display()));
    ensure!(!path.exists(), "{} exists already, and a key is never overwritten", path.display());
    // A temporary file starts with mode 0600.
    let mut file =
        NamedTempFile::new_in(std::path::absolute(path)?.parent().with_context(failed)?).with_context(failed)?;
    file.write_all(text.as_bytes())?;
    file.persist_noclobber(path).with_context(failed)?;
    remark(&format!(
        "Wrote {}. Keep it secret, and out of the skill. Give the operator its public key:",
        path.display()
    ));
    print(&read_key(path)?.public_key())
}

fn read_key(path: &Path) -> Result<SigningKey> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    SigningKey::parse(&text).with_context(|| format!("{} is not a key from `skillkeep skill keygen`", path.display()))
}

pub(crate) fn sign(folder: &Path, key_path: &Path) -> Result<()> {
    let (package, key) = (read_folder(folder)?, read_key(key_path)?);
    let signature = skillkeep_trust::sign(&package, &key).map_err(|reason| anyhow!(reason))?;
    let path = folder.join(SIGNATURE);
    fs::write(&path, signature).with_context(|| format!("cannot write {}", path.display()))?;
    print(&format!("Wrote {}, with the public key {}", path.display(), key.public_key()))
}

/// For a command that writes beside the skill's own files.
pub(crate) fn read_folder(folder: &Path) -> Result<Package> {
    let package = Package::read(&Upload::from_path(folder)?)?;
    ensure!(
        package.files.keys().all(|file| folder.join(file).exists()),
        "give the unpacked folder that holds the skill itself"
    );
    Ok(package)
}
