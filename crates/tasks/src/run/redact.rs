//! What a customer can watch live: steps, redacted as they happen, and text as it is written.

use std::sync::Arc;
use std::time::Duration;

use skillkeep_guard::{LiveText, RawStep, Trace, Writing};
use skillkeep_store::{Ciphertext, Progress, Tier};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tower::ServiceExt;

use super::filtering::{Matter, Told, filtered};
use super::{Happening, Happenings, Job, Ran};
use crate::findings::Report;
use crate::layer::Next;
use crate::{Gateway, Result, Spoken};

/// Each event is a commit, so text gathers this long between two.
const TEXT_INTERVAL: Duration = Duration::from_millis(40);

struct Follower<'a> {
    gateway: &'a Gateway,
    job: &'a Arc<Job>,
    raw_steps: Vec<RawStep>,
    trace: Trace,
    has_counted: bool,
    /// The steps that an earlier attempt sent.
    steps_to_skip: usize,
    text: LiveText,
    told: Told,
    spoken: Spoken,
}

pub(super) async fn redact_progress(
    gateway: Arc<Gateway>,
    job: Arc<Job>,
    next: Next<(Arc<Job>, Happenings), Ran>,
) -> Result<(Ran, Trace)> {
    let (sender, receiver) = mpsc::unbounded_channel();
    let (raw_steps, trace, text, told, spoken) = Default::default();
    let steps_to_skip = job.footing.as_ref().map_or(0, |footing| footing.steps_sent);
    let mut follower = Follower {
        gateway: &gateway,
        job: &job,
        raw_steps,
        trace,
        has_counted: false,
        steps_to_skip,
        text,
        told,
        spoken,
    };
    let (mut ran, ()) = tokio::try_join!(next.oneshot((job.clone(), sender)), follower.follow(receiver))?;
    ran.record.add_steps(&follower.raw_steps);
    Ok((Ran { told: follower.told, spoken: follower.spoken, ..ran }, follower.trace))
}

impl Follower<'_> {
    async fn follow(&mut self, mut happenings: mpsc::UnboundedReceiver<Happening>) -> Result<()> {
        let mut writings = Vec::new();
        while let Some(happening) = happenings.recv().await {
            match happening {
                Happening::Step(step) => {
                    Box::pin(self.send_text(std::mem::take(&mut writings))).await?;
                    Box::pin(self.send_step(step)).await?;
                }
                Happening::Writing(writing) => writings.push(writing),
            }
            if happenings.is_empty() && Box::pin(self.send_text(std::mem::take(&mut writings))).await? {
                tokio::time::sleep(TEXT_INTERVAL).await;
            }
        }
        // One task counts once towards a hold.
        self.trace.leak.is_match = false;
        Box::pin(self.report_trace()).await
    }

    /// False if there was nothing to read.
    async fn send_text(&mut self, writings: Vec<Writing>) -> Result<bool> {
        if writings.is_empty() {
            return Ok(false);
        }
        let before = std::mem::take(&mut self.text);
        let deltas;
        (deltas, self.text) = filtered(Matter::Output, self.gateway, self.job, &mut self.told, move |pass| {
            let mut text = before.clone();
            (text.add(&writings, pass), text)
        })
        .await?;
        for delta in deltas {
            self.spoken.add(&delta);
            self.send(Progress::Text, delta.encrypt(&self.gateway.store.keyring, &self.job.lease.id)?).await?;
        }
        Ok(true)
    }

    async fn send_step(&mut self, mut raw: RawStep) -> Result<()> {
        // At the output tier no event is stored at all, or the events' numbers would count the steps.
        if self.job.lease.tier >= Tier::Trace {
            let (job, mut trace) = (self.job.clone(), std::mem::take(&mut self.trace));
            let step;
            (step, self.trace, raw) =
                spawn_blocking(move || (trace.add(&raw, &job.filter).cloned(), trace, raw)).await?;
            // Before the step is shown, so that cancelling the task cannot avoid the finding.
            if self.trace.leak.is_match && !self.has_counted {
                self.report_trace().await?;
                self.has_counted = true;
            }
            match step {
                Some(_) if self.steps_to_skip > 0 => self.steps_to_skip -= 1,
                Some(step) => {
                    self.send(Progress::Step, step.encrypt(&self.gateway.store.keyring, &self.job.lease.id)?).await?
                }
                None => {}
            }
        }
        self.raw_steps.push(raw);
        Ok(())
    }

    async fn send(&self, kind: Progress, content: Ciphertext) -> Result<()> {
        self.gateway.store.add_progress(&self.job.lease, kind, &content).await?;
        self.gateway.signals.notify(&self.job.lease.id);
        Ok(())
    }

    async fn report_trace(&mut self) -> Result<()> {
        let Some(report) = Report::trace(&self.job.terms, &std::mem::take(&mut self.trace.leak)) else { return Ok(()) };
        Ok(self.gateway.report(&self.job.lease, true, report).await?)
    }
}
