//! SQLite, with group commit: transactions are savepoints within a larger one, and share its flush to disk.
//!
//! Handing a statement to another thread costs more than a lookup by key does, so quick ones run where they are asked.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, Semaphore, watch};
use tokio::task::spawn_blocking;

use super::{Query, Rows, Value};
use crate::error::{Result, StoreError};

const SLOW_READERS: usize = 4;
const CACHED_STATEMENTS: usize = 256;
/// For a lock that another process holds.
const BUSY_TIME: Duration = Duration::from_secs(10);
/// How long a group stays open if nobody waits for it.
const IDLE_GROUP_TIME: Duration = Duration::from_millis(20);
/// How long it stays open for more to join, if the last flush kept others waiting.
const BUSY_GROUP_TIME: Duration = Duration::from_millis(1);
/// An acknowledged task must survive a power cut, and a deleted one must not lie in the file's free pages.
const WRITER_SETTINGS: &str = "PRAGMA journal_mode = wal; PRAGMA synchronous = full; PRAGMA secure_delete = on;
    PRAGMA foreign_keys = on; PRAGMA temp_store = memory; PRAGMA cache_size = -8192;
    PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 67108864";

pub(crate) struct Sqlite {
    pub path: PathBuf,
    readers: std::sync::Mutex<Vec<Connection>>,
    slow_readers: Arc<Semaphore>,
    writer: Arc<Mutex<Writer>>,
    /// Transactions asked for so far.
    asked: AtomicUsize,
}

struct Writer {
    connection: Connection,
    group: Option<Group>,
    was_busy: bool,
}

/// Dropping it tells its members that it has failed.
struct Group {
    is_durable: watch::Sender<bool>,
    awaited: Arc<Notify>,
}

/// A place in a group.
pub(crate) struct Membership {
    is_durable: watch::Receiver<bool>,
    awaited: Arc<Notify>,
}

/// Dropping it undoes it.
struct Savepoint {
    writer: OwnedMutexGuard<Writer>,
    is_open: bool,
}

pub(crate) struct SqliteTx {
    /// `None` while another thread has it.
    savepoint: Option<Savepoint>,
    membership: Membership,
    is_quick: bool,
}

fn connect(path: &Path, settings: &str) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIME)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // Or a statement is compiled again for each value that is bound to it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.execute_batch(settings)?;
    Ok(connection)
}

pub(super) fn run(connection: &Connection, Query { sql, args }: &Query) -> Result<Rows> {
    // To SQLite `$1` is a name, and `?1` a position.
    let mut statement = connection.prepare_cached(&sql.replace('$', "?"))?;
    for (position, value) in (1..=statement.parameter_count()).zip(args) {
        let value = match value {
            Value::Text(Some(text)) => ValueRef::Text(text.as_bytes()),
            Value::Integer(Some(number)) => ValueRef::Integer(*number),
            Value::Bytes(Some(bytes)) => ValueRef::Blob(bytes),
            _ => ValueRef::Null,
        };
        statement.raw_bind_parameter(position, value)?;
    }
    let (mut found, mut rows) = (Rows::default(), statement.raw_query());
    while let Some(row) = rows.next()? {
        if found.columns.is_empty() {
            found.columns = row.as_ref().column_names().map(str::to_owned).collect();
        }
        let value = |index| match row.get_ref(index)? {
            ValueRef::Null => Ok(Value::Text(None)),
            ValueRef::Text(_) => Ok(Value::Text(Some(row.get(index)?))),
            ValueRef::Integer(number) => Ok(Value::Integer(Some(number))),
            ValueRef::Blob(bytes) => Ok(Value::Bytes(Some(bytes.to_vec()))),
            ValueRef::Real(_) => Err(StoreError::Damaged),
        };
        found.values.push((0..found.columns.len()).map(value).collect::<Result<_>>()?);
    }
    Ok(Rows { changed: connection.changes(), ..found })
}

fn command(connection: &Connection, sql: &str) -> Result<()> {
    Ok(connection.prepare_cached(sql)?.raw_execute().map(drop)?)
}

impl Sqlite {
    pub(crate) async fn open(path: PathBuf) -> Result<Arc<Self>> {
        let (connection, path) = spawn_blocking(move || connect(&path, WRITER_SETTINGS).map(|it| (it, path))).await??;
        let writer = Arc::new(Mutex::new(Writer { connection, group: None, was_busy: false }));
        let slow_readers = Arc::new(Semaphore::new(SLOW_READERS));
        Ok(Arc::new(Self { path, readers: Default::default(), slow_readers, writer, asked: AtomicUsize::new(0) }))
    }

    pub(super) fn new_reader(&self) -> Result<Connection> {
        connect(&self.path, "PRAGMA query_only = on")
    }

