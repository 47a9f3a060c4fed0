//! A named TOML file that sets the defences. What a policy leaves out is as in `standard`.

use std::num::NonZeroU32;

use serde::Deserialize;
use skillkeep_package::Card;
use skillkeep_store::HoldRule;

use crate::Limits;
use crate::limits::Period;

const DAY_SECONDS: i64 = 24 * 60 * 60;

#[derive(Debug, thiserror::Error)]
#[error("The policy is not valid at line {line}: {message}.")]
pub struct PolicyError {
    line: usize,
    message: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub vendor_reads_tasks: bool,
    pub limits: LimitsPolicy,
    pub detector: DetectorPolicy,
    pub filter: FilterPolicy,
    pub trace: TracePolicy,
    pub probes: ProbePolicy,
    pub exposure: ExposurePolicy,
    pub prompt: PromptPolicy,
    card: CardPolicy,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    /// Makes findings, and changes nothing.
    Monitor,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsPolicy {
    pub mode: Mode,
    tasks: u64,
    decisions: u64,
    bits: Option<u64>,
    window: Period,
    per_minute: NonZeroU32,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DetectorPolicy {
    pub mode: Mode,
    pub(crate) threshold: Fraction,
    /// Scores from here up to the threshold are for a model to judge.
    pub(crate) review_above: Option<Fraction>,
    pub hold: Hold,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FilterPolicy {
    pub mode: Mode,
    pub(crate) uninspectable: Uninspectable,
    pub(crate) drip: Drip,
    pub(crate) drop_five_grams: bool,
    pub hold: Hold,
}

/// What becomes of content that the filter cannot read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Uninspectable {
    #[default]
    Release,
    Withhold,
}

/// A customer may receive, in short pieces, this share of each file, or this many letters of the skill if that is more.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Drip {
    pub share: Fraction,
    pub letters: usize,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TracePolicy {
    pub mode: Mode,
    pub(crate) detail: Detail,
    live_text: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Detail {
    #[default]
    Full,
    /// Only each step's tool and status.
    Names,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProbePolicy {
    pub mode: Mode,
    /// Whether a probe holds the grant before it is answered.
    pub hold: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExposurePolicy {
    pub mode: Mode,
    alert_at: Option<Fraction>,
    hold_at: Option<Fraction>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PromptPolicy {
    pub non_disclosure: bool,
    pub shield: bool,
    pub rewrite_task: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CardPolicy {
    minimal: bool,
}

/// After 0 findings means never.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    after: u32,
    #[serde(default = "one_day")]
    within: Period,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Fraction(pub f64);

impl TryFrom<f64> for Fraction {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0).contains(&value).then_some(Self(value)).ok_or("expected a number from 0 to 1")
    }
}

fn one_day() -> Period {
    Period { text: "24h".to_owned(), seconds: DAY_SECONDS }
}

impl Default for LimitsPolicy {
    fn default() -> Self {
        let window = Period { text: "30d".to_owned(), seconds: 30 * DAY_SECONDS };
        Self {
            mode: Mode::Enforce,
            tasks: 1_000,
            decisions: 10_000,
            bits: None,
            window,
            per_minute: const { NonZeroU32::new(60).unwrap() },
        }
    }
}

impl Default for DetectorPolicy {
    fn default() -> Self {
        Self {
            mode: Mode::Enforce,
            threshold: Fraction(0.5),
            review_above: None,
            hold: Hold { after: 5, within: one_day() },
        }
    }
}

impl Default for TracePolicy {
    fn default() -> Self {
        Self { mode: Mode::Enforce, detail: Detail::Full, live_text: true }
    }
}

impl Default for Drip {
    fn default() -> Self {
        Self { share: Fraction(0.1), letters: 300 }
    }
}

impl Default for PromptPolicy {
    fn default() -> Self {
        Self { non_disclosure: true, shield: false, rewrite_task: false }
    }
}

impl Default for Hold {
    fn default() -> Self {
        Self { after: 0, within: one_day() }
    }
}

impl Policy {
    pub const DEFAULT: &str = "standard";
    /// Each one's name and text.
    pub const SHIPPED: [(&str, &str); 7] = [
        (Self::DEFAULT, include_str!("../../../policies/standard.toml")),
        ("strict", include_str!("../../../policies/strict.toml")),
        ("study/d0", include_str!("../../../policies/study/d0.toml")),
        ("study/d1", include_str!("../../../policies/study/d1.toml")),
        ("study/d2", include_str!("../../../policies/study/d2.toml")),
        ("study/d3", include_str!("../../../policies/study/d3.toml")),
        ("study/d4", include_str!("../../../policies/study/d4.toml")),
    ];

    pub fn shipped(name: &str) -> Option<&'static str> {
        Self::SHIPPED.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
    }

    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            PolicyError { line: before.filter(|byte| *byte == b'\n').count() + 1, message: error.message().to_owned() }
        })
    }

    /// The card as this policy's customers see it.
    pub fn card(&self, card: &Card) -> Card {
        if self.card.minimal { card.minimal() } else { card.clone() }
    }
}

impl LimitsPolicy {
    pub(crate) fn defaults(&self) -> Limits {
        let Self { tasks, decisions, bits, window, per_minute, .. } = self;
        Limits {
            tasks: Some(*tasks),
            decisions: Some(*decisions),
            bits: *bits,
            window: Some(window.clone()),
            per_minute: Some(*per_minute),
        }
    }
}

impl TracePolicy {
    /// The model's remarks tell of its steps, so they are not sent where only the steps' names are.
    pub fn allows_live_text(&self) -> bool {
        self.live_text && self.detail == Detail::Full
    }
}

impl ExposurePolicy {
    pub fn holds_at(&self) -> Option<f64> {
        self.hold_at.map(|level| level.0)
    }

    /// The levels that an exposure has reached, each with whether it holds the grant.
    pub fn reached(&self, exposure: f64) -> impl Iterator<Item = (f64, bool)> {
        let levels = [(self.alert_at, false), (self.hold_at, true)].into_iter();
        levels.filter_map(|(level, holds)| Some((level?.0, holds))).filter(move |(level, _)| exposure >= *level)
    }
}

impl Hold {
    pub fn rule(&self) -> Option<HoldRule> {
        (self.after > 0).then(|| HoldRule { findings: self.after.into(), within_seconds: self.within.seconds })
    }
}

#[cfg(test)]
mod tests {
    use super::Policy;

    #[test]
    fn an_empty_policy_is_the_standard_one_and_every_other_shipped_one_differs() {
        let shipped = Policy::SHIPPED.map(|(_, text)| Policy::parse(text).unwrap());
        assert_eq!(shipped[0], Policy::parse("\u{feff}").unwrap());
        assert!((1..shipped.len()).all(|index| !shipped[..index].contains(&shipped[index])));
    }

    #[test]
    fn an_error_names_its_line() {
        for (wrong, reason) in [
            ("treshold = 0.4", "unknown field `treshold`"),
            ("threshold = 40", "from 0 to 1"),
            ("mode = 'off'", "`enforce` or `monitor`"),
            ("hold = { after = 1, within = 'soon' }", "not a time"),
            ("mode = ", "quoted"),
        ] {
            let error = Policy::parse(&format!("# Mine\r\n[detector]\r\n{wrong}\r\n")).unwrap_err().to_string();
            assert!(error.contains("line 3") && error.contains(reason), "{error}");
        }
    }
}
