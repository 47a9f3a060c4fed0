//! A package's detached signature. It covers the manifest, and so the signer, the version and the claims.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use skillkeep_package::{Package, SIGNATURE};
use skillkeep_store::Signed;

use crate::keys::{SECRET_PREFIX, SigningKey, is_signed};

const NEEDS_TRUST: &str = "A signed package needs `signer` and `version` under [trust] in skillkeep.toml.";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SignatureFile {
    public_key: String,
    signature: String,
}

/// SHA-256 of the name, and then of each path and its content in order, each after its length.
pub fn content_hash(package: &Package) -> String {
    let files = package
        .files
        .iter()
        .filter(|(path, _)| *path != SIGNATURE)
        .flat_map(|(path, file)| [path.as_bytes(), &file.bytes]);
    let parts = [package.card.name.as_bytes()].into_iter().chain(files);
    hex::encode(
        parts
            .fold(Sha256::new(), |hash, part| hash.chain_update((part.len() as u64).to_be_bytes()).chain_update(part))
            .finalize(),
    )
}

fn message(package: &Package) -> String {
    format!("skillkeep package 1\n{}", content_hash(package))
}

fn refuse_keys(package: &Package) -> Result<(), String> {
    let key = package.files.iter().find(|(_, file)| file.bytes.starts_with(SECRET_PREFIX.as_bytes()));
    key.map_or(Ok(()), |(path, _)| Err(format!("{path} is a secret signing key. Move it out of the skill.")))
}

/// The content of the signature's file.
pub fn sign(package: &Package, key: &SigningKey) -> Result<String, String> {
    package.trust.signer.as_ref().and(package.trust.version).ok_or(NEEDS_TRUST)?;
    refuse_keys(package)?;
    let file = SignatureFile { public_key: key.public_key(), signature: key.sign(&message(package)) };
    Ok(format!("{:#}\n", serde_json::json!(file)))
}

/// `None` if it is not signed. This says that the key signed it, not that the key is trusted.
pub fn verify(package: &Package) -> Result<Option<Signed>, String> {
    refuse_keys(package)?;
    let Some(file) = package.files.get(SIGNATURE) else { return Ok(None) };
    let SignatureFile { public_key, signature } = serde_json::from_str(&file.text())
        .map_err(|_| format!("{SIGNATURE} is not what `skillkeep skill sign` writes."))?;
    let (signer, number) = package.trust.signer.clone().zip(package.trust.version).ok_or(NEEDS_TRUST)?;
    if !is_signed(&public_key, &message(package), &signature) {
        return Err(format!(
            "The package has changed since it was signed: a file, its line endings or its name. Sign it again, or \
             remove {SIGNATURE}."
        ));
    }
    let (name, claim) = (package.card.name.clone(), package.trust.verification.as_str());
    Ok(Some(Signed { signer, public_key, name, number: number.into(), claim }))
}
