use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::blobs::Blobs;
use crate::db::{Db, LATEST_SCHEMA, sql};
use crate::error::{Result, StoreError};
use crate::keyring::Keyring;
use crate::master_key::{MasterKey, finish_rotation};
use crate::retention::Retention;

const DATABASE_FILE: &str = "skillkeep.db";

pub struct StoreSettings {
    pub data_dir: PathBuf,
    pub database_url: Option<String>,
    pub blob_url: Option<String>,
    pub master_key: Option<MasterKey>,
    pub retention: Retention,
}

pub(crate) enum DatabasePlace {
    File(PathBuf),
    Postgres(String),
}

pub struct Store {
    pub keyring: Arc<Keyring>,
    pub retention: Retention,
    pub(crate) db: Db,
    pub(crate) blobs: Blobs,
    pub(crate) clock: Box<dyn Fn() -> i64 + Send + Sync>,
}

impl StoreSettings {
    /// A store with all of its parts in the folder, which keeps everything.
    pub fn within(data_dir: PathBuf) -> Self {
        Self { data_dir, database_url: None, blob_url: None, master_key: None, retention: Retention::default() }
    }

    fn database(&self) -> Result<DatabasePlace> {
        let Some(url) = &self.database_url else { return Ok(DatabasePlace::File(self.data_dir.join(DATABASE_FILE))) };
        match url.split_once(':') {
            Some(("sqlite", path)) => {
                Ok(DatabasePlace::File(path.strip_prefix("//").unwrap_or(path).split('?').take(1).collect()))
            }
            Some(("postgres" | "postgresql", _)) => Ok(DatabasePlace::Postgres(url.clone())),
            _ => Err(StoreError::Settings("the database URL must start with sqlite: or postgres:".into())),
        }
    }

    /// Connects, and makes only the folders and the file that it needs for that.
    pub(crate) async fn connect(&self) -> Result<(Db, Blobs)> {
        let place = self.database()?;
        // A replica has no folder of its own.
        if self.database_url.is_none() || self.blob_url.is_none() || self.master_key.is_none() {
            create_private_folder(&self.data_dir)?;
        }
        let blobs = Blobs::at(self.blob_url.as_deref(), &self.data_dir)?;
        Ok((Db::connect(&place).await?, blobs))
    }

    /// Opening would make an empty store in the place of one that was misnamed.
    pub async fn require_a_store(&self) -> Result<()> {
        let advice = match self.database()? {
            DatabasePlace::File(path) if path.exists() => return Ok(()),
            DatabasePlace::File(path) => {
                format!("there is no store at {}. Name its folder with --data-dir", path.display())
            }
            place => {
                let tables = sql!("SELECT CAST(to_regclass('data_keys') AS TEXT)");
                if let (Some(_),) = tables.one::<(Option<String>,)>(&Db::connect(&place).await?).await? {
                    return Ok(());
                }
                "there is no store in that database".to_owned()
            }
        };
        Err(StoreError::Settings(advice))
    }
}

impl Store {
    /// Opens the store, making and migrating it as needed.
    pub async fn open(settings: StoreSettings) -> Result<Self> {
        let (db, blobs) = settings.connect().await?;
        db.migrate(LATEST_SCHEMA).await?;
        let master_key = match &settings.master_key {
            Some(key) => key.clone(),
            None => MasterKey::from_folder(&settings.data_dir, Keyring::is_unset(&db).await?)?,
        };
        let keyring = match Keyring::load(&db, &master_key, unix_time()).await {
            Err(StoreError::WrongMasterKey) if settings.master_key.is_none() => {
                finish_rotation(&db, &settings.data_dir, unix_time()).await?
            }
            keyring => keyring?,
        };
        Ok(Self { keyring: Arc::new(keyring), retention: settings.retention, db, blobs, clock: Box::new(unix_time) })
    }

    /// Unix seconds.
    pub fn now(&self) -> i64 {
        (self.clock)()
    }

    pub async fn ping(&self) -> Result<()> {
        sql!("SELECT MAX(number) FROM migrations").one::<(i64,)>(self.db.quick()).await.map(drop)
    }
}

pub(crate) fn unix_time() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs().cast_signed())
}

pub(crate) fn create_private_folder(path: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
