//! Brings a database's schema up to this release's.

use super::{Db, Tx, sql};
use crate::error::{Result, StoreError};

/// Once one is released, it is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("../../../../migrations/0001_initial.sql")];
pub(crate) const LATEST_SCHEMA: i64 = MIGRATIONS.len() as i64;

impl Db {
    /// Applies those that are missing, up to the numbered one, all or none. Returns the number that the schema then has.
    pub(crate) async fn migrate(&self, up_to: i64) -> Result<i64> {
        let mut tx = self.begin().await?;
        if let Tx::Postgres(_) = tx {
            // Replicas start at once.
            sql!("SELECT pg_advisory_xact_lock(hashtext('skillkeep migrations'))").execute(&mut tx).await?;
        }
        sql!("CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)").execute(&mut tx).await?;
        let (found,): (i64,) = sql!("SELECT COALESCE(MAX(number), 0) FROM migrations").one(&mut tx).await?;
        if found > LATEST_SCHEMA {
            return Err(StoreError::Settings(format!(
                "a newer release of Skillkeep has used this database: its schema is number {found}, and this release \
                 knows up to {LATEST_SCHEMA}. Upgrade, or restore a backup from before"
            )));
        }
        for (number, script) in (1..=up_to).zip(MIGRATIONS).filter(|(number, _)| *number > found) {
            match &mut tx {
                Tx::Sqlite(tx) => tx.run_script(script).await?,
                Tx::Postgres(tx) => sqlx::Executor::execute(&mut **tx, sqlx::raw_sql(script)).await.map(drop)?,
            }
            sql!("INSERT INTO migrations VALUES ($1)", number).execute(&mut tx).await?;
        }
        tx.commit().await.map(|()| found.max(up_to))
    }
}
