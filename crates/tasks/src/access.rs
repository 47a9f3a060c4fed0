//! Which skill a name means to a tenant, and on what terms.

use skillkeep_guard::{GrantLimits, Limits, Policy};
use skillkeep_store::{Budget, Grant, Refusal, Skill, Store, Tier};

use crate::{Problem, Result};

pub struct Terms {
    pub(crate) tier: Tier,
    pub(crate) policy: Policy,
    /// `None` for the skill's owner, who has no grant.
    pub limits: Option<Limits>,
    /// The versions within reach, besides the default one.
    pub versions: Vec<i64>,
}

impl Terms {
    pub fn of_grant(grant: &Grant) -> Result<Self> {
        let policy = Policy::shipped(&grant.terms.policy)?;
        let limits = serde_json::from_str::<GrantLimits>(&grant.terms.limits)?.over(&policy.limits);
        let versions = serde_json::from_str(&grant.terms.versions)?;
        Ok(Self { tier: grant.terms.tier, policy, limits: Some(limits), versions })
    }

    /// Refuses a tenant whose grant is gone or held. An owner's own tasks pass the same defences, at the trace tier.
    pub(crate) async fn of(store: &Store, skill: &Skill, tenant_id: &str) -> Result<Self> {
        if skill.vendor_id == tenant_id {
            let versions = (1..=skill.latest_version).collect();
            return Ok(Self { tier: Tier::Trace, policy: Policy::shipped(Policy::DEFAULT)?, limits: None, versions });
        }
        match store.grant(&skill.id, tenant_id).await? {
            None => Err(Refusal::NoGrant.into()),
            Some(Grant { held_at: Some(_), .. }) => Err(Refusal::Held.into()),
            Some(grant) => Self::of_grant(&grant),
        }
    }

    pub(crate) fn budget(&self) -> Option<Budget> {
        self.limits.as_ref().map(Limits::budget)
    }
}

/// Takes an id, `vendor/name`, or a bare name, which means the tenant's oldest grant of that name.
pub async fn find_skill(store: &Store, tenant_id: &str, reference: &str) -> Result<Skill> {
    let (vendor, name) = reference.split_once('/').map_or((None, reference), |(vendor, name)| (Some(vendor), name));
    let is_vendor =
        |skill: &Skill| vendor.is_none_or(|vendor| vendor.to_lowercase() == skill.vendor_name.to_lowercase());
    let mut skills = store.reachable_skills(tenant_id, name).await?;
    // Or a vendor could name a skill after another's id, and be sent its tasks.
    skills.sort_by_key(|skill| skill.id != name);
    skills.into_iter().find(is_vendor).ok_or_else(|| Problem::not_found("skill"))
}

/// The skill, terms and version number that a task's `skill` names.
pub(crate) async fn resolve(store: &Store, tenant_id: &str, reference: &str) -> Result<(Skill, Terms, i64)> {
    let (name, pinned) = reference.split_once('@').map_or((reference, None), |(name, pinned)| (name, Some(pinned)));
    let skill = find_skill(store, tenant_id, name).await.map_err(|problem| problem.at("skill"))?;
    let terms = Terms::of(store, &skill, tenant_id).await?;
    let number = pinned.map_or(Some(skill.default_version), |pinned| pinned.parse().ok());
    match number.filter(|number| *number == skill.default_version || terms.versions.contains(number)) {
        Some(number) => Ok((skill, terms, number)),
        None => Err(Problem::not_found("version").at("skill")),
    }
}
