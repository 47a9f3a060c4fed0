use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Postgres(#[from] sqlx::Error),
    #[error("the database failed: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the database could not commit")]
    NotCommitted,
    #[error("the data folder failed: {0}")]
    Io(#[from] std::io::Error),
    #[error("the blob store failed: {0}")]
    Bucket(#[from] object_store::Error),
    #[error("{0}")]
    Settings(String),
    #[error(
        "the master key is not this store's. Set SKILLKEEP_MASTER_KEY to the one that it was made with, or last rotated to"
    )]
    WrongMasterKey,
    #[error("a stored value is damaged")]
    Damaged,
}

impl StoreError {
    /// Whether it is an outage, after which the same work may succeed.
    pub fn is_passing(&self) -> bool {
        match self {
            // The classes: connection, transaction rollback, resources such as disk, a shutdown, and I/O. And a standby.
            Self::Postgres(sqlx::Error::Database(error)) => error.code().is_some_and(|code| {
                ["08", "40", "53", "57", "58", "25006", "25P03"].iter().any(|it| code.starts_with(it))
            }),
            Self::Postgres(error) => {
                matches!(
                    error,
                    sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) | sqlx::Error::PoolTimedOut
                )
            }
            Self::Sqlite(error) => {
                matches!(
                    error.sqlite_error_code(),
                    Some(ErrorCode::DiskFull | ErrorCode::DatabaseBusy | ErrorCode::SystemIoFailure)
                )
            }
            Self::Io(error) => {
                matches!(error.kind(), std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded)
            }
            Self::NotCommitted | Self::Bucket(object_store::Error::Generic { .. }) => true,
            _ => false,
        }
    }
}

/// serde's messages quote the value, which may be hidden content.
impl From<serde_json::Error> for StoreError {
    fn from(_: serde_json::Error) -> Self {
        Self::Damaged
    }
}

/// So may a panic's.
impl From<tokio::task::JoinError> for StoreError {
    fn from(_: tokio::task::JoinError) -> Self {
        std::io::Error::other("a job stopped before its end").into()
    }
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
