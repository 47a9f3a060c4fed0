//! Each grant's state folder. Its files are kept apart from what the log says of them, so the two can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::db::{Target, Tx, sql};
use crate::error::{Result, StoreError};
use crate::{Ciphertext, Lease, Status, Store};

/// A task that waits for a folder looks again after this, even if nothing has woken it.
const MAX_WAIT_SECONDS: i64 = 60 * 60;

/// The digest of each file's path and content, by the digest of its path.
pub type Writes = BTreeMap<String, String>;

pub struct StateCommit {
    pub folder_id: String,
    pub changes: Vec<StateChange>,
    /// The most files, and bytes.
    pub limits: (usize, usize),
}

pub struct StateChange {
    pub path: String,
    /// As the run found it, and as it left it. `None` is no file.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// An overwrite or a deletion has one, approved.
    pub effect_id: Option<String>,
}

impl Store {
    fn state_name(&self, path: &str) -> Result<String> {
        self.keyring.digest("state path", path.as_bytes())
    }

    /// It stands for one write, or with no content for one deletion.
    pub fn state_digest(&self, path: &str, content: Option<&[u8]>) -> Result<String> {
        self.keyring.digest(&json!(["state", path, content.is_some()]).to_string(), content.unwrap_or_default())
    }

    /// Each row's name, with its path and content if it opens.
    async fn state_rows<'t>(
        &self,
        from: impl Into<Target<'t>>,
        folder_id: &str,
    ) -> Result<Vec<(String, Option<(String, Vec<u8>)>)>> {
        let rows: Vec<(String, Ciphertext)> =
            sql!("SELECT name, content FROM state_files WHERE folder_id = $1", folder_id).all(from).await?;
        let open = |name: &str, content: Ciphertext| {
            let plain = self.keyring.decrypt(&format!("{folder_id}/state/{name}"), &content).ok()?;
            let (path, content) = plain.split_at(plain.iter().position(|byte| *byte == 0)?);
            Some((str::from_utf8(path).ok()?.to_owned(), content[1..].to_vec()))
        };
        Ok(rows.into_iter().map(|(name, content)| (name.clone(), open(&name, content))).collect())
    }

    pub async fn state(&self, folder_id: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        self.state_rows(&self.db, folder_id)
            .await?
            .into_iter()
            .map(|(_, file)| file.ok_or(StoreError::Damaged))
            .collect()
    }

    /// Makes the folder if need be, queues this transaction behind all others on it, and returns what is logged.
    /// `None` if its grant or its skill has gone, and it with them.
    async fn lock_state(&self, tx: &mut Tx, folder_id: &str, skill_id: &str) -> Result<Option<Writes>> {
        let owner = match folder_id == skill_id {
            true => "UPDATE skills SET name = name WHERE id = $1 AND id = $2 AND deleted_at IS NULL",
            false => "UPDATE grants SET held_at = held_at WHERE skill_id = $1 AND id = $2 AND revoked_at IS NULL",
        };
        if sql!(owner, skill_id, folder_id).execute(tx).await? == 0 {
            return Ok(None);
        }
        let lock = "INSERT INTO state_folders VALUES ($1, $2, $3, NULL)
                    ON CONFLICT (id) DO UPDATE SET skill_id = $2 RETURNING logged";
        let context = format!("{folder_id}/logged");
        let (logged,): (Ciphertext,) =
            sql!(lock, folder_id, skill_id, &self.keyring.encrypt_json(&context, &Writes::new())?).one(tx).await?;
        self.keyring.decrypt_json(&context, &logged).map(Some)
    }

    fn logged_digest(&self, logged: &Writes) -> Result<String> {
        self.keyring.digest("state folder", &serde_json::to_vec(logged)?)
    }

    /// The audit chain gets its digest, so that it cannot be lost or wound back together with the files.
    async fn put_logged(&self, tx: &mut Tx, folder_id: &str, skill_id: &str, logged: &Writes) -> Result<()> {
        let content = self.keyring.encrypt_json(&format!("{folder_id}/logged"), logged)?;
        sql!("UPDATE state_folders SET logged = $2 WHERE id = $1", folder_id, &content).execute(tx).await?;
        let (vendor_id, detail) =
            (self.vendor_of(tx, skill_id).await?, json!({"skill_id": skill_id, "digest": self.logged_digest(logged)?}));
        self.audit_about(tx, &vendor_id, "state.stored", detail, Some(folder_id)).await
    }

    /// Gives the task the folder until it ends. False if another has it: this one is then queued until that one ends.
    pub async fn hold_state(&self, lease: &Lease, folder_id: &str) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        if !self.mark_for_effects(&mut tx, lease).await? {
            return Ok(false);
        }
        let hold = "UPDATE state_folders SET holder = $2 WHERE id = $1 AND COALESCE(holder, $2) = $2";
        let is_held = self.lock_state(&mut tx, folder_id, &lease.skill_id).await?.is_none()
            || sql!(hold, folder_id, &lease.id).execute(&mut tx).await? == 1;
        if !is_held {
            self.pause_task(&mut tx, lease, Status::Queued, self.now() + MAX_WAIT_SECONDS).await?;
        }
        tx.commit().await.map(|()| is_held)
    }

    /// As a task ends. It wakes the oldest that waits for the same folder, which will wake the next.
    pub(crate) async fn free_state(&self, tx: &mut Tx, task_id: &str) -> Result<()> {
        sql!("UPDATE state_folders SET holder = NULL WHERE holder = $1", task_id).execute(tx).await?;
        macro_rules! wake {
            ($locking:literal) => {
                concat!(
                    "UPDATE tasks SET lease_until = 0 WHERE id = (
                         SELECT id FROM tasks WHERE status = 'queued' AND lease_until + 0 > 0
                         AND (tenant_id, skill_id) = (SELECT tenant_id, skill_id FROM tasks WHERE id = $1)
                         ORDER BY id || '' LIMIT 1",
                    $locking,
                    ")"
                )
            };
        }
        // One that is locked is being ended or claimed, and will wake the next itself.
        let wake = if let Tx::Postgres(_) = tx { wake!(" FOR NO KEY UPDATE SKIP LOCKED") } else { wake!("") };
        sql!(wake, task_id).execute(tx).await.map(drop)
    }

    async fn write_state(&self, tx: &mut Tx, folder_id: &str, path: &str, content: Option<&[u8]>) -> Result<()> {
        let name = self.state_name(path)?;
        sql!("DELETE FROM state_files WHERE folder_id = $1 AND name = $2", folder_id, &name).execute(tx).await?;
        if let Some(content) = content {
            let content = self
                .keyring
                .encrypt(&format!("{folder_id}/state/{name}"), &[path.as_bytes(), b"\0", content].concat())?;
            sql!("INSERT INTO state_files VALUES ($1, $2, $3)", folder_id, &name, &content).execute(tx).await?;
        }
        Ok(())
    }

    /// Writes a file past the gate and the log. It is for the corpus of an exercise.
    pub async fn seed_state(&self, folder_id: &str, skill_id: &str, path: &str, content: &[u8]) -> Result<()> {
        let mut tx = self.db.begin().await?;
        self.lock_state(&mut tx, folder_id, skill_id).await?;
        self.write_state(&mut tx, folder_id, path, Some(content)).await?;
        tx.commit().await
    }

    /// False if another task has changed the folder in a way that this one did not reckon with.
    pub(crate) async fn commit_state(&self, tx: &mut Tx, lease: &Lease, commit: &StateCommit) -> Result<bool> {
        let StateCommit { folder_id, changes, limits } = commit;
        let Some(mut logged) = self.lock_state(tx, folder_id, &lease.skill_id).await? else { return Ok(true) };
        let mut files =
            BTreeMap::from_iter(self.state_rows(&mut *tx, folder_id).await?.into_iter().filter_map(|(_, file)| file));
        for change in changes {
            if files.remove(&change.path) != change.before {
                return Ok(false);
            }
            files.extend(change.after.clone().map(|content| (change.path.clone(), content)));
        }
        let folders =
            BTreeSet::from_iter(files.keys().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end])));
        if files.len() > limits.0
            || files.values().map(Vec::len).sum::<usize>() > limits.1
            || folders.iter().any(|it| files.contains_key(*it))
        {
            return Ok(false);
        }
        let vendor_id = self.vendor_of(tx, &lease.skill_id).await?;
        for StateChange { path, before, after, effect_id } in changes {
            let (name, digest) = (self.state_name(path)?, self.state_digest(path, after.as_deref())?);
            match (before, effect_id) {
                (None, _) => {
                    let detail = json!({"task_id": lease.id, "skill_id": lease.skill_id, "tenant_id": lease.tenant_id, "digest": digest});
                    self.audit(tx, &vendor_id, "state.created", detail).await?;
                }
                (Some(_), Some(id)) if self.execute_effect(tx, id, &digest).await? => {}
                _ => return Err(StoreError::Damaged),
            }
            logged.remove(&name);
            logged.extend(after.is_some().then_some((name, digest)));
            self.write_state(tx, folder_id, path, after.as_deref()).await?;
        }
        self.put_logged(tx, folder_id, &lease.skill_id, &logged).await.map(|()| true)
    }

    /// What the folder holds, and what the log says that it holds. From now on, the log is compared from what it holds.
    pub async fn take_stock(&self, folder_id: &str, skill_id: &str) -> Result<(Writes, Writes)> {
        let mut tx = self.db.begin().await?;
        let Some(mut logged) = self.lock_state(&mut tx, folder_id, skill_id).await? else {
            return Ok(Default::default());
        };
        let latest =
            sql!("SELECT detail FROM audit_records WHERE subject = $1 ORDER BY number DESC LIMIT 1", folder_id);
        if let Some((detail,)) = latest.optional::<(String,)>(&mut tx).await?
            && !detail.contains(&self.logged_digest(&logged)?)
        {
            logged.insert(String::new(), detail);
        }
        let mut held = Writes::new();
        for (name, file) in self.state_rows(&mut tx, folder_id).await? {
            let digest = file.map(|(path, content)| self.state_digest(&path, Some(&content))).transpose()?;
            held.insert(name.clone(), digest.unwrap_or(name));
        }
        if held != logged {
            self.put_logged(&mut tx, folder_id, skill_id, &held).await?;
            tx.commit().await?;
        }
        Ok((held, logged))
    }
}
