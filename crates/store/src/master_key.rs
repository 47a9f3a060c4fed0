use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::NamedTempFile;

use crate::error::{Result, StoreError};

const FILE_NAME: &str = "master.key";

/// The key that wraps the data keys. It is never in the database.
pub struct MasterKey(pub(crate) [u8; 32]);

impl MasterKey {
    pub fn random() -> Self {
        Self(rand::random())
    }

    pub fn from_base64(text: &str) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| {
            StoreError::Settings("the master key must be 32 bytes as base64, as from `openssl rand -base64 32`".into())
        })
    }

    /// Reads the data folder's key, and makes one only for a store that holds nothing yet.
    pub(crate) fn from_folder(folder: &Path, store_is_new: bool) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        match fs::read_to_string(&path) {
            Ok(text) => Self::from_base64(&text),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            Err(_) if !store_is_new => Err(StoreError::Settings(format!(
                "this store needs its master key: set SKILLKEEP_MASTER_KEY, or put back {}",
                path.display()
            ))),
            Err(_) => {
                let key = Self::random();
                // A temporary file starts with mode 0600.
                let mut file = NamedTempFile::new_in(folder)?;
                writeln!(file, "{}", BASE64_STANDARD.encode(key.0))?;
                crate::blobs::persist(file, &path)?;
                Ok(key)
            }
        }
    }
}
