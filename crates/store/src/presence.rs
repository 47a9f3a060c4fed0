//! Which processes are using a store, and what they tell each other.
//!
//! Each gateway holds a shared lock that ends with it, so one that gets it exclusively knows that it is alone.

use std::fs::{File, TryLockError};
use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::PgListener;
use tokio::time::timeout;

use crate::Store;
use crate::db::{Db, sql};
use crate::error::Result;

const CHANNEL: &str = "skillkeep";
const SILENCE_LIMIT: Duration = Duration::from_secs(10);

pub struct Presence {
    lock: Lock,
    /// False from a lost connection until the next one has the lock.
    is_held: bool,
}

enum Lock {
    File(File),
    Postgres(Box<PgListener>),
}

impl Db {
    /// Returns whether the lock is held exclusively, or else not at all.
    async fn try_lock(&self) -> Result<(Lock, bool)> {
        match self {
            Self::Sqlite(sqlite) => {
                let file = File::create(sqlite.path.with_added_extension("lock"))?;
                match file.try_lock() {
                    Err(TryLockError::Error(error)) => Err(error.into()),
                    tried => Ok((Lock::File(file), tried.is_ok())),
                }
            }
            Self::Postgres(pool) => {
                let mut listener = connect(pool).await?;
                let try_lock = sqlx::query_scalar("SELECT pg_try_advisory_lock(hashtext('skillkeep gateways'))");
                let is_held = try_lock.fetch_one(&mut listener).await?;
                Ok((Lock::Postgres(Box::new(listener)), is_held))
            }
        }
    }

    /// `None` if one is running. It is for a command: on PostgreSQL it can last until the process ends.
    pub(crate) async fn keep_gateways_out(&self) -> Result<Option<Presence>> {
        self.try_lock().await.map(|(lock, is_held)| is_held.then_some(Presence { lock, is_held }))
    }
}

impl Store {
    /// With no other gateway, whatever was running has lost its worker, and need not wait for its lease to end.
    pub async fn join(&self) -> Result<Presence> {
        let (mut lock, is_alone) = self.db.try_lock().await?;
        if is_alone {
            let mut tx = self.db.begin().await?;
            sql!("UPDATE tasks SET lease_until = 1 WHERE lease_until > 0 AND status = 'running'")
                .execute(&mut tx)
                .await?;
            sql!("UPDATE assessments SET lease_until = 0 WHERE lease_until > 0").execute(&mut tx).await?;
            tx.commit().await?;
        }
        match &mut lock {
            Lock::File(file) => file.lock_shared()?,
            Lock::Postgres(listener) => {
                attend(listener).await?;
                if is_alone {
                    sqlx::query("SELECT pg_advisory_unlock(hashtext('skillkeep gateways'))")
                        .execute(&mut **listener)
                        .await?;
                }
            }
        }
        Ok(Presence { lock, is_held: true })
    }

    /// Whether processes can tell each other anything. Others find out by looking.
    pub fn carries_news(&self) -> bool {
        matches!(self.db, Db::Postgres(_))
    }

    /// Tells every process, in up to 8,000 bytes. It is no part of a change's own transaction, as PostgreSQL commits
    /// those that notify one at a time.
    pub async fn tell_all(&self, news: &str) -> Result<()> {
        sql!("SELECT CAST(pg_notify($1, $2) AS TEXT)", CHANNEL, news).all::<(String,)>(&self.db).await.map(drop)
    }
}

impl Presence {
    /// `None` when the connection was lost and is back, and news may have been missed. After an error, call it again.
    pub async fn next_news(&mut self, store: &Store) -> Result<Option<String>> {
        let (Lock::Postgres(listener), Db::Postgres(pool)) = (&mut self.lock, &store.db) else {
            return std::future::pending().await;
        };
        while self.is_held {
            self.is_held = match timeout(SILENCE_LIMIT, listener.try_recv()).await {
                Ok(Ok(Some(news))) => return Ok(Some(news.payload().to_owned())),
                Ok(_) => false,
                // A server that has failed over sends no word of it.
                Err(_) => timeout(SILENCE_LIMIT, sqlx::query("SELECT 1").execute(&mut **listener))
                    .await
                    .is_ok_and(|it| it.is_ok()),
            };
        }
        **listener = connect(pool).await?;
        attend(listener).await?;
        self.is_held = true;
        Ok(None)
    }
}

async fn connect(pool: &PgPool) -> Result<PgListener> {
    let mut listener = PgListener::connect_with(pool).await?;
    // Its own new connection would lack the lock.
    listener.eager_reconnect(false);
    Ok(listener)
}

async fn attend(listener: &mut PgListener) -> Result<()> {
    sqlx::query("SELECT pg_advisory_lock_shared(hashtext('skillkeep gateways'))").execute(&mut *listener).await?;
    Ok(listener.listen(CHANNEL).await?)
}
