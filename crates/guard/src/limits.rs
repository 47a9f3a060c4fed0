//! A customer's budget and rate.

use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer, Serialize};
use skillkeep_store::{Budget, Used};
use utoipa::ToSchema;

use crate::Policy;

/// A length of time as it was written, such as `30d`.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Period {
    pub text: String,
    pub seconds: i64,
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let seconds = humantime::parse_duration(&text).ok().and_then(|time| i64::try_from(time.as_secs()).ok());
        match seconds {
            Some(seconds @ 1..) => Ok(Self { text, seconds }),
            _ => Err(format!("{text:?} is not a time of a second or more, such as \"30d\" or \"12h\"")),
        }
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.text
    }
}

/// Null is no limit. With no window, the budget never renews.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Limits {
    pub tasks: Option<u64>,
    pub decisions: Option<u64>,
    pub bits: Option<u64>,
    #[schema(value_type = Option<String>, examples("30d"))]
    pub(crate) window: Option<Period>,
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub per_minute: Option<NonZeroU32>,
}

/// What a grant says: a limit that is left out comes from the policy, and `null` lifts it.
#[derive(Default, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantLimits {
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    tasks: Option<Option<u64>>,
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    decisions: Option<Option<u64>>,
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    bits: Option<Option<u64>>,
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, examples("30d"))]
    window: Option<Option<Period>>,
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    per_minute: Option<Option<NonZeroU32>>,
}

/// What is left of a budget within its window. `null` is no limit.
#[derive(Serialize, ToSchema)]
pub struct Remaining {
    pub tasks: Option<u64>,
    pub decisions: Option<u64>,
    pub bits: Option<u64>,
}

fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl GrantLimits {
    pub fn over(self, policy: &Policy) -> Limits {
        let policy = policy.limits.defaults();
        Limits {
            tasks: self.tasks.unwrap_or(policy.tasks),
            decisions: self.decisions.unwrap_or(policy.decisions),
            bits: self.bits.unwrap_or(policy.bits),
            window: self.window.unwrap_or(policy.window),
            per_minute: self.per_minute.unwrap_or(policy.per_minute),
        }
    }
}

impl Limits {
    pub fn remaining(&self, used: &Used) -> Remaining {
        let left = |limit: Option<u64>, used: u64| limit.map(|limit| limit.saturating_sub(used));
        Remaining {
            tasks: left(self.tasks, used.tasks.unsigned_abs()),
            decisions: left(self.decisions, used.decisions.unsigned_abs()),
            bits: left(self.bits, used.millibits.unsigned_abs().div_ceil(1_000)),
        }
    }

    pub fn budget(&self) -> Budget {
        let count = |limit: Option<u64>| limit.map(|limit| limit.try_into().unwrap_or(i64::MAX));
        let window_seconds = self.window.as_ref().map_or(i64::MAX, |window| window.seconds);
        let millibits = count(self.bits).map(|bits| bits.saturating_mul(1_000));
        Budget { tasks: count(self.tasks), decisions: count(self.decisions), millibits, window_seconds }
    }
}
