#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the database could not be migrated: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("the data folder failed: {0}")]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Settings(String),
    #[error("the master key is not the one that this store was made with")]
    WrongMasterKey,
    #[error("a stored value is damaged")]
    Damaged,
}

/// serde's messages quote the value, which may be hidden content.
impl From<serde_json::Error> for StoreError {
    fn from(_: serde_json::Error) -> Self {
        Self::Damaged
    }
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
