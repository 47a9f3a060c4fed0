//! `skillkeep backup`, `restore` and `rotate-key`

use std::path::Path;

use anyhow::{Result, anyhow};
use secrecy::{ExposeSecret, SecretString};
use skillkeep_store::{Copied, MasterKey, Rotation, Store, StoreError};

use crate::output::print;
use crate::settings::{StoreArgs, given_secret};

/// The error's own message already holds its cause.
pub(crate) fn plain(error: StoreError) -> anyhow::Error {
    anyhow!("{error}")
}

pub(crate) async fn back_up(folder: &Path, store: StoreArgs) -> Result<()> {
    let settings = store.settings()?;
    let source = settings
        .database_url
        .as_ref()
        .map_or(settings.data_dir.display().to_string(), |_| "SKILLKEEP_DATABASE_URL".into());
    let Copied { rows, blobs } = Store::back_up(settings, folder).await.map_err(plain)?;
    print(&format!(
        "Backed up {rows} rows and {blobs} blobs from {source} to {}. It cannot be read without the master key, which \
         it does not hold.",
        folder.display()
    ))
}

pub(crate) async fn restore(folder: &Path, store: StoreArgs) -> Result<()> {
    let Copied { rows, blobs } = Store::restore(folder, store.settings()?).await.map_err(plain)?;
    print(&format!("Restored {rows} rows and {blobs} blobs."))
}

pub(crate) async fn rotate_key(new_key: Option<SecretString>, store: StoreArgs) -> Result<()> {
    let (new_key, settings) =
        (given_secret(new_key).map(|key| MasterKey::from_base64(key.expose_secret())), store.settings()?);
    settings.require_a_store().await.map_err(plain)?;
    let Rotation { has_new_data_key, old_key_file } =
        Store::rotate_master_key(settings, new_key.transpose()?).await.map_err(plain)?;
    let next = match old_key_file {
        Some(path) => format!("Back up the new master.key, and move the old one away from {}", path.display()),
        None => "Set SKILLKEEP_MASTER_KEY to the new one everywhere".to_owned(),
    };
    let data_key = match has_new_data_key {
        true => "What is stored from now on is under a new data key too.",
        false => {
            "A gateway is running, so the data key stays. It goes on working, and needs the new key at its next start."
        }
    };
    print(&format!("The master key is rotated. {next}. Earlier backups still need the old one.\n{data_key}"))
}
