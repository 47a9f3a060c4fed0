//! Tests run on SQLite and a folder, unless `SKILLKEEP_TEST_POSTGRES` names a server and `SKILLKEEP_TEST_BUCKET` a bucket.

use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

/// A new database, and a new prefix in the bucket. `None` leaves that part in the data folder.
pub struct EmptyStore {
    pub database_url: Option<String>,
    blob_url: Option<String>,
}

impl EmptyStore {
    pub async fn create() -> Self {
        let (name, mut database_url) = (format!("test_{:x}", rand::random::<u64>()), None);
        if let Ok(server) = std::env::var("SKILLKEEP_TEST_POSTGRES") {
            execute(&server, &format!("CREATE DATABASE {name}")).await;
            database_url = Some(reqwest::Url::parse(&server).unwrap().join(&name).unwrap().into());
        }
        Self {
            database_url,
            blob_url: std::env::var("SKILLKEEP_TEST_BUCKET").ok().map(|bucket| format!("{bucket}/{name}")),
        }
    }

    /// `None` if they are in the data folder.
    pub(crate) async fn blobs(&self) -> Option<usize> {
        let (url, prefix) = self.blob_url.as_ref()?.rsplit_once('/')?;
        let bucket = AmazonS3Builder::from_env().with_url(url).build().unwrap();
        Some(bucket.list_with_delimiter(Some(&prefix.into())).await.unwrap().objects.len())
    }

    /// As environment variables.
    pub fn settings(&self) -> [(&'static str, &str); 2] {
        [("SKILLKEEP_DATABASE_URL", &self.database_url), ("SKILLKEEP_BLOB_URL", &self.blob_url)]
            .map(|(name, url)| (name, url.as_deref().unwrap_or_default()))
    }
}

pub(crate) async fn execute(url: &str, sql: &str) {
    if let Some(path) = url.strip_prefix("sqlite:") {
        rusqlite::Connection::open(path).unwrap().execute_batch(sql).unwrap();
    } else {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap();
    }
}

pub(crate) async fn count(url: &str, rows: &str) -> i64 {
    let sql = format!("SELECT COUNT(*) FROM {rows}");
    match url.strip_prefix("sqlite:") {
        Some(path) => rusqlite::Connection::open(path).unwrap().query_row(&sql, [], |row| row.get(0)).unwrap(),
        None => sqlx::query_scalar(AssertSqlSafe(sql))
            .fetch_one(&mut PgConnection::connect(url).await.unwrap())
            .await
            .unwrap(),
    }
}
