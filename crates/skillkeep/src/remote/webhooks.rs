//! `skillkeep webhook`

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::client::Client;
use crate::output::{Output, remark, text};

#[derive(Subcommand)]
pub(crate) enum WebhookCommand {
    /// Add an address, and print its signing secret alone. It is never shown again
    Add {
        #[arg(value_name = "URL")]
        address: String,
    },
    /// List your webhooks, with what they have yet to get
    List,
    /// Delete a webhook
    Delete { id: String },
}

pub(crate) async fn run(command: WebhookCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        WebhookCommand::Add { address } => {
            let webhook = client.post(&["webhooks"], json!({"url": address})).await?;
            remark(&format!("Added {}. Its secret is shown only this once.", text(&webhook["id"])));
            output.either(&webhook, text(&webhook["secret"]))
        }
        WebhookCommand::List => {
            let columns = [("id", "/id"), ("url", "/url"), ("pending", "/pending"), ("last error", "/last_error")];
            output.list(
                &client.list(&["webhooks"]).await?,
                &columns,
                "No webhooks. Add one with `skillkeep webhook add`.",
            )
        }
        WebhookCommand::Delete { id } => output.deleted(&client.delete(&["webhooks", &id]).await?, "Deleted"),
    }
}
