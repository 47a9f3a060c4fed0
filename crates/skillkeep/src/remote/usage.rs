//! `skillkeep usage`

use anyhow::Result;
use clap::Args;
use reqwest::Method;
use serde_json::json;

use super::RemoteArgs;
use crate::client::Client;
use crate::output::{Columns, Output, items, print, text, write};

const USAGE: Columns<'_> = &[
    ("period", "/period"),
    ("customer", "/tenant_name"),
    ("skill", "/skill_name"),
    ("tasks", "/tasks"),
    ("decisions", "/decisions"),
    ("amount", "/amount"),
    ("currency", "/currency"),
    ("tokens in", "/input_tokens"),
    ("tokens out", "/output_tokens"),
    ("provider's cost", "/provider_cost"),
    ("in", "/provider_currency"),
];
const BUDGET: Columns<'_> = &[
    ("vendor", "/vendor"),
    ("skill", "/name"),
    ("state", "/grant/state"),
    ("tasks left", "/grant/remaining/tasks"),
    ("decisions left", "/grant/remaining/decisions"),
    ("bits left", "/grant/remaining/bits"),
    ("window", "/grant/limits/window"),
];

#[derive(Args)]
pub(crate) struct UsageArgs {
    /// The first day or month, such as 2026-12-01 or 2026-12, in UTC
    #[arg(long, value_name = "DATE")]
    start: Option<String>,
    /// The last day or month
    #[arg(long, value_name = "DATE")]
    end: Option<String>,
    #[arg(long, default_value = "month", value_parser = ["day", "month"])]
    period: String,
    /// Only this skill
    #[arg(long)]
    skill: Option<String>,
    /// Only this customer: a name or an id
    #[arg(long)]
    customer: Option<String>,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

pub(crate) async fn run(UsageArgs { start, end, period, skill, customer, csv, remote }: UsageArgs) -> Result<()> {
    let work = async |client: &Client, output: Output| {
        let format = csv.then(|| "csv".to_owned());
        let options = [
            ("start", start),
            ("end", end),
            ("period", Some(period)),
            ("skill", skill.clone()),
            ("customer", customer),
            ("format", format),
        ];
        let query = Vec::from_iter(options.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))));
        let request = client.request(Method::GET, &["usage"], &query);
        if csv {
            return write(&client.send(request).await?.bytes().await?);
        }
        let (mut report, mut cards) = (client.json(request).await?, client.list(&["skills"]).await?);
        let is_named = |card: &serde_json::Value, skill: &str| {
            let full_name = format!("{}/{}", text(&card["vendor"]), text(&card["name"]));
            card["id"] == skill || card["name"] == skill || full_name.to_lowercase() == skill.to_lowercase()
        };
        cards.retain(|card| card["grant"].is_object() && skill.as_deref().is_none_or(|skill| is_named(card, skill)));
        if output.is_json {
            report["budgets"] = cards
                .iter()
                .map(|card| json!({"skill_id": card["id"], "vendor": card["vendor"], "name": card["name"], "grant": card["grant"]}))
                .collect();
            return output.either(&report, "");
        }
        let columns =
            Vec::from_iter(USAGE.iter().copied().filter(|(_, pointer)| report["data"][0].pointer(pointer).is_some()));
        output.list(items(&report["data"]), &columns, "No usage in this time.")?;
        if cards.is_empty() {
            return Ok(());
        }
        print("")?;
        output.list(&cards, BUDGET, "")
    };
    remote.run(work).await
}
