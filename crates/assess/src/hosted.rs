//! Assessments of hosted skills. Each runs on a private gateway too, so it leaves no mark on the skill's real grants.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use skillkeep_store::{MAX_OPEN_ASSESSMENTS, Skill, SkillVersion, Store, StoredAssessment, Tokens};
use skillkeep_tasks::{Code, Gateway, Problem, Result, Tasks, policy_text};
use tokio::runtime::Handle;
use tokio::task::{JoinSet, spawn_blocking};

use crate::error::invalid;
use crate::{
    Assessment, Entry, Equipment, HeldOut, NamedPolicy, Options, Progress, Record, Report, Stop, Subject, assess,
};

const POLL: Duration = Duration::from_secs(1);
/// Each is another vendor's, so that a long one does not keep all others waiting.
const AT_ONCE: usize = 2;
/// Customers' tasks share the machine and the provider.
const JOBS: usize = 2;

/// What is stored of a request. Its policies are as they stood, so that a later change cannot mix into a resumed run.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub options: Options,
    /// The id of one of the vendor's files.
    pub held_out: Option<String>,
    policy_texts: Vec<String>,
}

#[derive(Clone)]
struct Keeper(Arc<Claim>);

struct Claim {
    tasks: Tasks,
    claimed: StoredAssessment,
    /// How far it is, and the tokens that are not yet in the ledger.
    state: Mutex<(Progress, Tokens)>,
}

fn too_many() -> Problem {
    let message =
        format!("You have {MAX_OPEN_ASSESSMENTS} assessments queued or running. Wait for one, or delete one.");
    Problem { retry_after_seconds: Some(60), ..Code::RateLimited.because(message) }
}

impl Order {
    /// Checks all that can be checked now, and queues it. Check that the caller owns the skill first.
    pub async fn place(
        tasks: &Tasks,
        skill: &Skill,
        version: i64,
        options: Options,
        held_out: Option<String>,
    ) -> Result<StoredAssessment> {
        let (store, options) = (&tasks.gateway.store, options.settle(&*tasks.package(&skill.id, version).await?)?);
        let mut order = Self { options, held_out, policy_texts: Vec::new() };
        for name in &order.options.policies {
            order.policy_texts.push(policy_text(store, &skill.vendor_id, name).await.map_err(|it| it.at("policies"))?);
        }
        order.read_held_out(store, &skill.vendor_id).await?;
        store.add_assessment(skill, version, &order).await?.ok_or_else(too_many)
    }

    /// Goes on with one that failed or ran out of tokens. The budget covers what was spent already.
    pub async fn resume(store: &Store, ended: &StoredAssessment, token_budget: Option<u64>) -> Result<()> {
        if !ended.status.has_ended() || ended.report::<Report>(store)?.is_some_and(|report| report.complete) {
            return Err(
                Code::InvalidRequest.because("Only an assessment that failed or ran out of tokens can be resumed.")
            );
        }
        let mut order: Self = ended.request(store)?;
        order.options.token_budget = token_budget.unwrap_or(order.options.token_budget);
        store.resume_assessment(ended, &order).await?.then_some(()).ok_or_else(too_many)
    }

    async fn read_held_out(&self, store: &Store, vendor_id: &str) -> Result<Option<HeldOut>> {
        let Some(id) = &self.held_out else { return Ok(None) };
        let file = store
            .file(vendor_id, id)
            .await?
            .ok_or_else(|| invalid("held_out", "`held_out` is not the id of one of your files."))?;
        let content = store.file_content(&file).await?;
        spawn_blocking(move || HeldOut::from_file(&file.name, content).map(Some)).await?
    }

    async fn prepare(self, tasks: &Tasks, claimed: &StoredAssessment) -> Result<Assessment> {
        let store = &tasks.gateway.store;
        let version =
            store.version(&claimed.skill_id, claimed.version).await?.ok_or_else(|| Problem::not_found("version"))?;
        let (equipment, subject) = borrow(tasks, &version).await?;
        let held_out = self.read_held_out(store, &claimed.vendor_id).await?;
        let policies = self
            .options
            .policies
            .iter()
            .zip(self.policy_texts)
            .map(|(name, text)| NamedPolicy::new(name.clone(), text));
        Ok(Assessment {
            equipment,
            subject,
            policies: policies.collect::<Result<_>>()?,
            options: self.options,
            held_out,
            jobs: JOBS,
        })
    }
}

