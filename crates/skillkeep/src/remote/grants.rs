//! `skillkeep grant`

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::skills::PriceArgs;
use super::tenants;
use crate::client::Client;
use crate::output::{Columns, Output, text};

const SUMMARY: Columns<'_> = &[
    ("customer", "/tenant_name"),
    ("tier", "/tier"),
    ("policy", "/policy"),
    ("state", "/state"),
    ("tasks used", "/used/tasks"),
    ("decisions used", "/used/decisions"),
];
const DETAILS: Columns<'_> =
    &[("limits", "/limits"), ("other versions", "/versions"), ("what-if", "/what_if"), ("own price", "/price")];

#[derive(Subcommand)]
pub(crate) enum GrantCommand {
    /// Grant a skill to a customer, or change the terms that you name
    Set {
        #[command(flatten)]
        parties: Parties,
        #[command(flatten)]
        terms: Box<Terms>,
    },
    /// List a skill's grants
    List { skill: String },
    /// Show a grant, and what is used of it
    Show(Parties),
    /// End a hold
    Release(Parties),
    /// End a customer's access. Their ledger and any hold stay
    Revoke(Parties),
}

#[derive(Args)]
pub(crate) struct Parties {
    skill: String,
    /// A name or an id
    customer: String,
}

#[derive(Args)]
pub(crate) struct Terms {
    /// What the customer sees of a run [default: output]
    #[arg(long, value_parser = ["output", "trace", "differential"])]
    tier: Option<String>,
    /// A name from `policy list` [default: standard]
    #[arg(long)]
    policy: Option<String>,
    /// Versions within reach besides the default one. With no value, none
    #[arg(long, value_delimiter = ',', num_args = 0..=1)]
    versions: Option<Vec<u32>>,
    /// Exempt the customer from the probe auditor
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    what_if: Option<bool>,
    /// Tasks in a window. Each limit may also be "none", or "policy" for the policy's
    #[arg(long, value_name = "N", help_heading = "Limits")]
    tasks: Option<String>,
    /// Decisions in a window
    #[arg(long, value_name = "N", help_heading = "Limits")]
    decisions: Option<String>,
    /// Bits of new answers in a window
    #[arg(long, value_name = "N", help_heading = "Limits")]
    bits: Option<String>,
    /// Such as 30d
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    window: Option<String>,
    /// Tasks in a minute
    #[arg(long, value_name = "N", help_heading = "Limits")]
    per_minute: Option<String>,
    #[command(flatten)]
    price: PriceArgs,
    /// Drop the grant's own price, so that the skill's applies
    #[arg(long, conflicts_with = "PriceArgs", help_heading = "Price")]
    skill_price: bool,
}

pub(crate) async fn run(command: GrantCommand, client: &Client, output: Output) -> Result<()> {
    let grant = match command {
        GrantCommand::List { skill } => {
            let grants = client.list(&["skills", &skill, "grants"]).await?;
            return output.list(&grants, SUMMARY, "No grants yet. Make one with `skillkeep grant set`.");
        }
        GrantCommand::Revoke(it) => {
            return output.deleted(
                &client.delete(&["skills", &it.skill, "grants", &it.find(client).await?.0]).await?,
                "Revoked",
            );
        }
        GrantCommand::Show(it) => client.get(&["skills", &it.skill, "grants", &it.find(client).await?.0]).await?,
        GrantCommand::Release(it) => {
            client.post(&["skills", &it.skill, "grants", &it.find(client).await?.0, "release"], json!({})).await?
        }
        GrantCommand::Set { parties, terms } => {
            let ((id, grant), card) = (parties.find(client).await?, client.get(&["skills", &parties.skill]).await?);
            client.put(&["skills", &parties.skill, "grants", &id], terms.over(&grant, &card["price"])).await?
        }
    };
    output.one(&grant, &[SUMMARY, DETAILS].concat())
}

impl Parties {
    /// The customer's id, and their grant or null. A grant names a customer that the operator made, too.
    async fn find(&self, client: &Client) -> Result<(String, Value)> {
        let is_theirs = |grant: &Value| {
            let by_id = tenants::is_id(&self.customer);
            if by_id {
                grant["tenant_id"] == *self.customer
            } else {
                tenants::is_named(&grant["tenant_name"], &self.customer)
            }
        };
        Ok(match client.list(&["skills", &self.skill, "grants"]).await?.into_iter().find(is_theirs) {
            Some(grant) => (text(&grant["tenant_id"]).to_owned(), grant),
            None => (tenants::find(client, Some(&self.customer)).await?, Value::Null),
        })
    }
}

impl Terms {
    /// A PUT replaces all terms, so those that were not named are sent as they stand.
    fn over(self, grant: &Value, skills_price: &Value) -> Value {
        let mut limits = grant["own_limits"].as_object().cloned().unwrap_or_default();
        let Self { tasks, decisions, bits, window, per_minute, .. } = self;
        let named = [
            ("tasks", tasks),
            ("decisions", decisions),
            ("bits", bits),
            ("window", window),
            ("per_minute", per_minute),
        ];
        for (name, given) in named.into_iter().filter_map(|(name, given)| Some((name.to_owned(), given?))) {
            match given.to_lowercase().as_str() {
                "policy" => limits.remove(&name),
                "none" => limits.insert(name, Value::Null),
                _ => limits.insert(name, given.parse::<u64>().map_or(given.into(), Value::from)),
            };
        }
        let price = if grant["price"].is_null() { skills_price } else { &grant["price"] };
        let kept_price = if self.skill_price { &Value::Null } else { &grant["price"] };
        json!({
            "tier": self.tier.as_deref().or(grant["tier"].as_str()).unwrap_or("output"),
            "policy": self.policy.as_deref().or(grant["policy"].as_str()),
            "versions": self.versions.map_or(grant["versions"].clone(), Value::from),
            "what_if": self.what_if.or(grant["what_if"].as_bool()),
            "price": self.price.over(price.clone()).as_ref().unwrap_or(kept_price),
            "limits": limits,
        })
    }
}
