//! Copies a whole store, still encrypted. A backup is a data folder without its master key, so restoring one and moving
//! from SQLite to PostgreSQL are the same work.

use std::path::Path;

use crate::blobs::Blobs;
use crate::db::{Db, Query, Snapshot, Tx, Value, sql};
use crate::error::{Result, StoreError};
use crate::store::{create_private_folder, unix_time};
use crate::{Keyring, MasterKey, Store, StoreSettings};

/// Both databases allow some 32,000 values in a statement.
const MAX_VALUES: usize = 8_000;
const BLOBS_AT_ONCE: i64 = 1_000;
/// Each blob's id after `$1`, and whether it is a file's.
const NEXT_BLOBS: &str = "SELECT * FROM (
        SELECT id, CAST(1 AS BIGINT) AS is_file FROM files
        UNION ALL SELECT id, 0 FROM blob_marks
        UNION ALL SELECT package_blob, 0 FROM skill_versions
        UNION ALL SELECT dependencies_blob, 0 FROM skill_versions
    ) blobs WHERE id > $1 ORDER BY id LIMIT $2";

#[derive(Default)]
pub struct Copied {
    pub rows: u64,
    pub blobs: u64,
}

struct Place<'a> {
    db: &'a Db,
    blobs: &'a Blobs,
}

fn refusal<T>(message: impl Into<String>) -> Result<T> {
    Err(StoreError::Settings(message.into()))
}

impl Store {
    /// Gateways may go on running. The folder appears only once it is whole.
    pub async fn back_up(settings: StoreSettings, folder: &Path) -> Result<Copied> {
        settings.require_a_store().await?;
        let folder = std::path::absolute(folder)?;
        if folder.read_dir().map_or(folder.exists(), |mut entries| entries.next().is_some()) {
            return refusal(format!("{} exists already, and a backup never overwrites anything", folder.display()));
        }
        let ((db, blobs), parent) = (settings.connect().await?, folder.parent().unwrap_or(&folder));
        create_private_folder(parent)?;
        let unfinished = tempfile::Builder::new().prefix(".unfinished-backup").tempdir_in(parent)?;
        let (into, into_blobs) = StoreSettings::within(unfinished.path().join("backup")).connect().await?;
        into.migrate(db.migrate(0).await?).await?;
        let copied = copy(&Place { db: &db, blobs: &blobs }, &Place { db: &into, blobs: &into_blobs }, &into).await?;
        into.empty_its_log().await?;
        drop(into);
        crate::blobs::rename_durably(&unfinished.path().join("backup"), &folder)?;
        Ok(copied)
    }

    /// Into a store that holds nothing, from a backup or from the data folder of a gateway that has stopped.
    pub async fn restore(folder: &Path, settings: StoreSettings) -> Result<Copied> {
        let source = StoreSettings::within(folder.into());
        if source.require_a_store().await.is_err() {
            return refusal(format!("{} is neither a backup nor a data folder", folder.display()));
        }
        let (db, blobs) = source.connect().await?;
        let Some(_source_lock) = db.keep_gateways_out().await? else {
            return refusal(format!(
                "a gateway is using {}. Stop it first, or what it stores meanwhile would be lost",
                folder.display()
            ));
        };
        let (schema, own_key) = (db.migrate(0).await?, MasterKey::in_folder(&settings.data_dir)?);
        let Some(key) = settings.master_key.clone().or(own_key.clone()).or(MasterKey::in_folder(folder)?) else {
            return refusal(
                "a backup does not hold its master key. Set SKILLKEEP_MASTER_KEY, or put master.key in the data folder",
            );
        };
        Keyring::load(&db, &key, unix_time()).await?;
        let (into, into_blobs) = settings.connect().await?;
        let Some(_lock) = into.keep_gateways_out().await? else {
            return refusal("a gateway is using the store to restore into");
        };
        if into.migrate(schema).await? != schema || !Keyring::is_unset(&into).await? {
            return refusal("the store to restore into has been used. Name a new data folder, or an empty database");
        }
        if settings.master_key.is_none() && own_key.is_none() {
            key.put_in_folder(&settings.data_dir)?;
        }
        copy(&Place { db: &db, blobs: &blobs }, &Place { db: &into, blobs: &into_blobs }, &db).await
    }
}

