//! A run's way out of its sandbox: its level, its state folder, and its calls on the gate.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::BoxFuture;
use serde_json::Value;
use skillkeep_agent::{Outside, Recall, RunError};
use skillkeep_package::{Action, Level, Package, PackageFile};
use skillkeep_sandbox::paths::STATE_FOLDER;
use skillkeep_sandbox::{MAX_STATE_BYTES, MAX_STATE_FILES, StateFiles};
use skillkeep_store::{Content, Lease, SkillVersion, StateCommit};
use skillkeep_trust::{Gate, GateError, Mismatch, earned_level};

use super::Job;
use super::filtering::{Matter, Told, filtered};
use crate::catalog::Guarded;
use crate::findings::Report;
use crate::problem::as_store_error;
use crate::{Gateway, Problem, Result, Terms};

/// What a task on a skill with actions or state starts from.
pub(super) struct Footing {
    version: SkillVersion,
    level: Level,
    folder_id: String,
    state: StateFiles,
    pub recall: Recall,
    /// The steps that earlier attempts showed the customer.
    pub steps_sent: usize,
}

pub(super) struct Passage<'a> {
    gateway: &'a Gateway,
    job: &'a Arc<Job>,
    footing: &'a Footing,
    gate: Gate<'a>,
    state: Mutex<StateFiles>,
    told: tokio::sync::Mutex<Told>,
}

impl Footing {
    pub(super) async fn read(gateway: &Gateway, lease: &Lease, terms: &Terms, package: &Package) -> Result<Self> {
        let store = &gateway.store;
        let version =
            store.version(&lease.skill_id, lease.version).await?.ok_or_else(|| Problem::not_found("version"))?;
        let recall = store.task_content(&lease.id, Content::Recall).await?;
        let mut footing = Self {
            level: earned_level(store, &version).await?,
            version,
            folder_id: terms.grant_id.clone().unwrap_or(lease.skill_id.clone()),
            state: StateFiles::new(),
            recall: recall.map(|it| Recall::decrypt(&store.keyring, &lease.id, &it)).transpose()?.unwrap_or_default(),
            steps_sent: store.steps_sent(&lease.id).await? as usize,
        };
        // A run that clashed over state is run again, but what it had sent could not be taken back.
        if package.has_state && !package.actions.is_empty() && !store.hold_state(lease, &footing.folder_id).await? {
            return Err(Problem::interrupted());
        }
        if package.has_state {
            // Before the run too, or its own writes could cover the traces.
            if !footing.reconcile(gateway, lease, package).await? {
                footing.level = Level::Declared;
            }
            footing.state = store.state(&footing.folder_id).await?;
        }
        Ok(footing)
    }

    /// False if a tested skill's state folder is not as the log has it. The skill is then no longer tested.
    pub(super) async fn reconcile(&self, gateway: &Gateway, lease: &Lease, package: &Package) -> Result<bool> {
        if self.level < Level::Tested || !package.has_state {
            return Ok(true);
        }
        let (held, logged) = gateway.store.take_stock(&self.folder_id, &lease.skill_id).await?;
        let Some(mismatch) = Mismatch::between(held.values(), logged.values()) else { return Ok(true) };
        gateway.store.set_verified(&self.version, false).await?;
        gateway.report(lease, true, Report::unreconciled(&mismatch)).await?;
        Ok(false)
    }

    /// The skill with its state as more hidden files, if it has any. Blocks while it indexes them.
    pub(super) fn guarded(&self, package: &Package) -> Result<Option<Guarded>> {
        if self.state.is_empty() {
            return Ok(None);
        }
        let mut with_state =
            package.with_exposure(package.exposure).map_err(|_| Problem::internal("a stored package is unreadable"))?;
        let file = |(path, content): (&String, &Vec<u8>)| {
            (format!("{STATE_FOLDER}/{path}"), PackageFile::new(content.clone(), false))
        };
        with_state.files.extend(self.state.iter().map(file));
        Guarded::of(&Arc::new(with_state)).map(Some)
    }
}

fn stopped(error: GateError) -> RunError {
    match error {
        GateError::Suspended => RunError::Suspended,
        GateError::Denied => RunError::Denied,
        GateError::Store(error) => error.into(),
    }
}

impl<'a> Passage<'a> {
    /// `None` for a skill that keeps within its sandbox.
    pub(super) async fn open(gateway: &'a Gateway, job: &'a Arc<Job>) -> std::result::Result<Option<Self>, RunError> {
        let Some(footing) = &job.footing else { return Ok(None) };
        let gate = Gate::open(&gateway.store, &*gateway.world, &job.lease, &job.hosted.skill.package, footing.level);
        let (gate, state) = (gate.await.map_err(stopped)?, footing.state.clone().into());
        Ok(Some(Self { gateway, job, footing, gate, state, told: Default::default() }))
    }

    /// Before anything that could make the task run again.
    async fn keep_recall(&self) -> std::result::Result<(), RunError> {
        let (store, lease) = (&self.gateway.store, &self.job.lease);
        let is_kept = store.put_recall(lease, &self.footing.recall.encrypt(&store.keyring, &lease.id)?).await?;
        if is_kept { Ok(()) } else { Err(RunError::Suspended) }
    }

    async fn lets_out(&self, value: Value) -> std::result::Result<bool, RunError> {
        let told = &mut *self.told.lock().await;
        let may_leave =
            filtered(Matter::ActionArguments, self.gateway, self.job, told, move |pass| pass.lets_out(&value));
        Ok(may_leave.await.map_err(|problem| as_store_error(&problem))?)
    }

    /// For a run that has succeeded. `None` if it changed nothing.
    pub(super) async fn state_to_commit(&self) -> std::result::Result<Option<StateCommit>, RunError> {
        let left = std::mem::take(&mut *self.state.lock().unwrap_or_else(PoisonError::into_inner));
        if left == self.footing.state {
            return Ok(None);
        }
        // Approvers read the names, and one of them may be a customer.
        let changed = self.footing.state.iter().filter(|(path, old)| left.get(*path) != Some(old));
        let shows_names = self.lets_out(changed.map(|(path, _)| path.as_str()).collect()).await?;
        self.keep_recall().await?;
        let changes = self.gate.change_state(&self.footing.state, &left, shows_names).await.map_err(stopped)?;
        Ok(Some(StateCommit {
            folder_id: self.footing.folder_id.clone(),
            changes,
            limits: (MAX_STATE_FILES, MAX_STATE_BYTES),
        }))
    }
}

impl Outside for Passage<'_> {
    fn act<'a>(
        &'a self,
        action: &'a Action,
        arguments: &'a Value,
    ) -> BoxFuture<'a, std::result::Result<Value, RunError>> {
        Box::pin(async move {
            let may_leave = self.lets_out(arguments.clone()).await?;
            self.keep_recall().await?;
            self.gate.act(action, arguments, !may_leave).await.map_err(stopped)
        })
    }

    fn state(&self) -> &Mutex<StateFiles> {
        &self.state
    }

    fn recall(&self) -> &Recall {
        &self.footing.recall
    }
}
