//! Reads the exposure meter for each waiting grant and for all customers pooled, against the default version.

use std::sync::Arc;

use serde_json::Value;
use skillkeep_agent::{Agent, RunError, Supervisor, call_operation};
use skillkeep_guard::{RawDecisions, Reference};
use skillkeep_package::Operation;
use skillkeep_store::{Reading, Review, Skill, Store, Tokens};
use tokio::task::spawn_blocking;

use crate::catalog::Hosted;
use crate::findings::Report;
use crate::{Gateway, Problem, Result, Terms};

/// The latest ones. A clone gains little from more, and its fit would take minutes.
const MAX_DECISIONS: i64 = 20_000;

pub(super) async fn measure(gateway: &Gateway, review: &Review) -> Result<()> {
    let store = &gateway.store;
    let Some(skill) = store.skill(&review.skill_id).await? else { return Ok(()) };
    let hosted = gateway.load(&skill.id, skill.default_version).await?;
    for operation in &hosted.skill.package.operations {
        let (meter, mut measured) = (Meter { gateway, skill: &skill, hosted: &hosted, operation }, Vec::new());
        for (tenant_id, _) in &review.tenants {
            let Some(reading) = meter.read(Some(tenant_id)).await? else { continue };
            let terms = match store.grant(&skill.id, tenant_id).await? {
                Some(grant) => Some(Terms::of_grant(store, &skill, &grant).await?),
                None => None,
            };
            meter.act_on(&reading, tenant_id, terms.as_ref()).await?;
            store.add_reading(&skill.id, &reading).await?;
            measured.push((tenant_id, terms));
        }
        if !measured.is_empty()
            && let Some(pooled) = meter.read(None).await?
        {
            for (tenant_id, terms) in measured {
                meter.act_on(&pooled, tenant_id, terms.as_ref()).await?;
            }
            store.add_reading(&skill.id, &pooled).await?;
        }
    }
    Ok(())
}

struct Meter<'a> {
    gateway: &'a Gateway,
    skill: &'a Skill,
    hosted: &'a Arc<Hosted>,
    operation: &'a Operation,
}

impl Meter<'_> {
    /// `None` before the first decision.
    async fn read(&self, tenant_id: Option<&str>) -> Result<Option<Reading>> {
        let (store, operation) = (&self.gateway.store, self.operation.name.clone());
        let received = store.decisions(&self.skill.id, tenant_id, &operation, MAX_DECISIONS).await?;
        let decisions = received.len() as i64;
        if decisions == 0 {
            return Ok(None);
        }
        let (reference, cases) = (self.reference().await?, self.cases().to_vec());
        let (keyring, skill_id) = (store.keyring.clone(), self.skill.id.clone());
        let score = move || reference.map_or(Ok(None), |it| it.exposure(&cases, &keyring, &skill_id, &received));
        let thousandths = spawn_blocking(score).await??.map(|kappa| (kappa * 1e3).round() as i64);
        let (tenant_id, version) = (tenant_id.map(str::to_owned), self.skill.default_version);
        Ok(Some(Reading { tenant_id, operation, version, decisions, thousandths }))
    }

    async fn act_on(&self, reading: &Reading, tenant_id: &str, terms: Option<&Terms>) -> Result<()> {
        let Some((terms, kappa)) = terms.zip(reading.kappa()) else { return Ok(()) };
        for (level, holds) in terms.policy.exposure.reached(kappa) {
            let report = Report::exposure(terms, reading, level, holds);
            self.gateway.report_on(&self.skill.id, tenant_id, None, report).await?;
        }
        Ok(())
    }

    fn cases(&self) -> &[Value] {
        let cases = &self.operation.reference_cases;
        &cases[..cases.len().min(self.operation.max_cases())]
    }

    /// The skill is run on its reference cases once for each version.
    async fn reference(&self) -> Result<Option<Reference>> {
        let (Self { gateway, skill, operation, .. }, store) = (self, &self.gateway.store);
        if self.cases().is_empty() || operation.input.has_files() {
            return Ok(None);
        }
        let context = format!("{}/{}/{}", skill.id, skill.default_version, operation.name);
        if let Some(stored) = store.reference(&skill.id, skill.default_version, &operation.name).await? {
            return Ok(stored.map(|stored| Reference::decrypt(&store.keyring, &context, &stored)).transpose()?);
        }
        let supervisor = &ReferenceRun { store, skill };
        let agent = Agent { model: gateway.model.as_ref(), limits: gateway.agent_limits, supervisor };
        let reference = match call_operation(&agent, &self.hosted.skill, operation, self.cases(), &[]).await {
            Ok(output) => Some(Reference::new(output)),
            Err(RunError::Script { reason, .. }) => {
                let report = Report::failed_script(&format!("on the reference cases of {}, {reason}", operation.name));
                gateway.report_on(&skill.id, &skill.vendor_id, None, report).await?;
                None
            }
            Err(_) => return Err(Problem::internal("the reference cases could not be run")),
        };
        let stored = reference.as_ref().map(|it| it.encrypt(&store.keyring, &context)).transpose()?;
        store.put_reference(&skill.id, skill.default_version, &operation.name, stored.as_ref()).await?;
        Ok(reference)
    }
}

/// No customer sees this run, so only its tokens count, and they are the vendor's.
struct ReferenceRun<'a> {
    store: &'a Store,
    skill: &'a Skill,
}

impl Supervisor for ReferenceRun<'_> {
    async fn meter(&self, tokens: Tokens) -> std::result::Result<(), RunError> {
        Ok(self.store.meter_apart(&self.skill.id, &self.skill.vendor_id, tokens).await?)
    }

    async fn count_cases(&self, _: &Operation, _: &[Value]) -> std::result::Result<(), RunError> {
        Ok(())
    }

    async fn count_script(&self, _: &[String]) -> std::result::Result<(), RunError> {
        Ok(())
    }

    async fn decided(&self, _: RawDecisions) -> std::result::Result<(), RunError> {
        Ok(())
    }
}
