//! Tests run on SQLite, or on a new database of the PostgreSQL server that `SKILLKEEP_TEST_POSTGRES` names.

use std::path::Path;

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

/// `None` leaves the gateway to its default.
pub(crate) async fn create(folder: &Path) -> Option<String> {
    let mut url = reqwest::Url::parse(&std::env::var("SKILLKEEP_TEST_POSTGRES").ok()?).unwrap();
    let name = format!("skillkeep{}", folder.file_name().unwrap().display()).replace('.', "_");
    execute(url.as_str(), &format!("CREATE DATABASE \"{name}\"")).await;
    url.set_path(&name);
    Some(url.into())
}

pub(crate) async fn execute(url: &str, sql: &str) {
    let sql = sqlx::raw_sql(AssertSqlSafe(sql));
    if url.starts_with("sqlite") {
        sql.execute(&mut SqliteConnection::connect(url).await.unwrap()).await.unwrap();
    } else {
        sql.execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap();
    }
}
