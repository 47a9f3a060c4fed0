//! The operator's rules on who decides what a skill's level does not allow. None of them turns the gate off.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use skillkeep_package::{Capability, Package, STATE};
use skillkeep_store::{Effect, Endpoint, Store, StoreError, Tenant};
use utoipa::ToSchema;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Broker {
    /// Denies all, even what has standing approval.
    Deny,
    /// Denies all but what has standing approval.
    Policy,
    /// The task waits for an approver.
    #[default]
    Person,
    /// Asks `webhook_url`. If that does not decide, the task waits for an approver.
    Webhook,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GateRules {
    pub broker: Broker,
    /// How long a task waits before the call is denied.
    pub timeout_seconds: u32,
    pub webhook_url: Option<String>,
    /// Besides the operator.
    pub approvers: Vec<Approver>,
    pub standing: Vec<Standing>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approver {
    pub tenant_id: String,
    /// If left out, every skill but those of the tenant itself, or of the vendor that made it.
    pub skill_id: Option<String>,
}

/// It names the target and the capability too, or a new version could point the same action anywhere.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = StandingApproval)]
pub struct Standing {
    pub skill_id: String,
    /// An action's name, or `state`.
    pub action: String,
    pub capability: String,
    /// The action's host, or `state`.
    pub target: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct StoredRules {
    pub rules: GateRules,
    /// With the key that signs what is sent to `webhook_url`.
    pub endpoint: Option<Endpoint>,
}

/// Whose effects someone may decide.
pub struct Scope<'a> {
    pub skill_ids: Vec<&'a str>,
    /// Also those of every vendor but this one.
    pub all_but: Option<&'a str>,
}

impl Default for GateRules {
    fn default() -> Self {
        let (broker, webhook_url, approvers, standing) = Default::default();
        Self { broker, timeout_seconds: 24 * 60 * 60, webhook_url, approvers, standing }
    }
}

impl StoredRules {
    pub async fn read(store: &Store) -> Result<Self, StoreError> {
        Ok(store.gate_rules().await?.unwrap_or_default())
    }
}

impl GateRules {
    pub fn skill_ids(&self) -> BTreeSet<&String> {
        self.approvers.iter().flat_map(|it| &it.skill_id).chain(self.standing.iter().map(|it| &it.skill_id)).collect()
    }

    /// `None` is the operator.
    pub fn scope_of<'a>(&'a self, tenant: Option<&'a Tenant>) -> Option<Scope<'a>> {
        let Some(tenant) = tenant else { return Some(Scope { skill_ids: Vec::new(), all_but: Some("") }) };
        let named = Vec::from_iter(
            self.approvers.iter().filter(|it| it.tenant_id == tenant.id).map(|it| it.skill_id.as_deref()),
        );
        // A vendor can issue the keys of a customer that it made.
        let all_but = named.contains(&None).then(|| tenant.maker_id.as_deref().unwrap_or(&tenant.id));
        (!named.is_empty()).then(|| Scope { skill_ids: named.iter().flatten().copied().collect(), all_but })
    }
}

impl Scope<'_> {
    pub fn covers(&self, effect: &Effect) -> bool {
        self.skill_ids.contains(&effect.skill_id.as_str()) || self.all_but.is_some_and(|it| it != effect.vendor_id)
    }
}

impl Standing {
    /// The one that covers this effect.
    pub fn of(effect: &Effect) -> Self {
        let Effect { skill_id, action, capability, target, .. } = effect;
        Self {
            skill_id: skill_id.clone(),
            action: action.clone(),
            capability: capability.clone(),
            target: target.clone(),
        }
    }

    /// For a rehearsal, in which only stand-ins are called.
    pub fn for_all_of(skill_id: &str, package: &Package) -> Vec<Self> {
        let actions = package.actions.iter().map(|it| (it.name.as_str(), it.capability, it.host.as_str()));
        let standing = |(action, capability, target): (&str, Capability, &str)| Self {
            skill_id: skill_id.to_owned(),
            action: action.to_owned(),
            capability: capability.as_str().to_owned(),
            target: target.to_owned(),
        };
        actions.chain([(STATE, Capability::Overwrite, STATE)]).map(standing).collect()
    }
}