/// All the rows arrive in one transaction, after their blobs. `sqlite` is whichever side can list the tables.
async fn copy(from: &Place<'_>, into: &Place<'_>, sqlite: &Db) -> Result<Copied> {
    // In the order in which they were made, so that each comes after those that it refers to.
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'migrations'
                  AND name NOT LIKE 'sqlite%' ORDER BY rowid";
    let tables: Vec<(String,)> = sql!(tables).all(sqlite).await?;
    let (mut snapshot, mut tx, mut copied) = (Snapshot::of(from.db).await?, into.db.begin().await?, Copied::default());
    if let Tx::Postgres(_) = tx {
        sql!("SET LOCAL idle_in_transaction_session_timeout = 0").execute(&mut tx).await?;
    }
    for (table,) in &tables {
        let types: Vec<(String,)> = sql!("SELECT type FROM pragma_table_info($1)", table).all(sqlite).await?;
        while let rows @ [_, ..] = &snapshot.next_rows(table).await?.values[..] {
            for rows in rows.chunks(MAX_VALUES / types.len()) {
                copied.rows += insertion(table, &types, rows).execute(&mut tx).await?;
            }
        }
    }
    drop(snapshot);
    copied.blobs = copy_blobs(from, into.blobs, &mut tx).await?;
    if let Tx::Postgres(_) = tx {
        sql!("ANALYZE").execute(&mut tx).await?;
    }
    tx.commit().await.map(|()| copied)
}

fn insertion(table: &str, types: &[(String,)], rows: &[Vec<Value>]) -> Query {
    let row = |first: usize| {
        format!("({})", Vec::from_iter((1..=types.len()).map(|it| format!("${}", first + it))).join(", "))
    };
    let places = Vec::from_iter((0..rows.len()).map(|index| row(index * types.len()))).join(", ");
    let typed = |(value, (kind,)): (&Value, &(String,))| match kind.as_str() {
        "BIGINT" if value.is_null() => Value::Integer(None),
        "BYTEA" if value.is_null() => Value::Bytes(None),
        _ => value.clone(),
    };
    let args = rows.iter().flat_map(|row| row.iter().zip(types).map(typed)).collect();
    Query { sql: format!("INSERT INTO {table} VALUES {places}").into(), args }
}

async fn copy_blobs(from: &Place<'_>, into: &Blobs, tx: &mut Tx) -> Result<u64> {
    let (mut count, mut last) = (0, String::new());
    while let ids @ [_, ..] = &sql!(NEXT_BLOBS, &last, BLOBS_AT_ONCE).all::<(String, i64)>(&mut *tx).await?[..] {
        for (id, is_file) in ids {
            last.clone_from(id);
            let is_kept = async || {
                sql!("SELECT id FROM files WHERE id = $1", id)
                    .optional::<(String,)>(from.db)
                    .await
                    .map(|it| it.is_some())
            };
            match from.blobs.get(id).await? {
                Some(content) => count += into.put(id, content).await.map(|()| 1)?,
                // It was deleted since the snapshot.
                None if *is_file == 1 && !is_kept().await? => {
                    sql!("DELETE FROM files WHERE id = $1", id).execute(tx).await.map(drop)?
                }
                None => {
                    return refusal(format!(
                        "the blob {id} is missing. If a skill was deleted meanwhile, run this again. A data folder whose \
                         blobs are elsewhere must be backed up first, with its SKILLKEEP_BLOB_URL"
                    ));
                }
            }
        }
    }
    Ok(count)
}
