//! `skillkeep signer` and `skillkeep gate`, for the operator.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;
use skillkeep_trust::GateRules;

use crate::client::Client;
use crate::output::{Columns, Output, remark};

const SIGNER: Columns<'_> = &[("name", "/name"), ("highest level", "/max_level"), ("public key", "/public_key")];

#[derive(Subcommand)]
pub(crate) enum SignerCommand {
    /// Trust a signer, or change its key or level
    Add {
        /// As `signer` under [trust] in its manifests
        name: String,
        /// As `skillkeep skill keygen` printed it
        public_key: String,
        /// The highest that its skills can earn
        #[arg(long, default_value = "declared", value_parser = ["declared", "tested"], ignore_case = true)]
        max_level: String,
    },
    /// List the trusted signers
    List,
    /// Stop trusting a signer. Its versions become unverified
    Delete { name: String },
}

#[derive(Subcommand)]
pub(crate) enum GateCommand {
    /// Print the rules as TOML
    Show,
    /// Replace the rules with a TOML file's. With a new webhook, it prints that one's secret alone
    Set { file: PathBuf },
}

pub(crate) async fn signer(command: SignerCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        SignerCommand::Add { name, public_key, max_level } => {
            let terms = json!({"public_key": public_key, "max_level": max_level.to_lowercase()});
            output.one(&client.put(&["signers", &name], terms).await?, SIGNER)
        }
        SignerCommand::List => {
            output.list(&client.list(&["signers"]).await?, SIGNER, "No signers, so every skill is unverified.")
        }
        SignerCommand::Delete { name } => output.deleted(&client.delete(&["signers", &name]).await?, "Deleted"),
    }
}

pub(crate) async fn gate(command: GateCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        GateCommand::Show => {
            let gate = client.get(&["gate"]).await?;
            let rules: GateRules = serde_json::from_value(gate["rules"].clone())?;
            // An empty list would be in the way of `[[standing]]`.
            let mut table = toml::Table::try_from(rules)?;
            table.retain(|_, value| value.as_array().is_none_or(|list| !list.is_empty()));
            output.either(&gate, &table.to_string())
        }
        GateCommand::Set { file } => {
            let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let rules: GateRules =
                toml::from_str(&encoding_rs::UTF_8.decode(&bytes).0).with_context(|| file.display().to_string())?;
            let gate = client.put(&["gate"], json!(rules)).await?;
            let secret = gate["webhook_secret"].as_str();
            secret.inspect(|_| remark("The rules are set. The webhook's secret is shown only this once."));
            output.either(&gate, secret.unwrap_or("The rules are set."))
        }
    }
}
