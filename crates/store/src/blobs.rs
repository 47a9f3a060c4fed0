//! Large values, each an encrypted file or object named by its id.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::prefix::PrefixStore;
use object_store::{ObjectStoreExt, RetryConfig};
use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;

use crate::Ciphertext;
use crate::db::{Tx, sql};
use crate::error::{Result, StoreError};
use crate::store::{Store, create_private_folder};

const REMOVED_AT_ONCE: i64 = 500;
/// A caller is waiting.
const RETRY_TIME: Duration = Duration::from_secs(20);

pub(crate) enum Blobs {
    Folder(PathBuf),
    Bucket(PrefixStore<AmazonS3>),
}

impl Blobs {
    pub(crate) fn at(url: Option<&str>, data_dir: &Path) -> Result<Self> {
        let folder = match url.map(|url| url.split_once("://")) {
            None => data_dir.join("blobs"),
            Some(Some(("file", folder))) => folder.into(),
            Some(Some(("s3", place))) => {
                let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
                let retries = RetryConfig { retry_timeout: RETRY_TIME, max_retries: 5, ..RetryConfig::default() };
                let client = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retries).build()?;
                return Ok(Self::Bucket(PrefixStore::new(client, prefix)));
            }
            Some(_) => return Err(StoreError::Settings("the blob URL must start with s3:// or file://".into())),
        };
        create_private_folder(&folder)?;
        Ok(Self::Folder(folder))
    }

    pub(crate) async fn put(&self, id: &str, Ciphertext(content): Ciphertext) -> Result<()> {
        match self {
            Self::Bucket(bucket) => Ok(Box::pin(bucket.put(&id.into(), content.into())).await.map(drop)?),
            Self::Folder(folder) => {
                let path = folder.join(id);
                Ok(spawn_blocking(move || write_durably(&path, &content)).await??)
            }
        }
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Option<Ciphertext>> {
        let content = match self {
            Self::Bucket(bucket) => match Box::pin(bucket.get(&id.into())).await {
                Err(object_store::Error::NotFound { .. }) => return Ok(None),
                found => found?.bytes().await?.into(),
            },
            Self::Folder(folder) => match tokio::fs::read(folder.join(id)).await {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                found => found?,
            },
        };
        Ok(Some(Ciphertext(content)))
    }

    async fn remove(&self, id: &str) -> Result<()> {
        match self {
            Self::Bucket(bucket) => match Box::pin(bucket.delete(&id.into())).await {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                removed => Ok(removed?),
            },
            Self::Folder(folder) => match tokio::fs::remove_file(folder.join(id)).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                removed => Ok(removed?),
            },
        }
    }
}

impl Store {
    /// Finds a replica that has a folder of its own, or a bucket that is misnamed, before a customer does.
    pub async fn check_blobs(&self) -> Result<()> {
        let mark = || sql!("SELECT id FROM blob_marks");
        if mark().optional::<(String,)>(&self.db).await?.is_none() {
            let id = crate::new_id("mark");
            self.put_blob(&id, Vec::new()).await?;
            let mut tx = self.db.begin().await?;
            sql!("INSERT INTO blob_marks VALUES (1, $1) ON CONFLICT DO NOTHING", &id).execute(&mut tx).await?;
            tx.commit().await?;
        }
        let (id,): (String,) = mark().one(&self.db).await?;
        let elsewhere =
            "this database's blobs are not in this blob store. Replicas must share one: set SKILLKEEP_BLOB_URL";
        self.blobs.get(&id).await?.map(drop).ok_or(StoreError::Settings(elsewhere.into()))
    }

    pub(crate) async fn put_blob(&self, id: &str, plaintext: Vec<u8>) -> Result<()> {
        let (keyring, context) = (self.keyring.clone(), id.to_owned());
        self.blobs.put(id, spawn_blocking(move || keyring.encrypt(&context, &plaintext)).await??).await
    }

    pub(crate) async fn blob(&self, id: &str) -> Result<Vec<u8>> {
        let (content, keyring, id) =
            (self.blobs.get(id).await?.ok_or(StoreError::Damaged)?, self.keyring.clone(), id.to_owned());
        spawn_blocking(move || keyring.decrypt(&id, &content)).await?
    }

    /// Removes a blob that no row came to name. If that fails, only space is lost.
    pub async fn discard_blob(&self, id: &str) {
        self.blobs.remove(id).await.ok();
    }

    pub(crate) async fn condemn_blob(&self, tx: &mut Tx, id: &str) -> Result<()> {
        sql!("INSERT INTO condemned_blobs VALUES ($1)", id).execute(tx).await.map(drop)
    }

    pub(crate) async fn remove_condemned_blobs(&self) -> Result<()> {
        loop {
            let ids: Vec<(String,)> =
                sql!("SELECT id FROM condemned_blobs ORDER BY id LIMIT $1", REMOVED_AT_ONCE).all(&self.db).await?;
            if ids.is_empty() {
                return Ok(());
            }
            for (id,) in &ids {
                self.blobs.remove(id).await?;
            }
            let mut tx = self.db.begin().await?;
            for (id,) in &ids {
                sql!("DELETE FROM condemned_blobs WHERE id = $1", id).execute(&mut tx).await?;
            }
            tx.commit().await?;
        }
    }
}

/// It appears whole, with mode 0600, and survives a power cut: a row is about to depend on it.
pub(crate) fn write_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    rename_durably(&file.into_temp_path(), path)
}

pub(crate) fn rename_durably(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    match to.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