    pub(super) fn read_here(&self, query: &Query) -> Result<Rows> {
        let readers = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = readers().pop();
        let reader = idle.map_or_else(|| self.new_reader(), Ok)?;
        let rows = run(&reader, query);
        readers().push(reader);
        rows
    }

    pub(super) async fn read(self: &Arc<Self>, query: Query) -> Result<Rows> {
        let (turn, sqlite) = (self.slow_readers.clone().acquire_owned().await, self.clone());
        spawn_blocking(move || (sqlite.read_here(&query), turn).0).await?
    }

    pub(super) async fn begin(self: &Arc<Self>, is_quick: bool) -> Result<SqliteTx> {
        self.asked.fetch_add(1, Ordering::Relaxed);
        let mut writer = self.writer.clone().lock_owned().await;
        let Writer { connection, group, was_busy } = &mut *writer;
        let group = match group {
            Some(group) => group,
            None => {
                command(connection, "BEGIN IMMEDIATE")?;
                let awaited = Arc::new(Notify::new());
                tokio::spawn(self.clone().flush(awaited.clone(), *was_busy));
                group.insert(Group { is_durable: watch::Sender::new(false), awaited })
            }
        };
        let membership = Membership { is_durable: group.is_durable.subscribe(), awaited: group.awaited.clone() };
        let savepoint = Savepoint { writer, is_open: true };
        command(&savepoint.writer.connection, "SAVEPOINT member")?;
        Ok(SqliteTx { savepoint: Some(savepoint), membership, is_quick })
    }

    pub(super) async fn checkpoint(&self) -> Result<()> {
        Ok(self.writer.lock().await.connection.execute_batch("PRAGMA wal_checkpoint(truncate)")?)
    }

    /// The lock is fair, so all who ask for it before this does are in the group.
    async fn flush(self: Arc<Self>, awaited: Arc<Notify>, was_busy: bool) {
        if tokio::time::timeout(IDLE_GROUP_TIME, awaited.notified()).await.is_ok() && was_busy {
            tokio::time::sleep(BUSY_GROUP_TIME).await;
        }
        let mut writer = self.writer.clone().lock_owned().await;
        let Some(group) = writer.group.take_if(|group| Arc::ptr_eq(&group.awaited, &awaited)) else { return };
        spawn_blocking(move || {
            let asked = self.asked.load(Ordering::Relaxed);
            let committed = command(&writer.connection, "COMMIT");
            writer.was_busy = self.asked.load(Ordering::Relaxed) > asked;
            if let Err(error) = &committed {
                tracing::error!(%error, "a commit failed");
                command(&writer.connection, "ROLLBACK").ok();
            }
            drop(writer);
            group.is_durable.send_replace(committed.is_ok());
        });
    }
}

impl Membership {
    pub(super) async fn until_durable(mut self) -> Result<()> {
        self.awaited.notify_one();
        self.is_durable.wait_for(|is_durable| *is_durable).await.map(drop).map_err(|_| StoreError::NotCommitted)
    }
}

impl Savepoint {
    /// A full disk can make SQLite undo the whole group. What came after that must not be stored by itself.
    fn connection(&self) -> Result<&Connection> {
        Some(&self.writer.connection).filter(|it| !it.is_autocommit()).ok_or(StoreError::NotCommitted)
    }
}

impl Drop for Savepoint {
    fn drop(&mut self) {
        let connection = &self.writer.connection;
        if self.is_open
            && command(connection, "ROLLBACK TO member").and_then(|()| command(connection, "RELEASE member")).is_err()
        {
            command(connection, "ROLLBACK").ok();
            self.writer.group = None;
        }
    }
}

impl SqliteTx {
    async fn apart<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let savepoint = self.savepoint.take().ok_or(StoreError::NotCommitted)?;
        let (done, savepoint) = spawn_blocking(move || (savepoint.connection().and_then(work), savepoint)).await?;
        self.savepoint = Some(savepoint);
        done
    }

    pub(super) async fn run(&mut self, query: Query) -> Result<Rows> {
        match &self.savepoint {
            Some(savepoint) if self.is_quick && query.is_small() => run(savepoint.connection()?, &query),
            _ => self.apart(move |connection| run(connection, &query)).await,
        }
    }

    pub(super) async fn run_script(&mut self, script: &'static str) -> Result<()> {
        self.apart(|connection| Ok(connection.execute_batch(script)?)).await
    }

    /// Frees the writer.
    pub(super) fn keep(self) -> Result<Membership> {
        let mut savepoint = self.savepoint.ok_or(StoreError::NotCommitted)?;
        command(savepoint.connection()?, "RELEASE member")?;
        savepoint.is_open = false;
        Ok(self.membership)
    }

    pub(super) fn undo(self) -> Membership {
        self.membership
    }
}
