//! Runs one SQL text on either database.

use std::time::Duration;

use sqlx::migrate::Migrator;
use sqlx::postgres::PgRow;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow, SqliteSynchronous};
use sqlx::{FromRow, PgPool, Postgres, Sqlite, SqlitePool, Transaction};

use crate::error::Result;

static MIGRATOR: Migrator = sqlx::migrate!("../../migrations");
const SQLITE_READERS: u32 = 4;

pub(crate) enum Db {
    /// SQLite has one writer. Queueing for a single connection is fairer and faster than its busy loop.
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
    },
    Postgres(PgPool),
}

pub(crate) enum Tx {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

impl Db {
    pub(crate) async fn sqlite(options: SqliteConnectOptions) -> Result<Self> {
        let options = options
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // An acknowledged task must survive a power cut.
            .synchronous(SqliteSynchronous::Full)
            // Or a deleted task would lie in the file's free pages.
            .pragma("secure_delete", "on")
            .busy_timeout(Duration::from_secs(10));
        let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        let writer = pool(1).connect_with(options.clone()).await?;
        MIGRATOR.run(&writer).await?;
        Ok(Self::Sqlite { readers: pool(SQLITE_READERS).connect_lazy_with(options.pragma("query_only", "on")), writer })
    }

    pub(crate) async fn postgres(url: &str) -> Result<Self> {
        let pool = PgPool::connect(url).await?;
        MIGRATOR.run(&pool).await?;
        Ok(Self::Postgres(pool))
    }

    /// Every write goes through a transaction.
    pub(crate) async fn begin(&self) -> Result<Tx> {
        Ok(match self {
            Self::Sqlite { writer, .. } => Tx::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
            Self::Postgres(pool) => Tx::Postgres(pool.begin().await?),
        })
    }
}

impl Tx {
    pub(crate) async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(tx) => Ok(tx.commit().await?),
            Self::Postgres(tx) => Ok(tx.commit().await?),
        }
    }
}

pub(crate) enum Target<'a> {
    Db(&'a Db),
    Tx(&'a mut Tx),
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

/// A bound value. A null keeps its type, as PostgreSQL needs.
pub(crate) enum Arg<'a> {
    Text(Option<&'a str>),
    Integer(Option<i64>),
    Bytes(Option<&'a [u8]>),
}

macro_rules! arg_from {
    ($($source:ty => |$value:ident| $arg:expr;)+) => {
        $(impl<'a> From<$source> for Arg<'a> {
            fn from($value: $source) -> Self {
                $arg
            }
        })+
    };
}

arg_from! {
    &'a str => |text| Arg::Text(Some(text));
    &'a String => |text| Arg::Text(Some(text));
    Option<&'a str> => |text| Arg::Text(text);
    i64 => |number| Arg::Integer(Some(number));
    Option<i64> => |number| Arg::Integer(number);
    &'a crate::Ciphertext => |content| Arg::Bytes(Some(&content.0));
    Option<&'a crate::Ciphertext> => |content| Arg::Bytes(content.map(|content| content.0.as_slice()));
}

pub(crate) struct Query<'a> {
    pub sql: &'static str,
    pub args: Vec<Arg<'a>>,
}

/// `sql!("… $1 … $2", first, second)`. The text is a constant, so values can only be bound.
macro_rules! sql {
    ($sql:expr $(, $arg:expr)* $(,)?) => {
        $crate::db::Query { sql: $sql, args: vec![$($crate::db::Arg::from($arg)),*] }
    };
}
pub(crate) use sql;

pub(crate) trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

macro_rules! bound {
    ($query:expr, $args:expr) => {
        $args.into_iter().fold($query, |query, arg| match arg {
            // PostgreSQL refuses a NUL, which a caller can put in any name or id that is looked up.
            Arg::Text(text) => query.bind(text.map(|text| text.replace('\0', "\u{fffd}"))),
            Arg::Integer(number) => query.bind(number),
            Arg::Bytes(bytes) => query.bind(bytes),
        })
    };
}

impl Query<'_> {
    /// Returns the number of rows changed.
    pub(crate) async fn execute(self, tx: &mut Tx) -> Result<u64> {
        Ok(match tx {
            Tx::Sqlite(tx) => bound!(sqlx::query(self.sql), self.args).execute(&mut **tx).await?.rows_affected(),
            Tx::Postgres(tx) => bound!(sqlx::query(self.sql), self.args).execute(&mut **tx).await?.rows_affected(),
        })
    }

    pub(crate) async fn all<'t, T: Row>(self, target: impl Into<Target<'t>>) -> Result<Vec<T>> {
        macro_rules! fetch {
            ($executor:expr) => {
                Ok(bound!(sqlx::query_as(self.sql), self.args).fetch_all($executor).await?)
            };
        }
        match target.into() {
            Target::Db(Db::Sqlite { readers, .. }) => fetch!(readers),
            Target::Db(Db::Postgres(pool)) => fetch!(pool),
            Target::Tx(Tx::Sqlite(tx)) => fetch!(&mut **tx),
            Target::Tx(Tx::Postgres(tx)) => fetch!(&mut **tx),
        }
    }

    pub(crate) async fn optional<'t, T: Row>(self, target: impl Into<Target<'t>>) -> Result<Option<T>> {
        Ok(self.all(target).await?.pop())
    }

    pub(crate) async fn one<'t, T: Row>(self, target: impl Into<Target<'t>>) -> Result<T> {
        self.optional(target).await?.ok_or(sqlx::Error::RowNotFound.into())
    }
}
