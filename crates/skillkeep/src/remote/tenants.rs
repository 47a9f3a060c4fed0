//! `skillkeep tenant` and `skillkeep key`

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;

use crate::client::Client;
use crate::output::{Columns, Output, remark, text};

const TENANT: Columns<'_> = &[("name", "/name"), ("role", "/role"), ("id", "/id"), ("created", "/created_at")];
const KEY: Columns<'_> = &[("id", "/id"), ("created", "/created_at"), ("expires", "/expires_at")];

#[derive(Subcommand)]
pub(crate) enum TenantCommand {
    /// Make a customer or, as the operator, a vendor
    Create {
        name: String,
        #[arg(long, default_value = "customer", value_parser = ["customer", "vendor"])]
        role: String,
    },
    /// List the tenants that you made, or as the operator, all
    List,
}

#[derive(Subcommand)]
pub(crate) enum KeyCommand {
    /// Make a key, and print it alone. It is never shown again
    Create {
        /// A name or an id [default: you]
        tenant: Option<String>,
        /// Such as 90d [default: never]
        #[arg(long, value_name = "TIME")]
        expires_in: Option<humantime::Duration>,
    },
    /// List a tenant's keys
    List {
        /// A name or an id [default: you]
        tenant: Option<String>,
    },
    /// Revoke a key at once
    Revoke {
        /// Its id, from `key list`
        key: String,
        /// A name or an id [default: you]
        #[arg(long)]
        tenant: Option<String>,
    },
}

pub(crate) async fn tenant(command: TenantCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        TenantCommand::Create { name, role } => {
            output.one(&client.post(&["tenants"], json!({"name": name, "role": role})).await?, TENANT)
        }
        TenantCommand::List => output.list(
            &client.list(&["tenants"]).await?,
            TENANT,
            "No tenants yet. Make one with `skillkeep tenant create`.",
        ),
    }
}

pub(crate) async fn key(command: KeyCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        KeyCommand::Create { tenant, expires_in } => {
            let expires_at =
                expires_in.map(|time| jiff::Timestamp::now().as_second().saturating_add_unsigned(time.as_secs()));
            let id = find(client, tenant.as_deref()).await?;
            let key = client.post(&["tenants", &id, "keys"], json!({"expires_at": expires_at})).await?;
            remark(&format!("Made {}. The key is shown only this once.", text(&key["id"])));
            output.either(&key, text(&key["key"]))
        }
        KeyCommand::List { tenant } => {
            let keys = client.list(&["tenants", &find(client, tenant.as_deref()).await?, "keys"]).await?;
            output.list(&keys, KEY, "No keys. Make one with `skillkeep key create`.")
        }
        KeyCommand::Revoke { key, tenant } => output.deleted(
            &client.delete(&["tenants", &find(client, tenant.as_deref()).await?, "keys", &key]).await?,
            "Revoked",
        ),
    }
}

pub(super) fn is_id(given: &str) -> bool {
    given.strip_prefix("tenant_").is_some_and(|stem| stem.len() == 32 && stem.bytes().all(|it| it.is_ascii_hexdigit()))
}

pub(super) fn is_named(name: &serde_json::Value, given: &str) -> bool {
    text(name).to_lowercase() == given.trim().to_lowercase()
}

/// The id of the tenant with this name or id, or with neither, the caller's own.
pub(super) async fn find(client: &Client, given: Option<&str>) -> Result<String> {
    if let Some(id) = given.filter(|given| is_id(given)) {
        return Ok(id.to_owned());
    }
    let me = client.get(&["me"]).await?["tenant"].take();
    let Some(name) = given.filter(|name| !is_named(&me["name"], name)) else {
        return me["id"].as_str().map(str::to_owned).context("the operator is no tenant, so name one");
    };
    let found = client.list(&["tenants"]).await?.into_iter().find(|tenant| is_named(&tenant["name"], name));
    let unknown = || format!("you made no tenant named {name:?}. For one that the operator made, give its id");
    Ok(text(&found.with_context(unknown)?["id"]).to_owned())
}
