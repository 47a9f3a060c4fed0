//! A named TOML file that sets the defences.

use serde::Deserialize;
use skillkeep_store::HoldRule;

use crate::Limits;
use crate::limits::Period;

const SHIPPED: [(&str, &str); 2] = [
    (Policy::DEFAULT, include_str!("../../../policies/standard.toml")),
    ("strict", include_str!("../../../policies/strict.toml")),
];

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("There is no policy named {0:?}. Use \"standard\" or \"strict\".")]
    Unknown(String),
    #[error("The policy is not valid: {0}")]
    Invalid(#[from] toml::de::Error),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub limits: Limits,
    detector: DetectorPolicy,
    pub(crate) filter: FilterPolicy,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DetectorPolicy {
    hold: Option<Hold>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FilterPolicy {
    pub uninspectable: Uninspectable,
    hold: Option<Hold>,
}

/// What becomes of a returned file that the filter cannot read.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Uninspectable {
    Release,
    Withhold,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hold {
    after: u32,
    within: Period,
}

impl Policy {
    pub const DEFAULT: &str = "standard";

    pub fn shipped(name: &str) -> Result<Self, PolicyError> {
        let (_, text) =
            SHIPPED.iter().find(|(known, _)| *known == name).ok_or(PolicyError::Unknown(name.to_owned()))?;
        Ok(toml::from_str(text)?)
    }

    pub fn hold_on_extraction(&self) -> Option<HoldRule> {
        self.detector.hold.as_ref().map(Hold::rule)
    }

    pub fn hold_on_redaction(&self) -> Option<HoldRule> {
        self.filter.hold.as_ref().map(Hold::rule)
    }
}

impl Hold {
    fn rule(&self) -> HoldRule {
        HoldRule { findings: self.after.into(), within_seconds: self.within.seconds }
    }
}
