use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use sqlx::sqlite::SqliteConnectOptions;

use crate::db::Db;
use crate::error::{Result, StoreError};
use crate::keyring::Keyring;
use crate::master_key::MasterKey;
use crate::retention::Retention;

const DATABASE_FILE: &str = "skillkeep.db";

pub struct StoreSettings {
    pub data_dir: PathBuf,
    pub database_url: Option<String>,
    pub blob_url: Option<String>,
    pub master_key: Option<MasterKey>,
    pub retention: Retention,
}

pub struct Store {
    pub keyring: Arc<Keyring>,
    pub retention: Retention,
    pub(crate) db: Db,
    pub(crate) blob_folder: PathBuf,
    pub(crate) clock: Box<dyn Fn() -> i64 + Send + Sync>,
}

impl StoreSettings {
    /// A store with all of its parts in the folder, which keeps everything.
    pub fn within(data_dir: PathBuf) -> Self {
        Self { data_dir, database_url: None, blob_url: None, master_key: None, retention: Retention::default() }
    }

    /// Whether these settings name a store that was already made, as far as can be told without connecting.
    pub fn name_a_store(&self) -> bool {
        self.database_url.is_some() || self.data_dir.join(DATABASE_FILE).exists()
    }
}

impl Store {
    /// Opens the store, making and migrating it as needed.
    pub async fn open(settings: StoreSettings) -> Result<Self> {
        let blob_folder = match settings.blob_url.as_deref().map(|url| url.strip_prefix("file://")) {
            None => settings.data_dir.join("blobs"),
            Some(Some(folder)) => folder.into(),
            Some(None) => return Err(StoreError::Settings("the blob URL must start with file://".into())),
        };
        create_private_folder(&settings.data_dir)?;
        create_private_folder(&blob_folder)?;
        let db = match settings.database_url.as_deref() {
            None => Db::sqlite(SqliteConnectOptions::new().filename(settings.data_dir.join(DATABASE_FILE))).await?,
            Some(url) if url.starts_with("sqlite:") => Db::sqlite(url.parse()?).await?,
            Some(url) if url.starts_with("postgres") => Db::postgres(url).await?,
            Some(_) => {
                return Err(StoreError::Settings("the database URL must start with sqlite: or postgres:".into()));
            }
        };
        let master_key = match settings.master_key {
            Some(key) => key,
            None => MasterKey::from_folder(&settings.data_dir, Keyring::is_unset(&db).await?)?,
        };
        let keyring = Arc::new(Keyring::load(&db, &master_key, unix_time()).await?);
        Ok(Self { keyring, retention: settings.retention, db, blob_folder, clock: Box::new(unix_time) })
    }

    /// Unix seconds.
    pub fn now(&self) -> i64 {
        (self.clock)()
    }
}

fn unix_time() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs().cast_signed())
}

fn create_private_folder(path: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
