//! Runs one SQL text on either database.
//!
//! So that no two transactions wait for each other on PostgreSQL, each takes its locks in this order: an idempotency key,
//! a task, a grant, a state folder, a vendor, the ledger's row, and a customer.

mod migrations;
mod postgres;
mod snapshot;
mod sqlite;
mod value;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use migrations::LATEST_SCHEMA;
use serde::de::DeserializeOwned;
pub(crate) use snapshot::Snapshot;
use sqlite::{Membership, Sqlite, SqliteTx};
use sqlx::{PgPool, Postgres, Transaction};
pub(crate) use value::{Rows, Value};

use crate::error::{Result, StoreError};
use crate::store::DatabasePlace;

/// Writing more than this takes too long for an async thread.
const SMALL_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(crate) enum Db {
    Sqlite(Arc<Sqlite>),
    Postgres(PgPool),
}

/// Dropping it undoes it.
pub(crate) enum Tx {
    Sqlite(SqliteTx),
    Postgres(Transaction<'static, Postgres>),
}

/// A transaction that has taken its place before any that begins later, and is not yet durable.
#[must_use]
pub struct Staged(Stage);

enum Stage {
    Sqlite(Membership),
    Postgres(Option<Transaction<'static, Postgres>>),
}

pub(crate) enum Target<'a> {
    Db(&'a Db),
    /// For a statement that reads a few rows by an index.
    Quick(&'a Db),
    Tx(&'a mut Tx),
}

pub(crate) struct Query {
    pub sql: Cow<'static, str>,
    pub args: Vec<Value>,
}

/// `sql!("… $1 … $2", first, second)`. The text is a constant, so values can only be bound.
macro_rules! sql {
    ($sql:expr $(, $arg:expr)* $(,)?) => {
        $crate::db::Query { sql: std::borrow::Cow::Borrowed($sql), args: vec![$($crate::db::Value::from($arg)),*] }
    };
}
pub(crate) use sql;

impl Db {
    pub(crate) async fn connect(place: &DatabasePlace) -> Result<Self> {
        Ok(match place {
            DatabasePlace::File(path) => Self::Sqlite(Sqlite::open(path.clone()).await?),
            DatabasePlace::Postgres(url) => Self::Postgres(postgres::connect(url).await?),
        })
    }

    /// Leaves all of an SQLite database in its one file.
    pub(crate) async fn empty_its_log(&self) -> Result<()> {
        match self {
            Self::Sqlite(sqlite) => sqlite.checkpoint().await,
            Self::Postgres(_) => Ok(()),
        }
    }

    pub(crate) fn quick(&self) -> Target<'_> {
        Target::Quick(self)
    }

    /// Every write goes through a transaction.
    pub(crate) async fn begin(&self) -> Result<Tx> {
        self.begin_with(false).await
    }

    /// For one whose statements each touch a few rows by an index.
    pub(crate) async fn begin_quick(&self) -> Result<Tx> {
        self.begin_with(true).await
    }

    async fn begin_with(&self, is_quick: bool) -> Result<Tx> {
        Ok(match self {
            Self::Sqlite(sqlite) => Tx::Sqlite(sqlite.begin(is_quick).await?),
            Self::Postgres(pool) => Tx::Postgres(pool.begin().await?),
        })
    }
}

impl Tx {
    pub(crate) async fn commit(self) -> Result<()> {
        self.stage()?.commit().await
    }

    /// For what no caller is told of. It is durable a moment later, and before any later commit is.
    pub(crate) async fn commit_soon(mut self) -> Result<()> {
        match self {
            Self::Sqlite(tx) => tx.keep().map(drop),
            Self::Postgres(_) => {
                sql!("SET LOCAL synchronous_commit = off").execute(&mut self).await?;
                self.commit().await
            }
        }
    }

    pub(crate) fn stage(self) -> Result<Staged> {
        Ok(Staged(match self {
            Self::Sqlite(tx) => Stage::Sqlite(tx.keep()?),
            Self::Postgres(tx) => Stage::Postgres(Some(tx)),
        }))
    }

    /// What it read may not be durable, or be seen by others, until the result is committed.
    pub(crate) fn undo(self) -> Staged {
        Staged(match self {
            Self::Sqlite(tx) => Stage::Sqlite(tx.undo()),
            Self::Postgres(_) => Stage::Postgres(None),
        })
    }
}

impl Staged {
    pub async fn commit(self) -> Result<()> {
        match self.0 {
            Stage::Sqlite(membership) => membership.until_durable().await,
            Stage::Postgres(Some(tx)) => Ok(tx.commit().await?),
            Stage::Postgres(None) => Ok(()),
        }
    }
}

impl<'a> From<&'a Db> for Target<'a> {
    fn from(db: &'a Db) -> Self {
        Self::Db(db)
    }
}

impl<'a> From<&'a mut Tx> for Target<'a> {
    fn from(tx: &'a mut Tx) -> Self {
        Self::Tx(tx)
    }
}

impl Query {
    fn is_small(&self) -> bool {
        let bytes = |value: &Value| if let Value::Bytes(Some(bytes)) = value { bytes.len() } else { 0 };
        self.args.len() <= 32 && self.args.iter().map(bytes).sum::<usize>() <= SMALL_BYTES
    }

    /// Returns the number of rows changed.
    pub(crate) async fn execute(self, tx: &mut Tx) -> Result<u64> {
        match tx {
            Tx::Sqlite(tx) => Ok(tx.run(self).await?.changed),
            // Boxed, or every future that runs a statement would have room for it.
            Tx::Postgres(tx) => Box::pin(postgres::execute(&mut **tx, self)).await,
        }
    }

    pub(crate) async fn all<'t, T: DeserializeOwned>(self, target: impl Into<Target<'t>>) -> Result<Vec<T>> {
        self.rows(target.into()).await?.decode()
    }

    async fn rows(self, target: Target<'_>) -> Result<Rows> {
        match target {
            Target::Quick(Db::Sqlite(sqlite)) => sqlite.read_here(&self),
            Target::Db(Db::Sqlite(sqlite)) => sqlite.read(self).await,
            Target::Db(Db::Postgres(pool)) | Target::Quick(Db::Postgres(pool)) => {
                Box::pin(postgres::fetch(pool, self)).await
            }
            Target::Tx(Tx::Sqlite(tx)) => tx.run(self).await,
            Target::Tx(Tx::Postgres(tx)) => Box::pin(postgres::fetch(&mut **tx, self)).await,
        }
    }

    pub(crate) async fn optional<'t, T: DeserializeOwned>(self, target: impl Into<Target<'t>>) -> Result<Option<T>> {
        Ok(self.all(target).await?.pop())
    }

    pub(crate) async fn one<'t, T: DeserializeOwned>(self, target: impl Into<Target<'t>>) -> Result<T> {
        self.optional(target).await?.ok_or(StoreError::Damaged)
    }
}
