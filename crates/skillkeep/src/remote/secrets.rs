//! `skillkeep secret`

use std::io::IsTerminal;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::client::Client;
use crate::output::{Columns, Output, remark};

const SECRET: Columns<'_> = &[("name", "/name"), ("set", "/created_at")];

#[derive(Subcommand)]
pub(crate) enum SecretCommand {
    /// Store the value on standard input, for {secrets.NAME} in the skill's actions
    Set { skill: String, name: String },
    /// List a skill's secrets by name. Their values cannot be read back
    List { skill: String },
    /// Delete a secret
    Delete { skill: String, name: String },
}

pub(crate) async fn run(command: SecretCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        SecretCommand::Set { skill, name } => {
            if std::io::stdin().is_terminal() {
                remark("Type the value, then Enter and Ctrl-D.");
            }
            let value = std::io::read_to_string(std::io::stdin())?;
            output.one(&client.put(&["skills", &skill, "secrets", &name], json!({"value": value})).await?, SECRET)
        }
        SecretCommand::List { skill } => {
            output.list(&client.list(&["skills", &skill, "secrets"]).await?, SECRET, "No secrets.")
        }
        SecretCommand::Delete { skill, name } => {
            output.deleted(&client.delete(&["skills", &skill, "secrets", &name]).await?, "Deleted")
        }
    }
}
