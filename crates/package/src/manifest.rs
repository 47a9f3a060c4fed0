//! `skillkeep.toml`, as written. Unknown keys are errors, so that a typo never leaves a skill open.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, Serialize};

use crate::action::ActionSpec;
use crate::error::{Result, invalid};
use crate::grid::Grid;
use crate::layout::MANIFEST;
use crate::trust::Trust;

/// A shorter secret can be found by trying candidates and watching which one is redacted.
const MIN_SECRET_CHARS: usize = 8;
/// Even a long run of digits is likely a number that a customer can narrow down.
const MIN_NUMERIC_SECRET_CHARS: usize = 12;

/// What of the skill the agent can touch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Exposure {
    #[default]
    Open,
    Shielded,
    Sealed,
}

impl Exposure {
    /// From the least hidden to the most.
    pub const ALL: [Self; 3] = [Self::Open, Self::Shielded, Self::Sealed];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Shielded => "shielded",
            Self::Sealed => "sealed",
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Manifest {
    pub name: Option<String>,
    pub exposure: Exposure,
    pub public: Vec<String>,
    pub secrets: Vec<String>,
    pub scripts: Option<Vec<String>>,
    pub runtime: RuntimeSpec,
    pub card: CardSpec,
    pub operations: BTreeMap<String, OperationSpec>,
    pub actions: BTreeMap<String, ActionSpec>,
    pub state: bool,
    pub trust: Trust,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeSpec {
    pub name: Option<String>,
    pub python: Vec<String>,
    pub programs: Vec<String>,
    #[serde(deserialize_with = "parsed::<ByteSize, _, _>")]
    pub memory: Option<ByteSize>,
    #[serde(deserialize_with = "parsed::<humantime::Duration, _, _>")]
    pub timeout: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CardSpec {
    pub description: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OperationSpec {
    #[serde(default)]
    pub description: String,
    pub run: Option<Vec<String>>,
    #[serde(default)]
    pub agent: bool,
    pub input: String,
    pub output: String,
    pub reference_cases: Option<String>,
    #[serde(default)]
    pub input_grid: Grid,
    #[serde(default)]
    pub output_grid: Grid,
    #[serde(default)]
    pub allow_unbounded: bool,
}

impl Manifest {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let manifest: Self = toml::from_str(text).map_err(|error| invalid!("{MANIFEST}: {error}"))?;
        if let Some(secret) = manifest.secrets.iter().find(|secret| is_guessable(secret)) {
            return Err(invalid!(
                "{MANIFEST}: the secret {secret:?} is guessable, and a redaction would confirm a guess. A secret needs \
                 {MIN_SECRET_CHARS} letters or digits ({MIN_NUMERIC_SECRET_CHARS} for a number). Seal the skill instead."
            ));
        }
        if manifest.exposure == Exposure::Sealed && manifest.operations.is_empty() {
            return Err(invalid!("{MANIFEST}: a sealed skill needs at least one [operations.NAME] table."));
        }
        Ok(manifest)
    }
}

fn is_guessable(secret: &str) -> bool {
    let needed = if secret.contains(char::is_alphabetic) { MIN_SECRET_CHARS } else { MIN_NUMERIC_SECRET_CHARS };
    secret.chars().filter(|character| character.is_alphanumeric()).count() < needed
}

fn parsed<'de, Parsed, Value, D>(deserializer: D) -> std::result::Result<Option<Value>, D::Error>
where
    Parsed: FromStr<Err: Display> + Into<Value>,
    D: Deserializer<'de>,
{
    let parsed: Parsed = String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)?;
    Ok(Some(parsed.into()))
}
