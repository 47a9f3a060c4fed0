//! The service as faces see it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use skillkeep_agent::{AgentLimits, Model};
use skillkeep_package::Package;
use skillkeep_sandbox::{Command, Ending, Sandbox};
use skillkeep_store::{Effect, Lane, Page, Presence, Skill, SkillVersion, Store, Task};
use skillkeep_trust::{StandIns, World};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tracing::Instrument;

use crate::audit::Windows;
use crate::catalog::Catalog;
use crate::layer::Next;
use crate::plan::{Plan, Work};
use crate::signals::{self, Signals};
use crate::slots::Capacity;
use crate::submit::{self, RateLimiters, Submission};
use crate::worker::{self, Workers};
use crate::{Code, Courier, Problem, Publication, Repeats, Result, TaskRequest, TaskView, review, upkeep, webhooks};

/// What the stages share.
pub struct Gateway {
    pub store: Store,
    pub model: Option<Model>,
    pub courier: Courier,
    /// Where actions go: the courier, or in a rehearsal, stand-ins.
    pub(crate) world: Arc<dyn World>,
    pub sandbox: Arc<Sandbox>,
    pub agent_limits: AgentLimits,
    pub(crate) catalog: Catalog,
    pub(crate) rate_limiters: RateLimiters,
    pub(crate) windows: Windows,
    pub(crate) signals: Signals,
    pub(crate) workers: Workers,
    /// Cancelled once it takes up no more tasks.
    pub draining: CancellationToken,
    /// Cancelled once it hands back its tasks, and ends waits and streams.
    pub shutdown: CancellationToken,
}

#[derive(Clone)]
pub struct Tasks {
    pub gateway: Arc<Gateway>,
    submit: Next<Submission, String>,
}

impl Gateway {
    pub fn new(
        store: Store,
        sandbox: Arc<Sandbox>,
        model: Option<Model>,
        courier: Courier,
        agent_limits: AgentLimits,
        capacity: Capacity,
    ) -> Self {
        Self {
            store,
            model,
            world: Arc::new(courier.clone()),
            courier,
            sandbox,
            agent_limits,
            catalog: Catalog::new(),
            rate_limiters: RateLimiters::new(),
            windows: Windows::new(),
            signals: Signals::default(),
            workers: Workers::new(capacity),
            draining: CancellationToken::new(),
            shutdown: CancellationToken::new(),
        }
    }

    /// Its actions reach no network. The gate and the log work as ever.
    pub fn rehearsing(self, stand_ins: Arc<StandIns>) -> Self {
        Self { world: stand_ins, ..self }
    }

    pub fn require_model(&self) -> Result<&Model> {
        let missing = || {
            Code::ModelNotConfigured
                .because("This gateway has no model, so it serves only operations that run a script.")
        };
        self.model.as_ref().ok_or_else(missing)
    }
}

impl Tasks {
    /// With no workers it only takes requests, and leaves all other work to other processes.
    pub fn start(gateway: Gateway, presence: Presence) -> Self {
        let tasks = Self::start_workers_alone(gateway);
        // It outlasts the shutdown, as the others are to be told of the tasks that are handed back.
        tokio::spawn(signals::keep_in_touch(tasks.gateway.clone(), presence));
        if tasks.has_workers() {
            tasks.spawn(review::keep_reviewing(tasks.gateway.clone()));
            tasks.spawn(webhooks::keep_delivering(tasks.gateway.clone()));
            tasks.spawn(upkeep::keep_up(tasks.gateway.clone()));
        }
        tasks
    }

    /// For a short-lived gateway that no vendor watches: no meter, pooled audit, webhooks or expiry.
    pub fn start_workers_alone(gateway: Gateway) -> Self {
        let gateway = Arc::new(gateway);
        for lane in [Lane::Sandbox, Lane::Model] {
            gateway.workers.running.spawn(worker::dispatch(gateway.clone(), lane));
        }
        Self { submit: submit::stack(&gateway), gateway }
    }

    pub fn has_workers(&self) -> bool {
        self.gateway.workers.capacity.workers > 0
    }

