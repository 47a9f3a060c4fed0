//! Large values, each an encrypted file named by its id.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;

use crate::db::{Tx, sql};
use crate::error::Result;
use crate::store::Store;

const REMOVED_AT_ONCE: i64 = 500;

impl Store {
    pub(crate) async fn put_blob(&self, id: &str, plaintext: Vec<u8>) -> Result<()> {
        let (keyring, folder, id) = (self.keyring.clone(), self.blob_folder.clone(), id.to_owned());
        let write = move || {
            let mut file = NamedTempFile::new_in(&folder)?;
            file.write_all(&keyring.encrypt(&id, &plaintext)?.0)?;
            Ok(persist(file, &folder.join(id))?)
        };
        spawn_blocking(write).await.map_err(io::Error::from)?
    }

    pub(crate) async fn blob(&self, id: &str) -> Result<Vec<u8>> {
        let (keyring, path, id) = (self.keyring.clone(), self.blob_folder.join(id), id.to_owned());
        spawn_blocking(move || keyring.decrypt(&id, &fs::read(path)?.into())).await.map_err(io::Error::from)?
    }

    /// Removes a blob that no row came to name. If that fails, only space is lost.
    pub async fn discard_blob(&self, id: &str) {
        tokio::fs::remove_file(self.blob_folder.join(id)).await.ok();
    }

    pub(crate) async fn condemn_blob(&self, tx: &mut Tx, id: &str) -> Result<()> {
        sql!("INSERT INTO condemned_blobs VALUES ($1)", id).execute(tx).await.map(drop)
    }

    pub(crate) async fn remove_condemned_blobs(&self) -> Result<()> {
        loop {
            let ids: Vec<(String,)> =
                sql!("SELECT id FROM condemned_blobs LIMIT $1", REMOVED_AT_ONCE).all(&self.db).await?;
            if ids.is_empty() {
                return Ok(());
            }
            for (id,) in &ids {
                match tokio::fs::remove_file(self.blob_folder.join(id)).await {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                    _ => {}
                }
            }
            let mut tx = self.db.begin().await?;
            for (id,) in &ids {
                sql!("DELETE FROM condemned_blobs WHERE id = $1", id).execute(&mut tx).await?;
            }
            tx.commit().await?;
        }
    }
}

/// Gives a finished file its name, durably: a row is about to depend on it.
pub(crate) fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
