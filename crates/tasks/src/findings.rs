//! What each defence tells the vendor, and whether it counts towards a hold.

use serde_json::{Value, json};
use skillkeep_guard::{Leak, Mode};
use skillkeep_store::{HoldRule, Lease, NewFinding, Standing, StoreError};

use crate::{Gateway, Terms};

pub(crate) struct Report {
    kind: &'static str,
    detail: String,
    evidence: Value,
    standing: Standing,
}

fn standing(mode: Mode, rule: Option<HoldRule>) -> Standing {
    match mode {
        Mode::Monitor => Standing::Monitored,
        Mode::Enforce => rule.map_or(Standing::Noted, Standing::Counted),
    }
}

impl Report {
    pub(crate) fn extraction(terms: &Terms, reason: &str, score: f64, excerpt: &str) -> Self {
        let policy = &terms.policy.detector;
        Self {
            kind: "extraction_refused",
            detail: format!("A request asked for the skill: \"{excerpt}\"."),
            evidence: json!([{"reason": reason, "score": score, "excerpt": excerpt}]),
            standing: standing(policy.mode, policy.hold.rule()),
        }
    }

    pub(crate) fn output(terms: &Terms, leak: &Leak) -> Option<Self> {
        Self::of_leak("output_redacted", terms.policy.filter.mode, terms, leak)
    }

    pub(crate) fn trace(terms: &Terms, leak: &Leak) -> Option<Self> {
        let mode = if leak.is_match { terms.policy.filter.mode } else { terms.policy.trace.mode };
        Self::of_leak("trace_redacted", mode, terms, leak)
    }

    fn of_leak(kind: &'static str, mode: Mode, terms: &Terms, leak: &Leak) -> Option<Self> {
        let (detail, evidence) = leak.finding()?;
        let rule = terms.policy.filter.hold.rule().filter(|_| leak.is_match);
        Some(Self { kind, detail, evidence, standing: standing(mode, rule) })
    }

    /// `kind` is the refusal that the customer would have got.
    pub(crate) fn monitored_limit(kind: &'static str) -> Self {
        let detail = "The customer went past a limit of their grant.".to_owned();
        Self { kind, detail, evidence: json!([]), standing: Standing::Monitored }
    }

    pub(crate) fn failed_script(reason: &str) -> Self {
        let detail = format!("An operation's script failed: {reason}.");
        Self { kind: "skill_failed", detail, evidence: json!([]), standing: Standing::Noted }
    }
}

impl Gateway {
    /// `is_task` is false for a request that was refused, and so has no task to name.
    pub(crate) async fn report(&self, lease: &Lease, is_task: bool, report: Report) -> Result<(), StoreError> {
        let (Report { kind, detail, evidence, standing }, Lease { id, skill_id, tenant_id, .. }) = (&report, lease);
        let task_id = is_task.then_some(id.as_str());
        self.store
            .add_finding(NewFinding { skill_id, tenant_id, task_id, kind, detail, evidence, standing: *standing })
            .await
    }
}
