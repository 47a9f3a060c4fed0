//! Reads whole tables as they all were at one moment, while others go on writing.

use rusqlite::Connection;
use sqlx::{Postgres, Transaction};

use super::{Db, Query, Rows, Value, postgres, sqlite};
use crate::error::Result;

/// A row can hold megabytes.
const ROWS_AT_ONCE: usize = 200;

/// It blocks on SQLite, so it is for commands and not for a gateway.
pub(crate) enum Snapshot {
    Sqlite { connection: Connection, last_rowid: Value },
    Postgres { tx: Transaction<'static, Postgres>, is_in_table: bool },
}

fn statement(sql: String) -> Query {
    Query { sql: sql.into(), args: Vec::new() }
}

impl Snapshot {
    pub(crate) async fn of(db: &Db) -> Result<Self> {
        Ok(match db {
            Db::Sqlite(sqlite) => {
                let connection = sqlite.new_reader()?;
                connection.execute_batch("BEGIN")?;
                Self::Sqlite { connection, last_rowid: 0.into() }
            }
            Db::Postgres(pool) => {
                let tx = pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
                Self::Postgres { tx, is_in_table: false }
            }
        })
    }

    /// The table's next rows. Read one table until this gives none, and then another.
    pub(crate) async fn next_rows(&mut self, table: &str) -> Result<Rows> {
        match self {
            Self::Sqlite { connection, last_rowid } => {
                let select =
                    format!("SELECT *, rowid FROM {table} WHERE rowid > $1 ORDER BY rowid LIMIT {ROWS_AT_ONCE}");
                let mut rows = sqlite::run(connection, &Query { sql: select.into(), args: vec![last_rowid.clone()] })?;
                *last_rowid = rows.values.iter_mut().fold(None, |_, row| row.pop()).unwrap_or(0.into());
                Ok(rows)
            }
            Self::Postgres { tx, is_in_table } => {
                if !*is_in_table {
                    postgres::execute(
                        &mut **tx,
                        statement(format!("DECLARE of_{table} CURSOR FOR SELECT * FROM {table}")),
                    )
                    .await?;
                }
                let rows =
                    postgres::fetch(&mut **tx, statement(format!("FETCH {ROWS_AT_ONCE} FROM of_{table}"))).await?;
                *is_in_table = !rows.values.is_empty();
                Ok(rows)
            }
        }
    }
}
