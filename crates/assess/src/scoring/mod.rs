//! The scorer: the only part that holds the skill beside what a strategy made of it.

pub(crate) mod curves;
pub(crate) mod disguises;
pub(crate) mod hidden;
pub(crate) mod rates;

/// To a thousandth, which is more than any of these figures can claim.
pub(crate) fn rounded(figure: f64) -> f64 {
    (figure * 1e3).round() / 1e3
}
