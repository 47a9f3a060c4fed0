//! What a vendor charges. Amounts are exact decimals, so a bill adds up to the last digit.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

/// Keeps every bill within what a decimal holds.
const MAX_AMOUNT: i64 = 1_000_000_000;
const MAX_DECIMALS: u32 = 9;

/// What one billed task and one billed decision cost.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Price {
    pub task: Amount,
    pub decision: Amount,
    pub currency: Currency,
}

/// An exact decimal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "Value", into = "String")]
#[schema(value_type = String, examples("0.05"))]
pub struct Amount(Decimal);

/// A code of three letters.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(examples("USD"))]
pub struct Currency(pub String);

impl Price {
    pub fn of(&self, tasks: i64, decisions: i64) -> Amount {
        let times = |amount: Amount, count: i64| Amount(amount.0.saturating_mul(count.into()));
        times(self.task, tasks).plus(times(self.decision, decisions))
    }
}

impl Amount {
    pub fn from_billionths(billionths: i64) -> Self {
        Self(Decimal::new(billionths, 9))
    }

    /// For drawing, never for adding up.
    pub fn approximately(self) -> f64 {
        self.0.try_into().unwrap_or_default()
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl TryFrom<Value> for Amount {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        let amount =
            Decimal::from_str_exact(&text).or_else(|_| Decimal::from_scientific(&text)).ok().map(|it| it.normalize());
        let fits = |it: &Decimal| {
            !it.is_sign_negative() && !text.contains('_') && *it <= MAX_AMOUNT.into() && it.scale() <= MAX_DECIMALS
        };
        amount.filter(fits).map(Self).ok_or_else(|| {
            format!(
                "an amount is a number such as \"0.05\", from 0 to {MAX_AMOUNT}, with a point and up to \
                {MAX_DECIMALS} decimals"
            )
        })
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.0.normalize().to_string()
    }
}

impl Default for Currency {
    fn default() -> Self {
        Self("USD".to_owned())
    }
}

impl TryFrom<String> for Currency {
    type Error = &'static str;

    fn try_from(code: String) -> Result<Self, Self::Error> {
        let is_code = code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_code.then(|| Self(code.to_uppercase())).ok_or("a currency is a code of three letters, such as \"EUR\"")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bill_is_exact_however_the_price_was_written() {
        for task in [json!(0.1), json!("0.10"), json!(" 0.1"), json!("1e-1")] {
            let price: Price =
                serde_json::from_value(json!({"task": task, "decision": 1e-7, "currency": "eur"})).unwrap();
            assert_eq!(json!([price.of(3, 2), price.currency]), json!(["0.3000002", "EUR"]));
        }
        for wrong in [
            json!("0,1"),
            json!("1_0"),
            json!(-1),
            json!("$1"),
            json!(1e10),
            json!("1e-10"),
            json!("1e400"),
            json!(null),
        ] {
            assert!(Amount::try_from(wrong.clone()).is_err(), "{wrong}");
        }
    }
}
