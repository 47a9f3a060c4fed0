//! PostgreSQL, through sqlx.

use std::time::Duration;

use sqlx::postgres::{PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, Column, Connection, PgExecutor, PgPool, Row, TypeInfo};

use super::{Query, Rows, Value};
use crate::error::Result;

const CONNECTIONS: u32 = 16;
const CONNECTION_WAIT: Duration = Duration::from_secs(10);
/// One that was in use a moment ago is not worth a round trip to check.
const TRUSTED_IDLE_TIME: Duration = Duration::from_secs(1);
/// A replica that has frozen must not keep a grant locked.
const SESSION_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '30s'";

pub(super) async fn connect(url: &str) -> Result<PgPool> {
    // The pool would only report that it timed out.
    sqlx::PgConnection::connect(url).await?.close().await?;
    let options = (PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(CONNECTION_WAIT))
        .test_before_acquire(false)
        .before_acquire(|connection, age| {
            Box::pin(async move { Ok(age.idle_for < TRUSTED_IDLE_TIME || connection.ping().await.is_ok()) })
        })
        .after_connect(|connection, _| {
            Box::pin(async { sqlx::query(SESSION_SETTINGS).execute(connection).await.map(drop) })
        });
    Ok(options.connect(url).await?)
}

fn bound(Query { sql, args }: Query) -> sqlx::query::Query<'static, sqlx::Postgres, sqlx::postgres::PgArguments> {
    args.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
        Value::Text(text) => query.bind(text),
        Value::Integer(number) => query.bind(number),
        Value::Bytes(bytes) => query.bind(bytes),
    })
}

fn values(row: &PgRow) -> Result<Vec<Value>> {
    let value = |(index, column): (usize, &sqlx::postgres::PgColumn)| {
        Ok(match column.type_info().name() {
            "INT8" => Value::Integer(row.try_get(index)?),
            "BYTEA" => Value::Bytes(row.try_get(index)?),
            _ => Value::Text(row.try_get(index)?),
        })
    };
    row.columns().iter().enumerate().map(value).collect()
}

pub(super) async fn fetch(executor: impl PgExecutor<'_>, query: Query) -> Result<Rows> {
    let rows = bound(query).fetch_all(executor).await?;
    let columns = rows.iter().take(1).flat_map(|row| row.columns()).map(|column| column.name().to_owned()).collect();
    Ok(Rows { columns, values: rows.iter().map(values).collect::<Result<_>>()?, changed: 0 })
}

pub(super) async fn execute(executor: impl PgExecutor<'_>, query: Query) -> Result<u64> {
    Ok(bound(query).execute(executor).await?.rows_affected())
}