    /// Background work that [`Self::stop`] waits for. It must end at the gateway's shutdown.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.gateway.workers.background.spawn(work);
    }

    /// Takes up no more tasks, and returns once those that are running have ended.
    pub async fn drain(&self) {
        self.gateway.draining.cancel();
        self.gateway.workers.running.close();
        self.gateway.workers.running.wait().await;
    }

    /// Returns once running tasks are back in the queue.
    pub async fn stop(&self) {
        self.gateway.shutdown.cancel();
        self.gateway.workers.background.close();
        tokio::join!(self.drain(), self.gateway.workers.background.wait());
        // A request may have started one meanwhile.
        self.drain().await;
    }

    /// Runs apart from the connection, so that a caller who hangs up leaves nothing half done.
    async fn detached<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.gateway.workers.background.spawn(work.in_current_span()).await?
    }

    pub async fn publish(&self, publication: Publication) -> Result<SkillVersion> {
        let gateway = self.gateway.clone();
        self.detached(async move { gateway.publish(publication).await }).await
    }

    /// A version's files. Check that the caller owns the skill first.
    pub async fn package(&self, skill_id: &str, version: i64) -> Result<Arc<Package>> {
        Ok(self.gateway.load(skill_id, version).await?.skill.package.clone())
    }

    /// Runs a command in the default sandbox, as a task would.
    pub async fn is_sandbox_working(&self) -> bool {
        let Ok(jail) = self.gateway.sandbox.jail(&Default::default()) else { return false };
        let (argv, timeout) = (&["true".to_owned()], Duration::from_secs(5));
        let outcome = jail.run_once(Command { argv, folder: "/", stdin: b"", timeout, max_output: 1 << 10 }).await;
        outcome.is_ok_and(|outcome| outcome.ending == Ending::Exited(0))
    }

    /// Deletes one version, or the whole skill.
    pub async fn withdraw(&self, skill: Skill, version: Option<i64>) -> Result<()> {
        let gateway = self.gateway.clone();
        self.detached(async move { gateway.withdraw(&skill, version).await }).await
    }

    /// The id of the task, once it is stored.
    pub async fn submit(&self, tenant_id: &str, request: TaskRequest, repeats: Option<Repeats>) -> Result<String> {
        let submission = Submission { tenant_id: tenant_id.to_owned(), request, repeats };
        self.detached(Box::pin(self.submit.clone().oneshot(submission))).await
    }

    pub async fn show(&self, tenant_id: &str, id: &str) -> Result<TaskView> {
        self.gateway.view(self.own_task(tenant_id, id).await?).await
    }

    /// The task when it has ended, or as it stands after `patience`.
    pub async fn wait(&self, tenant_id: &str, id: &str, patience: Duration) -> Result<TaskView> {
        let (deadline, mut subscription) = (Instant::now() + patience, self.gateway.signals.subscribe(id));
        loop {
            let task = self.own_task(tenant_id, id).await?;
            if task.status.has_ended() || Instant::now() >= deadline || self.gateway.shutdown.is_cancelled() {
                return self.gateway.view(task).await;
            }
            timeout_at(deadline, self.gateway.shutdown.run_until_cancelled(subscription.changed())).await.ok();
        }
    }

    pub async fn list(&self, tenant_id: &str, page: &Page) -> Result<Vec<TaskView>> {
        let mut views = Vec::new();
        for task in self.gateway.store.tasks(tenant_id, page).await? {
            views.push(self.gateway.view(task).await?);
        }
        Ok(views)
    }

    pub async fn cancel(&self, tenant_id: &str, id: &str) -> Result<TaskView> {
        self.gateway.store.cancel_task(&self.own_task(tenant_id, id).await?).await?;
        self.gateway.signals.notify(id);
        // Another may have been waiting for its state folder.
        self.gateway.note_queued();
        self.show(tenant_id, id).await
    }

    /// Check that `by` may decide it first.
    pub async fn decide(&self, effect: &Effect, is_approved: bool, by: &str) -> Result<Effect> {
        let decided = self.gateway.store.decide_effect(effect, is_approved, by).await?;
        self.gateway.note_queued();
        self.gateway.signals.notify(&effect.task_id);
        decided.ok_or_else(|| {
            Code::AlreadyDecided.because("This call was decided already, or its time or its task has ended.")
        })
    }

    /// One that has not ended is cancelled first.
    pub async fn delete(&self, tenant_id: &str, id: &str) -> Result<()> {
        self.gateway.store.delete_task(&self.own_task(tenant_id, id).await?).await?;
        self.gateway.signals.notify(id);
        Ok(())
    }

    /// The request as it was stored. Check the caller's right to it first.
    pub async fn request(&self, id: &str) -> Result<Option<Value>> {
        Ok(Plan::read(&self.gateway.store, id).await?.map(|Plan { work, files, .. }| match work {
            Work::FreeText { input, collect, turns } => {
                json!({"input": input, "turns": turns, "files": files, "collect": collect})
            }
            Work::Operation { name, cases, .. } => json!({"operation": name, "cases": cases}),
        }))
    }

    pub(crate) async fn own_task(&self, tenant_id: &str, id: &str) -> Result<Task> {
        let task = self.gateway.store.task(id).await?;
        task.filter(|task| task.tenant_id == tenant_id).ok_or_else(|| Problem::not_found("task"))
    }
}
