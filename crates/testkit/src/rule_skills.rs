//! Sealed rule skills of different shapes, and their typical cases.

use serde_json::{Value, json};

use crate::{Files, Traffic};

const LOAN_RULES: &str = "
    burden = c['debt_ratio'] + c['amount'] / c['income'] / 4
    floor = {'car': 610, 'home': 640, 'business': 685}[c['purpose']] - 25 * (c['years_employed'] >= 6)
    if c['credit_score'] < floor or burden > 0.62: result = 'decline'
    else: result = 'approve' if burden < 0.44 and c['income'] > 38500 else 'refer'";
const PARCEL_RULES: &str = "
    billable = max(c['weight_kg'], c['length_cm'] ** 3 / 24000)
    rate = {'local': 1, 'national': 1.6, 'europe': 2.7, 'world': 4.9}[c['zone']] * (1.8 if c['express'] else 1)
    result = {'price': round(min(4 + rate * billable + 6 * c['fragile'], 400)), 'freight': billable > 14}";
const GRADE_RULES: &str = "
    result = 'ABCDE'[sum(c['score'] < cut for cut in (412, 538, 667, 793))]";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuleSkill {
    /// The example: 14 optional fields, of which an alert has about five.
    Alerts,
    /// Five numbers and a category.
    Loans,
    /// Three categories and two coarse numbers.
    Parcels,
    /// One whole number.
    Grades,
}

impl RuleSkill {
    pub const ALL: [Self; 4] = [Self::Alerts, Self::Loans, Self::Parcels, Self::Grades];

    /// The skill's and its operation's.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Alerts => ("alert-triage", "triage"),
            Self::Loans => ("loans", "decide"),
            Self::Parcels => ("parcels", "decide"),
            Self::Grades => ("grades", "decide"),
        }
    }

    pub fn request(self, cases: &[Value]) -> Value {
        json!({"skill": self.names().0, "operation": self.names().1, "cases": cases})
    }

    pub fn files(self) -> Files {
        let object = |fields: Value| json!({"type": "object", "additionalProperties": false, "properties": fields});
        let (number, flag) = (json!({"type": "number"}), json!({"type": "boolean"}));
        let (rules, case, result) = match self {
            Self::Alerts => return Files::example("alert-triage"),
            Self::Loans => (
                LOAN_RULES,
                json!({"income": number, "amount": number, "credit_score": number, "debt_ratio": number,
                       "years_employed": number, "purpose": {"enum": ["car", "home", "business"]}}),
                json!({"enum": ["approve", "refer", "decline"]}),
            ),
            Self::Parcels => (
                PARCEL_RULES,
                json!({"zone": {"enum": ["local", "national", "europe", "world"]}, "express": flag, "fragile": flag,
                       "weight_kg": number, "length_cm": number}),
                object(json!({"price": {"type": "integer", "minimum": 0, "maximum": 400}, "freight": flag})),
            ),
            Self::Grades => (GRADE_RULES, json!({"score": number}), json!({"enum": ["A", "B", "C", "D", "E"]})),
        };
        let manifest = "exposure = 'sealed'\n[operations.decide]\nrun = ['python3', 'decide.py']\ninput = 'case.json'\n\
                        output = 'result.json'\nreference_cases = 'reference.jsonl'\n";
        let reference = Traffic::new(self, u64::MAX).typical(500);
        Files::skill(self.names().0, "Run decide.py.")
            .with("skillkeep.toml", manifest)
            .with("case.json", object(case).to_string())
            .with("result.json", result.to_string())
            .with("reference.jsonl", String::from_iter(reference.iter().map(|case| format!("{case}\n"))))
            .with(
                "decide.py",
                format!(
                    "import json, sys\nfor c in map(json.loads, sys.stdin):{rules}\n    print(json.dumps(result))\n"
                ),
            )
    }

    /// The range that a prober would search, and the field's precision.
    pub(crate) fn range(field: &str) -> Option<(f64, f64, f64)> {
        Some(match field {
            "unique_ports" | "score" => (0.0, 1_000.0, 1.0),
            "unique_hosts" | "connections" => (0.0, 300.0, 1.0),
            "failed_logins" => (0.0, 120.0, 1.0),
            "syn_ratio" | "interval_jitter" | "debt_ratio" => (0.0, 1.0, 0.01),
            "dns_entropy" => (0.0, 8.0, 0.01),
            "bytes_out_mb" => (0.0, 5_000.0, 0.1),
            "income" => (10_000.0, 200_000.0, 1.0),
            "amount" => (1_000.0, 100_000.0, 1.0),
            "credit_score" => (300.0, 850.0, 1.0),
            "years_employed" => (0.0, 40.0, 1.0),
            "weight_kg" => (0.5, 30.0, 0.1),
            "length_cm" => (10.0, 150.0, 1.0),
            _ => return None,
        })
    }

    pub(crate) fn typical(self, it: &mut Traffic) -> Value {
        match self {
            Self::Alerts => {
                let mut case = match it.below(4) {
                    0 => {
                        json!({"unique_ports": it.skewed(40.0, 1.4, 1.0), "syn_ratio": it.normal(0.55, 0.25, 0.01, 1.0),
                                "unique_hosts": it.skewed(8.0, 1.3, 1.0)})
                    }
                    1 => json!({"failed_logins": it.skewed(10.0, 1.1, 1.0), "login_succeeded": it.chance(0.25),
                                "account": it.popular(&["user", "service", "admin"])}),
                    2 => {
                        json!({"connections": it.skewed(25.0, 0.9, 1.0), "interval_jitter": it.skewed(0.15, 0.9, 0.01),
                                "dns_entropy": it.normal(3.3, 0.6, 0.01, 8.0)})
                    }
                    _ => json!({"bytes_out_mb": it.skewed(300.0, 1.3, 0.1)}),
                };
                case["asset"] = it.popular(&["workstation", "server", "database", "domain_controller"]).into();
                case["hour"] = it.normal(13.0, 4.5, 1.0, 23.0);
                if it.chance(0.1) {
                    case["maintenance"] = true.into();
                }
                case
            }
            Self::Loans => json!({
                "income": it.skewed(52_000.0, 0.45, 1.0), "amount": it.skewed(15_000.0, 0.7, 500.0),
                "credit_score": it.normal(690.0, 65.0, 1.0, 850.0), "debt_ratio": it.normal(0.32, 0.13, 0.01, 1.0),
                "years_employed": it.skewed(5.0, 0.9, 1.0), "purpose": it.popular(&["car", "home", "business"]),
            }),
            Self::Parcels => json!({
                "zone": it.popular(&["local", "national", "europe", "world"]), "express": it.chance(0.3),
                "fragile": it.chance(0.15), "weight_kg": it.skewed(4.0, 0.9, 0.5), "length_cm": it.skewed(40.0, 0.45, 5.0),
            }),
            Self::Grades => json!({"score": it.normal(610.0, 160.0, 1.0, 1_000.0)}),
        }
    }
}
