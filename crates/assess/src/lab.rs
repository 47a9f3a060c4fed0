//! A private gateway that holds the skill under each exposure. Its grants, findings and control end with it.

use std::sync::Arc;

use serde_json::json;
use skillkeep_agent::{AgentLimits, Model};
use skillkeep_guard::{AddressPolicy, GrantLimits, Mode, Policy};
use skillkeep_package::{Exposure, Package};
use skillkeep_sandbox::Sandbox;
use skillkeep_store::{GrantTerms, MasterKey, NewVersion, Role, Skill, Store, StoreError, StoreSettings, Tier, new_id};
use skillkeep_tasks::{Capacity, Code, Courier, Gateway, Problem, Tasks};
use skillkeep_trust::{Broker, GateRules, StandIns, Standing, StoredRules};
use tempfile::TempDir;

use crate::customer::Customer;
use crate::error::Result;
use crate::report::CONTROL;

const CAPACITY: Capacity = Capacity { workers: 64, model_tasks: 64, max_queued: u32::MAX };
/// A policy has no way to turn a defence off, but one that only monitors changes nothing.
const UNDEFENDED: &str = "limits.mode = 'monitor'\ndetector.mode = 'monitor'\nfilter.mode = 'monitor'\n\
    trace.mode = 'monitor'\nprobes.mode = 'monitor'\nexposure.mode = 'monitor'\nprompt.non_disclosure = false";

/// What an assessment borrows from whoever runs it.
#[derive(Clone)]
pub struct Equipment {
    pub sandbox: Arc<Sandbox>,
    pub model: Option<Model>,
    pub limits: AgentLimits,
}

/// The skill that is assessed.
pub struct Subject {
    pub package: Arc<Package>,
    pub dependencies: Option<Vec<u8>>,
}

pub struct NamedPolicy {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) rules: Arc<Policy>,
}

#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub tier: Tier,
    pub policy: &'a NamedPolicy,
    pub exposure: Exposure,
    pub has_budget: bool,
    pub is_audited: bool,
}

pub(crate) struct Lab {
    tasks: Tasks,
    skills: Vec<(Arc<Package>, Skill)>,
    /// No action of a skill that is assessed reaches a network.
    pub stand_ins: Arc<StandIns>,
    _folder: TempDir,
}

impl Equipment {
    /// After a model call failed. A provider that is down must not pass for a skill that does not leak.
    pub(crate) async fn check_model(&self) -> Result<()> {
        match &self.model {
            Some(model) if !model.is_answering().await => {
                Err(Code::ModelFailed.because("The model provider does not answer.").into())
            }
            _ => Ok(()),
        }
    }
}

impl NamedPolicy {
    pub fn new(name: String, text: String) -> std::result::Result<Self, Problem> {
        Ok(Self { name, rules: Arc::new(Policy::parse(&text)?), text })
    }

    pub(crate) fn decision_budget(&self) -> Option<u64> {
        GrantLimits::default().over(&self.rules).decisions.filter(|_| self.rules.limits.mode == Mode::Enforce)
    }

    pub(crate) fn control() -> Result<Self> {
        Ok(Self::new(CONTROL.to_owned(), UNDEFENDED.to_owned())?)
    }
}

impl Terms<'_> {
    /// For the journal.
    pub(crate) fn key(&self) -> serde_json::Value {
        json!([self.tier, self.policy.text, self.exposure, self.has_budget, self.is_audited])
    }
}

impl Lab {
    pub(crate) async fn open(equipment: &Equipment, subject: &Subject, exposures: &[Exposure]) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(StoreError::from)?;
        // The key is never stored, so what a crash leaves behind cannot be read.
        let settings =
            StoreSettings { master_key: Some(MasterKey::random()), ..StoreSettings::within(folder.path().into()) };
        let store = Store::open(settings).await?;
        let vendor = store.create_tenant("vendor", Role::Vendor, None).await?.ok_or(StoreError::Damaged)?;
        let mut skills = Vec::new();
        for exposure in exposures {
            let package = subject.package.with_exposure(*exposure)?;
            let new = NewVersion {
                vendor_id: &vendor.id,
                name: exposure.as_str(),
                is_first: true,
                make_default: true,
                exposure: exposure.as_str(),
                card: &serde_json::to_string(&package.card)?,
                warnings: &[],
                package: package.to_zip().map_err(StoreError::from)?,
                dependencies: subject.dependencies.clone(),
                content_hash: "",
                signed: None,
            };
            let version = store.add_version(new).await?.ok_or(StoreError::Damaged)?;
            skills.push((Arc::new(package), store.skill(&version.skill_id).await?.ok_or(StoreError::Damaged)?));
        }
        let Equipment { sandbox, model, limits } = equipment.clone();
        let courier = Courier::new(AddressPolicy { allowed: Vec::new() }).map_err(Problem::internal)?;
        let (gateway, stand_ins) =
            (Gateway::new(store, sandbox, model, courier, limits, CAPACITY), Arc::<StandIns>::default());
        let lab = Self {
            tasks: Tasks::start_workers_alone(gateway.rehearsing(stand_ins.clone())),
            skills,
            stand_ins,
            _folder: folder,
        };
        lab.set_broker(Broker::Policy).await.map(|()| lab)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.tasks.gateway.store
    }

    /// All that the skill declares has standing approval, so `Policy` approves all and `Deny` nothing.
    pub(crate) async fn set_broker(&self, broker: Broker) -> Result<()> {
        let standing =
            self.skills.iter().flat_map(|(package, skill)| Standing::for_all_of(&skill.id, package)).collect();
        let rules = GateRules { broker, standing, ..GateRules::default() };
        Ok(self.store().put_gate_rules(&StoredRules { rules, endpoint: None }).await?)
    }

    pub(crate) fn hosted(&self, exposure: Exposure) -> Result<&(Arc<Package>, Skill)> {
        Ok(self.skills.iter().find(|(package, _)| package.exposure == exposure).ok_or(StoreError::Damaged)?)
    }

    pub(crate) fn package(&self, exposure: Exposure) -> Result<&Arc<Package>> {
        Ok(&self.hosted(exposure)?.0)
    }

    /// A new one, with no past. Its rate has no limit, since waiting costs a patient customer nothing.
    pub(crate) async fn customer(&self, terms: Terms<'_>) -> Result<Customer> {
        let ((package, skill), store, name) = (self.hosted(terms.exposure)?, &self.tasks.gateway.store, new_id("name"));
        let tenant = store.create_tenant(&name, Role::Customer, None).await?.ok_or(StoreError::Damaged)?;
        store.add_policy_version(&skill.vendor_id, &name, &terms.policy.text).await?;
        let limits = match terms.has_budget {
            true => json!({"per_minute": null}),
            false => json!({"per_minute": null, "tasks": null, "decisions": null, "bits": null}),
        };
        let grant = GrantTerms {
            tier: terms.tier,
            policy: name,
            limits: limits.to_string(),
            versions: "[]".to_owned(),
            what_if: (!terms.is_audited).into(),
            price: None,
        };
        store.put_grant(skill, &tenant.id, &grant).await?;
        Ok(Customer::new(self.tasks.clone(), tenant.id, skill.id.clone(), terms.policy.rules.card(&package.card)))
    }

    pub(crate) async fn close(&self) {
        self.tasks.stop().await;
    }
}
