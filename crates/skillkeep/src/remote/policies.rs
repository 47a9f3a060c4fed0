//! `skillkeep policy`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use reqwest::Method;
use serde_json::Value;

use crate::client::Client;
use crate::output::{Columns, Output, text};

const POLICY: Columns<'_> = &[("name", "/name"), ("version", "/version"), ("created", "/created_at")];

#[derive(Subcommand)]
pub(crate) enum PolicyCommand {
    /// List your policies, and the shipped ones
    List,
    /// Print a policy's TOML
    Show {
        name: String,
        /// [default: the one in force]
        version: Option<u32>,
    },
    /// Store a TOML file as a policy's next version. It applies from the next task on
    Put { name: String, file: PathBuf },
}

pub(crate) async fn run(command: PolicyCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        PolicyCommand::List => output.list(&client.list(&["policies"]).await?, POLICY, "No policies."),
        PolicyCommand::Show { name, version } => {
            let version = version.map(|number| number.to_string());
            let query = Vec::from_iter(version.as_deref().map(|number| ("version", number)));
            let policy = client.json(client.request(Method::GET, &["policies", &name], &query)).await?;
            output.either(&policy, text(&policy["text"]))
        }
        PolicyCommand::Put { name, file } => output.one(&put(client, &name, &file).await?, POLICY),
    }
}

pub(crate) async fn put(client: &Client, name: &str, file: &Path) -> Result<Value> {
    let text = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    client.json(client.request(Method::PUT, &["policies", name], &[]).body(text)).await
}
