//! What each defence tells the vendor, and whether it counts towards a hold.

use serde_json::{Value, json};
use skillkeep_guard::{Leak, Mode, Probe};
use skillkeep_store::{HoldRule, Lease, NewFinding, Reading, Standing, StoreError, Topic};
use skillkeep_trust::Mismatch;

use crate::{Gateway, Terms};

const DAY_SECONDS: i64 = 24 * 60 * 60;
const AT_ONCE: HoldRule = HoldRule { findings: 1, within_seconds: DAY_SECONDS };

pub(crate) struct Report {
    kind: &'static str,
    detail: String,
    evidence: Value,
    standing: Standing,
    topic: Option<Topic>,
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
            topic: None,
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
        Some(Self { kind, detail, evidence, standing: standing(mode, rule), topic: None })
    }

    /// `kind` is the refusal that the customer would have got.
    pub(crate) fn monitored_limit(kind: &'static str) -> Self {
        let detail = "The customer went past a limit of their grant.".to_owned();
        Self { kind, detail, evidence: json!([]), standing: Standing::Monitored, topic: None }
    }

    pub(crate) fn unreconciled(mismatch: &Mismatch) -> Self {
        let detail = "A state folder was not as the log has it, so this version is no longer `tested`.".to_owned();
        Self::noted("reconciliation_failed", Mode::Enforce, detail, json!(mismatch))
    }

    pub(crate) fn failed_script(reason: &str) -> Self {
        let detail = format!("An operation failed: {reason}.");
        Self { kind: "skill_failed", detail, evidence: json!([]), standing: Standing::Noted, topic: None }
    }

    /// `may_hold` is false if the cases could depend on the skill's content.
    pub(crate) fn probe(terms: &Terms, tenant_id: &str, probe: &Probe, may_hold: bool) -> Self {
        let policy = &terms.policy.probes;
        let standing = standing(policy.mode, (policy.hold && may_hold).then_some(AT_ONCE));
        let evidence = json!([probe.evidence()]);
        let report = Self { kind: "probe_detected", detail: probe.summary(), evidence, standing, topic: None };
        if report.holds() { report } else { report.daily(json!([tenant_id, probe_topic(probe)])) }
    }

    pub(crate) fn pooled_probe(probe: &Probe, tenant_ids: &[&str]) -> Self {
        let (mut evidence, count) = (probe.evidence(), tenant_ids.len());
        evidence["tenant_ids"] = json!(tenant_ids);
        let detail = format!("Over {count} customers together, {}", probe.summary());
        Self::noted("pooled_probe", Mode::Enforce, detail, evidence).daily(probe_topic(probe))
    }

    pub(crate) fn near_duplicates(terms: &Terms, tenant_id: &str, count: usize) -> Self {
        let detail = format!("A task is nearly the same as {count} earlier ones.");
        Self::noted("near_duplicate_tasks", terms.policy.probes.mode, detail, json!({"tasks": count}))
            .daily(json!(tenant_id))
    }

    pub(crate) fn method_request(terms: &Terms, excerpt: &str) -> Self {
        let detail = format!("A task asked for code with the skill's method: \"{excerpt}\".");
        Self::noted("method_requested", terms.policy.probes.mode, detail, json!({"excerpt": excerpt}))
    }

    /// Each level is told of once, so that a release lasts. Customers pooled are never held.
    pub(crate) fn exposure(terms: &Terms, reading: &Reading, level: f64, holds: bool) -> Self {
        let Reading { tenant_id, operation, decisions, .. } = reading;
        let (holds, mode) = (holds && tenant_id.is_some(), terms.policy.exposure.mode);
        let evidence =
            json!([{"operation": operation, "kappa": reading.kappa(), "decisions": decisions, "level": level}]);
        Self {
            kind: if tenant_id.is_some() { "exposure_reached" } else { "pooled_exposure_reached" },
            detail: reading.summary(),
            evidence,
            standing: standing(mode, holds.then_some(AT_ONCE)),
            topic: Some(Topic {
                name: json!([tenant_id, operation, level, holds && mode == Mode::Enforce]).to_string(),
                within_seconds: i64::MAX,
            }),
        }
    }

    fn noted(kind: &'static str, mode: Mode, detail: String, evidence: Value) -> Self {
        Self { kind, detail, evidence: json!([evidence]), standing: standing(mode, None), topic: None }
    }

    /// A long sweep would otherwise make a finding for each of its tasks.
    fn daily(self, topic: Value) -> Self {
        Self { topic: Some(Topic { name: topic.to_string(), within_seconds: DAY_SECONDS }), ..self }
    }

    pub(crate) fn holds(&self) -> bool {
        matches!(self.standing, Standing::Counted(HoldRule { findings: 1, .. }))
    }
}

fn probe_topic(probe: &Probe) -> Value {
    json!([probe.operation, probe.pattern, probe.fields.first().filter(|_| probe.fields.len() == 1)])
}

impl Gateway {
    /// `is_task` is false for a request that was refused, and so has no task to name.
    pub(crate) async fn report(&self, lease: &Lease, is_task: bool, mut report: Report) -> Result<(), StoreError> {
        // A task that runs again would tell the same again.
        if is_task && report.topic.is_none() {
            report.topic = Some(Topic {
                name: json!([lease.id, report.detail, report.evidence]).to_string(),
                within_seconds: i64::MAX,
            });
        }
        self.report_on(&lease.skill_id, &lease.tenant_id, is_task.then_some(&lease.id), report).await
    }

    pub(crate) async fn report_on(
        &self,
        skill_id: &str,
        tenant_id: &str,
        task_id: Option<&str>,
        report: Report,
    ) -> Result<(), StoreError> {
        let Report { kind, detail, evidence, standing, topic } = &report;
        let (standing, topic) = (*standing, topic.as_ref());
        self.store
            .add_finding(NewFinding { skill_id, tenant_id, task_id, kind, detail, evidence, standing, topic })
            .await
    }
}