pub(crate) async fn borrow(tasks: &Tasks, version: &SkillVersion) -> Result<(Equipment, Subject)> {
    let Gateway { store, sandbox, model, agent_limits, .. } = &*tasks.gateway;
    let (package, dependencies) =
        (tasks.package(&version.skill_id, version.number).await?, store.dependencies(version).await?);
    Ok((
        Equipment { sandbox: sandbox.clone(), model: model.clone(), limits: *agent_limits },
        Subject { package, dependencies },
    ))
}

/// Takes up queued assessments until the gateway shuts down.
pub async fn keep_assessing(tasks: Tasks) {
    let (gateway, mut running) = (&tasks.gateway, JoinSet::new());
    while gateway.shutdown.run_until_cancelled(tokio::time::sleep(POLL)).await.is_some() {
        while running.try_join_next().is_some() {}
        // A failure is logged as it becomes a problem. The queue is tried again after the pause, and a lease runs out.
        if running.len() < AT_ONCE
            && let Ok(Some(claimed)) = gateway.store.claim_assessment().await.map_err(Problem::from)
        {
            running.spawn(work(Keeper(Arc::new(Claim { tasks: tasks.clone(), claimed, state: Mutex::default() }))));
        }
    }
    while running.join_next().await.is_some() {}
}

async fn work(keeper: Keeper) -> Result<()> {
    let Claim { tasks, claimed, .. } = &*keeper.0;
    let (store, stop, runtime) = (&tasks.gateway.store, tasks.gateway.shutdown.child_token(), Handle::current());
    let run = async {
        let assessment = claimed.request::<Order>(store)?.prepare(tasks, claimed).await?;
        let (finished, keeper, stop) = (store.assessment_steps(claimed).await?, keeper.clone(), stop.clone());
        // On a thread of its own, as it fits trees between its calls.
        spawn_blocking(move || runtime.block_on(Box::pin(assess(assessment, finished, &keeper, stop.cancelled()))))
            .await?
    };
    let (outcome, _) = tokio::join!(
        run.inspect(|_| stop.cancel()),
        stop.run_until_cancelled(keeper.keep_lease().inspect(|()| stop.cancel()))
    );
    keeper.meter().await?;
    Ok(match outcome {
        Ok(report) => store.finish_assessment(claimed, Ok(&report), report.complete).await,
        Err(Stop::Failed(problem)) => {
            store.finish_assessment(claimed, Err::<&Report, _>(&problem.to_json().to_string()), false).await
        }
        Err(Stop::Interrupted | Stop::TokensSpent) => store.requeue_assessment(claimed).await,
    }?)
}

impl Keeper {
    fn state(&self) -> MutexGuard<'_, (Progress, Tokens)> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn store(&self) -> &Store {
        &self.0.tasks.gateway.store
    }

    /// Returns when the assessment is deleted, or another worker has it.
    async fn keep_lease(&self) {
        loop {
            tokio::time::sleep(POLL).await;
            let progress = self.state().0.clone();
            if !self.store().renew_assessment(&self.0.claimed, &progress).await.map_err(Problem::from).unwrap_or(false)
            {
                return;
            }
        }
    }

    /// The tokens are the vendor's, as those of its own tasks are.
    async fn meter(&self) -> Result<()> {
        let (tokens, claimed) = (std::mem::take(&mut self.state().1), &self.0.claimed);
        if tokens.input + tokens.output > 0 {
            self.store().meter_apart(&claimed.skill_id, &claimed.vendor_id, tokens).await?;
        }
        Ok(())
    }
}

impl Record for Keeper {
    fn keep(&self, entry: Entry) -> LocalBoxFuture<'_, Result<()>> {
        let keeper = self.clone();
        // Or a tree that is fitted in mid-transaction would hold up every writer.
        let write = tokio::spawn(async move {
            keeper.meter().await?;
            Ok(keeper.store().add_assessment_step(&keeper.0.claimed, &entry.key, &entry).await?)
        });
        Box::pin(async { write.await? })
    }

    fn show(&self, progress: Progress) {
        self.state().0 = progress;
    }

    fn charge(&self, tokens: Tokens) {
        self.state().1 += tokens;
    }
}
