//! `skillkeep finding`, and `skillkeep skill exposure`

use std::collections::HashMap;

use anyhow::Result;
use clap::Subcommand;
use serde_json::Value;

use crate::client::Client;
use crate::output::{Output, text};

#[derive(Subcommand)]
pub(crate) enum FindingCommand {
    /// List a skill's findings, newest first. With --json they have their evidence
    List {
        skill: String,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Print a run before any defence, as JSON, if the customer's card lets you
    Raw { skill: String, task: String },
}

pub(crate) async fn run(command: FindingCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        FindingCommand::List { skill, limit } => {
            let findings =
                with_names(client, &skill, client.newest(&["skills", &skill, "findings"], limit).await?).await?;
            let columns = [
                ("time", "/created_at"),
                ("customer", "/tenant_name"),
                ("kind", "/kind"),
                ("task", "/task_id"),
                ("detail", "/detail"),
            ];
            output.list(&findings, &columns, "No findings.")
        }
        FindingCommand::Raw { skill, task } => {
            Output { is_json: true }.either(&client.get(&["skills", &skill, "tasks", &task]).await?, "")
        }
    }
}

pub(super) async fn exposure(skill: &str, client: &Client, output: Output) -> Result<()> {
    let readings = with_names(client, skill, client.list(&["skills", skill, "exposure"]).await?).await?;
    let columns =
        [("customer", "/tenant_name"), ("decisions", "/decisions"), ("kappa", "/kappa"), ("summary", "/summary")];
    output.list(&readings, &columns, "No readings yet. They follow a customer's first decisions.")
}

/// Adds `tenant_name`, which is the id for a customer whose grant is gone.
async fn with_names(client: &Client, skill: &str, mut items: Vec<Value>) -> Result<Vec<Value>> {
    let grants = client.list(&["skills", skill, "grants"]).await?;
    let names: HashMap<_, _> = grants.iter().map(|grant| (text(&grant["tenant_id"]), &grant["tenant_name"])).collect();
    for item in &mut items {
        item["tenant_name"] = names.get(text(&item["tenant_id"])).copied().unwrap_or(&item["tenant_id"]).clone();
    }
    Ok(items)
}
