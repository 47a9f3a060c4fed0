use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::blobs::{rename_durably, write_durably};
use crate::db::Db;
use crate::error::{Result, StoreError};
use crate::{Keyring, Store, StoreSettings, new_id};

const FILE_NAME: &str = "master.key";
/// Where the next key lies until the database has taken it.
const NEXT_FILE_NAME: &str = "master.key.next";

/// The key that wraps the data keys. It is never in the database.
#[derive(Clone)]
pub struct MasterKey(pub(crate) [u8; 32]);

pub struct Rotation {
    /// False if a gateway was running, which could not have read what a new data key encrypts.
    pub has_new_data_key: bool,
    /// Where the old key is now, if it was in the data folder and not in the settings.
    pub old_key_file: Option<PathBuf>,
}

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

    fn read(path: &Path) -> Result<Option<Self>> {
        match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => Self::from_base64(&text?).map(Some),
        }
    }

    fn write(&self, path: &Path) -> Result<()> {
        Ok(write_durably(path, format!("{}\n", BASE64_STANDARD.encode(self.0)).as_bytes())?)
    }

    pub(crate) fn in_folder(folder: &Path) -> Result<Option<Self>> {
        Self::read(&folder.join(FILE_NAME))
    }

    pub(crate) fn put_in_folder(&self, folder: &Path) -> Result<()> {
        self.write(&folder.join(FILE_NAME))
    }

    /// Reads the data folder's key, and makes one only for a store that holds nothing yet.
    pub(crate) fn from_folder(folder: &Path, store_is_new: bool) -> Result<Self> {
        // Or two that start at once could each make one.
        let lock = fs::File::open(folder).ok().filter(|folder| folder.lock().is_ok());
        let key = match Self::in_folder(folder)? {
            Some(key) => key,
            None if store_is_new => {
                let key = Self::random();
                key.put_in_folder(folder).map(|()| key)?
            }
            None => {
                return Err(StoreError::Settings(format!(
                    "this store needs its master key: set SKILLKEEP_MASTER_KEY, or put back {}",
                    folder.join(FILE_NAME).display()
                )));
            }
        };
        drop(lock);
        Ok(key)
    }
}

impl Store {
    /// A key that is kept in the data folder is replaced there, by a random one if none is given.
    pub async fn rotate_master_key(settings: StoreSettings, new_key: Option<MasterKey>) -> Result<Rotation> {
        let (folder, is_in_folder) = (settings.data_dir.clone(), settings.master_key.is_none());
        let unnamed = "the master key is a setting, so give the new one as SKILLKEEP_NEW_MASTER_KEY. `openssl rand \
            -base64 32` makes one";
        let new_key = new_key.or(is_in_folder.then(MasterKey::random)).ok_or(StoreError::Settings(unnamed.into()))?;
        let (store, next) = (Self::open(settings).await?, folder.join(NEXT_FILE_NAME));
        let solitude = store.db.keep_gateways_out().await?;
        let old_key_file = is_in_folder.then(|| folder.join(new_id("master.key.old")));
        if let Some(path) = &old_key_file {
            // It may be the only copy, and earlier backups need it.
            MasterKey::from_folder(&folder, false)?.write(path)?;
            new_key.write(&next)?;
        }
        store.keyring.rewrap(&store.db, &new_key, solitude.is_some(), store.now()).await?;
        if is_in_folder {
            rename_durably(&next, &folder.join(FILE_NAME))?;
        }
        Ok(Rotation { has_new_data_key: solitude.is_some(), old_key_file })
    }
}

/// For a rotation that was cut off after the database took the new key.
pub(crate) async fn finish_rotation(db: &Db, folder: &Path, now: i64) -> Result<Keyring> {
    let next = folder.join(NEXT_FILE_NAME);
    let keyring = Keyring::load(db, &MasterKey::read(&next)?.ok_or(StoreError::WrongMasterKey)?, now).await?;
    rename_durably(&next, &folder.join(FILE_NAME))?;
    Ok(keyring)
}
