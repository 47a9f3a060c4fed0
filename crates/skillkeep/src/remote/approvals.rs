//! `skillkeep approval`, and `skillkeep skill effects`

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};

use crate::client::Client;
use crate::output::{Columns, Output};

const SHOWN: usize = 100;
const EFFECT: Columns<'_> = &[
    ("id", "/id"),
    ("asked", "/created_at"),
    ("action", "/action"),
    ("target", "/target"),
    ("status", "/status"),
    ("decided by", "/decided_by"),
    ("detail", "/detail"),
    ("skill", "/skill"),
    ("version", "/version"),
    ("level", "/verification"),
    ("customer", "/tenant_id"),
    ("task", "/task_id"),
    ("capability", "/capability"),
    ("call", "/call"),
    ("arguments", "/arguments"),
    ("deadline", "/expires_at"),
];

#[derive(Subcommand)]
pub(crate) enum ApprovalCommand {
    /// List the calls that wait for you
    List,
    /// Show all of one
    Show { id: String },
    /// Let a call go ahead. It cannot be undone
    Approve {
        id: String,
        /// For the operator: also approve every later call of this action to this host
        #[arg(long)]
        always: bool,
    },
    /// Deny a call. Its task goes on without it
    Deny { id: String },
}

pub(crate) async fn run(command: ApprovalCommand, client: &Client, output: Output) -> Result<()> {
    let (id, decision) = match command {
        ApprovalCommand::List => {
            let waiting = client.matching(&["approvals"], &[("status", "pending")], usize::MAX).await?;
            let columns = [&EFFECT[..4], &[("skill", "/skill"), ("arguments", "/arguments")]].concat();
            return output.list(
                &Vec::from_iter(waiting.into_iter().map(|it| shown(it, output))),
                &columns,
                "Nothing is waiting.",
            );
        }
        ApprovalCommand::Show { id } => {
            return output.one(&shown(client.get(&["approvals", &id]).await?, output), EFFECT);
        }
        ApprovalCommand::Approve { id, always } => (id, if always { "always" } else { "approve" }),
        ApprovalCommand::Deny { id } => (id, "deny"),
    };
    output.one(&shown(client.post(&["approvals", &id], json!({"decision": decision})).await?, output), EFFECT)
}

/// People get the arguments as JSON too, so that no value can pose as another argument.
fn shown(mut effect: Value, output: Output) -> Value {
    if !output.is_json {
        effect["arguments"] = effect["arguments"].to_string().into();
    }
    effect
}

pub(super) async fn effects(skill: &str, client: &Client, output: Output) -> Result<()> {
    let effects = client.newest(&["skills", skill, "effects"], SHOWN).await?;
    output.list(&effects, &EFFECT[..7], "It has asked for nothing irreversible.")
}
