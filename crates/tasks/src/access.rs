//! Which skill a name means to a tenant, and on what terms.

use std::sync::{Arc, LazyLock};

use moka::future::Cache;
use skillkeep_guard::{GrantLimits, Limits, Mode, Policy};
use skillkeep_store::{Budget, Grant, Refusal, Skill, Store, Tier};

use crate::{Code, Problem, Result};

const CANARY_LETTERS: usize = 20;
const CACHED_POLICY_BYTES: u64 = 8 << 20;

/// By their text, so that none can be out of date.
static PARSED_POLICIES: LazyLock<Cache<String, Arc<Policy>>> = LazyLock::new(|| {
    Cache::builder().max_capacity(CACHED_POLICY_BYTES).weigher(|text: &String, _| text.len() as u32 + 1_024).build()
});

pub struct Terms {
    pub(crate) tier: Tier,
    pub(crate) grant_id: Option<String>,
    /// JSON: the grant's, or else the skill's.
    pub price: Option<String>,
    pub policy: Arc<Policy>,
    /// `None` for the skill's owner, who has no grant.
    pub limits: Option<Limits>,
    /// The versions within reach, besides the default one.
    pub versions: Vec<i64>,
    /// False for the owner, and for a customer who does what-if analysis.
    pub(crate) is_audited: bool,
}

impl Terms {
    pub async fn of_grant(store: &Store, skill: &Skill, grant: &Grant) -> Result<Self> {
        let policy = find_policy(store, &skill.vendor_id, &grant.terms.policy).await?;
        let limits = serde_json::from_str::<GrantLimits>(&grant.terms.limits)?.over(&policy);
        let versions = serde_json::from_str(&grant.terms.versions)?;
        Ok(Self {
            tier: grant.terms.tier,
            grant_id: Some(grant.id.clone()),
            price: grant.terms.price.clone().or(skill.price.clone()),
            policy,
            limits: Some(limits),
            versions,
            is_audited: grant.terms.what_if == 0,
        })
    }

    /// Refuses a tenant whose grant is gone or held. An owner's own tasks pass the same defences, at the trace tier.
    pub(crate) async fn of(store: &Store, skill: &Skill, tenant_id: &str) -> Result<Self> {
        if skill.vendor_id == tenant_id {
            let versions = (1..=skill.latest_version).collect();
            return Ok(Self {
                tier: Tier::Trace,
                grant_id: None,
                price: None,
                policy: Arc::default(),
                limits: None,
                versions,
                is_audited: false,
            });
        }
        match store.grant(&skill.id, tenant_id).await? {
            None => Err(Refusal::NoGrant.into()),
            Some(Grant { held_at: Some(_), .. }) => Err(Refusal::Held.into()),
            Some(grant) => Self::of_grant(store, skill, &grant).await,
        }
    }

    pub(crate) fn budget(&self) -> Option<Budget> {
        self.limits.as_ref().map(Limits::budget)
    }

    /// The budget to try again with after this refusal, if the limits are only monitored.
    pub(crate) fn lifted_budget(&self, refusal: Refusal) -> Option<Budget> {
        let is_spent = matches!(refusal, Refusal::TasksSpent | Refusal::DecisionsSpent | Refusal::BitsSpent);
        let budget = self.budget().filter(|_| is_spent && self.policy.limits.mode == Mode::Monitor)?;
        Some(Budget { tasks: None, decisions: None, millibits: None, ..budget })
    }
}

/// A shipped policy, or the version in force of a vendor's own. It is read for each task, so a change needs no restart.
pub async fn find_policy(store: &Store, vendor_id: &str, name: &str) -> Result<Arc<Policy>> {
    let text = policy_text(store, vendor_id, name).await?;
    let parse = async { Policy::parse(&text).map(Arc::new).map_err(Problem::internal) };
    PARSED_POLICIES.try_get_with_by_ref(&text, parse).await.map_err(Arc::unwrap_or_clone)
}

pub async fn policy_text(store: &Store, vendor_id: &str, name: &str) -> Result<String> {
    let text = match Policy::shipped(name) {
        Some(text) => Some(text.to_owned()),
        None => store.policy(vendor_id, name, None).await?.map(|version| version.text),
    };
    let unknown = || {
        Code::InvalidRequest.because(format!("There is no policy named {name:?}. See GET /v1/policies.")).at("policy")
    };
    text.ok_or_else(unknown)
}

/// A string in this customer's prompt alone. Wherever it turns up, it shows whose prompt leaked.
pub fn canary(store: &Store, skill_id: &str, tenant_id: &str) -> Result<String> {
    let digest = store.keyring.digest("canary", format!("{skill_id}/{tenant_id}").as_bytes())?;
    let letters = digest.chars().filter_map(|digit| char::from_u32('g' as u32 + digit.to_digit(16)?));
    Ok(letters.take(CANARY_LETTERS).collect())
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
pub async fn resolve(store: &Store, tenant_id: &str, reference: &str) -> Result<(Skill, Terms, i64)> {
    let (name, pinned) = reference.split_once('@').map_or((reference, None), |(name, pinned)| (name, Some(pinned)));
    let skill = find_skill(store, tenant_id, name).await.map_err(|problem| problem.at("skill"))?;
    let terms = Terms::of(store, &skill, tenant_id).await?;
    let number = pinned.map_or(Some(skill.default_version), |pinned| pinned.parse().ok());
    match number {
        Some(number)
            if number == skill.default_version
                || (terms.versions.contains(&number) && store.version(&skill.id, number).await?.is_some()) =>
        {
            Ok((skill, terms, number))
        }
        _ => Err(Problem::not_found("version").at("skill")),
    }
}
