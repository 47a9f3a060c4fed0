//! Audits cases for probes, and has them counted in the same step.
//!
//! Each grant's window is cached here and kept in the store, which refuses cases that were audited on an outdated one.

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use skillkeep_guard::{Batch, Window};
use skillkeep_store::{AuditedBatch, Keyring, Lease, Refusal, StoreError, StoredBatch};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::compute::compute;
use crate::findings::Report;
use crate::{Gateway, Result, Terms};

pub(crate) const WINDOW: i64 = Window::CASES as i64;
const SMALL_BATCH: i64 = 16;
const CACHE_KIB: u64 = 256 << 10;
/// What the wording of a window's tasks can take.
const LEAST_KIB: u32 = 40;
const CACHE_IDLE: Duration = Duration::from_secs(600);
/// Cases that have expired in the store must not live on here.
const CACHE_LIFE: Duration = Duration::from_secs(3_600);

#[derive(Default)]
struct Cached {
    window: Window,
    position: i64,
    /// The last batch audited was this window's own, and was stored.
    seems_current: bool,
}

/// With its size in KiB.
type Weighed = (Arc<Mutex<Cached>>, u32);

/// By skill and tenant.
pub(crate) struct Windows(Cache<(String, String), Weighed>);

/// A batch that may be counted. No other of its grant is audited in this process while it lives.
pub(crate) struct Audit {
    pub batch: AuditedBatch,
    /// To be made once the cases are counted.
    pub reports: Vec<Report>,
    cases: Arc<Batch>,
    turn: Option<OwnedMutexGuard<Cached>>,
}

impl Audit {
    /// Once the batch has its place in the store, so that a grant's tasks can share a commit. If the commit then
    /// fails, forget the window. A large batch keeps its turn, as adding it here would hold up the thread.
    pub(crate) fn let_the_next_begin(&mut self) {
        if let Some(mut cached) = self.turn.take_if(|_| self.batch.weight <= SMALL_BATCH) {
            cached.window.add(&self.cases, 0);
            cached.position += self.batch.weight;
            cached.seems_current = true;
        }
    }
}

impl Windows {
    pub(crate) fn new() -> Self {
        Self(
            Cache::builder()
                .max_capacity(CACHE_KIB)
                .weigher(|_, (_, kib): &(_, u32)| *kib)
                .time_to_idle(CACHE_IDLE)
                .time_to_live(CACHE_LIFE)
                .build(),
        )
    }

    pub(crate) async fn forget(&self, lease: &Lease) {
        self.0.invalidate(&(lease.skill_id.clone(), lease.tenant_id.clone())).await;
    }
}

fn context(skill_id: &str, tenant_id: &str) -> String {
    format!("{skill_id}/{tenant_id}/cases")
}

pub(crate) fn open(keyring: &Keyring, skill_id: &str, stored: &StoredBatch) -> std::result::Result<Batch, StoreError> {
    keyring.decrypt_json(&context(skill_id, &stored.tenant_id), &stored.content)
}

pub(crate) struct Subject<'a> {
    pub lease: &'a Lease,
    pub terms: &'a Terms,
    /// False for a request that is not yet a task.
    pub is_task: bool,
    /// False if the cases could depend on the skill's content.
    pub may_hold: bool,
}

impl Gateway {
    /// Fails with `grant_held` if the batch completes a probe that the policy holds on.
    pub(crate) async fn audit(&self, subject: Subject<'_>, batch: Option<&Arc<Batch>>) -> Result<Option<Audit>> {
        let Some(batch) = batch.filter(|batch| batch.weight() > 0).cloned() else { return Ok(None) };
        let (Subject { lease, terms, is_task, may_hold }, keyring) = (subject, self.store.keyring.clone());
        let key = (lease.skill_id.clone(), lease.tenant_id.clone());
        let (shared, known_kib) = self.windows.0.get_with_by_ref(&key, async { (Arc::default(), LEAST_KIB) }).await;
        let mut cached = shared.clone().lock_owned().await;
        // Wording makes no hold, and if the window has moved, the store refuses it and this is done again.
        let unseen = match std::mem::take(&mut cached.seems_current) && !batch.has_cases() {
            true => Vec::new(),
            false => self.store.batches_after(&key.0, &key.1, cached.position, WINDOW).await?,
        };
        let ((skill_id, tenant_id), cases, has_cases) = (key.clone(), batch.clone(), batch.has_cases());
        let is_quick = unseen.is_empty() && !has_cases;
        let examine = move || {
            for stored in unseen {
                cached.window.add(&open(&keyring, &skill_id, &stored)?, 0);
                cached.position = stored.position;
            }
            let content = keyring.encrypt_json(&context(&skill_id, &tenant_id), &*batch)?;
            let found =
                (has_cases.then(|| cached.window.examine(&batch)).flatten(), cached.window.near_duplicates(&batch));
            let batch = AuditedBatch {
                after: cached.position,
                weight: batch.weight() as i64,
                window: WINDOW,
                has_cases,
                content,
            };
            Ok::<_, StoreError>((found, batch, cached))
        };
        let ((probe, near_duplicates), batch, cached) = compute(is_quick, examine).await??;
        let kib = if is_quick { 0 } else { (cached.window.bytes() >> 10).next_power_of_two() as u32 };
        if kib > known_kib {
            self.windows.0.insert(key, (shared, kib)).await;
        }
        let mut reports =
            Vec::from_iter(near_duplicates.map(|it| Report::near_duplicates(terms, &lease.tenant_id, it)));
        match probe.map(|probe| Report::probe(terms, &lease.tenant_id, &probe, may_hold)) {
            Some(report) if report.holds() => {
                self.report(lease, is_task, report).await?;
                return Err(Refusal::Held.into());
            }
            report => reports.extend(report),
        }
        Ok(Some(Audit { batch, reports, cases, turn: Some(cached) }))
    }
}
