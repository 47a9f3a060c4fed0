//! The `skillkeep skill` commands for a hosted skill.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use skillkeep_package::{Package, Upload};

use super::{RemoteArgs, results};
use crate::client::{Client, form};
use crate::output::{Columns, Output, items, remark, text};

const CARD: Columns<'_> = &[
    ("name", "/name"),
    ("vendor", "/vendor"),
    ("id", "/id"),
    ("description", "/description"),
    ("default version", "/default_version"),
    ("price", "/price"),
    ("tier", "/grant/tier"),
    ("state", "/grant/state"),
    ("remaining", "/grant/remaining"),
    ("model provider", "/data_handling/model_provider"),
    ("the vendor can see", "/data_handling/vendor_can_see"),
    ("it can call", "/data_handling/action_hosts"),
    ("seconds kept", "/data_handling/retention"),
];

#[derive(Subcommand)]
pub(crate) enum HostedCommand {
    /// Upload a folder or an archive, as a new skill or as the next version of yours with its name
    Push {
        path: PathBuf,
        /// Give this version to customers at once. A first version always is
        #[arg(long)]
        default: bool,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    /// List the skills that you own or are granted
    List(RemoteArgs),
    /// Show a skill's card, with its operations' schemas
    Show(Named),
    /// List a skill's versions
    Versions(Named),
    /// Make a version the default one, to promote it or to roll back
    Promote {
        #[command(flatten)]
        named: Named,
        version: u32,
    },
    /// Download a version as a zip
    Pull {
        #[command(flatten)]
        named: Named,
        /// [default: the default version]
        version: Option<u32>,
        #[arg(long, value_name = "FOLDER", default_value = ".")]
        out: PathBuf,
    },
    /// Set the price, for grants that have none of their own
    Price {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        price: PriceArgs,
    },
    /// Show how much of a skill each customer could already reproduce
    Exposure(Named),
    /// List a skill's latest irreversible calls
    Effects(Named),
    /// Delete a version, or a whole skill with its grants and findings
    Delete {
        #[command(flatten)]
        named: Named,
        /// [default: the whole skill]
        version: Option<u32>,
        /// Confirm that this cannot be undone
        #[arg(long, required = true)]
        yes: bool,
    },
}

#[derive(Args)]
pub(crate) struct Named {
    /// A name, vendor/name or an id
    skill: String,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Price")]
pub(crate) struct PriceArgs {
    /// Such as 0.05
    #[arg(long, value_name = "AMOUNT")]
    per_task: Option<String>,
    /// Such as 0.002
    #[arg(long, value_name = "AMOUNT")]
    per_decision: Option<String>,
    /// Such as EUR [default: USD]
    #[arg(long, value_name = "CODE")]
    currency: Option<String>,
}

impl PriceArgs {
    /// The price with the parts that were given changed. `None` if none was.
    pub(super) fn over(self, mut price: Value) -> Option<Value> {
        let parts = [("task", self.per_task), ("decision", self.per_decision), ("currency", self.currency)];
        let given = Vec::from_iter(parts.into_iter().filter_map(|(part, value)| Some((part, value?))));
        given.iter().for_each(|(part, value)| price[part] = json!(value));
        (!given.is_empty()).then_some(price)
    }
}

impl Named {
    async fn run(self, work: impl AsyncFnOnce(&str, &Client, Output) -> Result<()>) -> Result<()> {
        self.remote.run(async |client, output| work(&self.skill, client, output).await).await
    }
}

pub(crate) async fn run(command: HostedCommand) -> Result<()> {
    match command {
        HostedCommand::Push { path, default, remote } => {
            remote.run(async |client, output| report_push(&path, default, client, output).await).await
        }
        HostedCommand::List(remote) => remote.run(list).await,
        HostedCommand::Show(named) => named.run(show).await,
        HostedCommand::Versions(named) => named.run(versions).await,
        HostedCommand::Exposure(named) => named.run(super::findings::exposure).await,
        HostedCommand::Effects(named) => named.run(super::approvals::effects).await,
        HostedCommand::Promote { named, version } => {
            let change = json!({"default_version": version});
            named
                .run(async |skill, client, output| {
                    output.one(&client.post(&["skills", skill], change).await?, &CARD[..5])
                })
                .await
        }
        HostedCommand::Price { named, price } => {
            named.run(async |skill, client, output| set_price(skill, price, client, output).await).await
        }
        HostedCommand::Pull { named, version, out } => {
            named.run(async |skill, client, output| pull(skill, version, &out, client, output).await).await
        }
        HostedCommand::Delete { named, version, .. } => {
            let version = version.map(|number| number.to_string());
            let within = Vec::from_iter(version.iter().flat_map(|number| ["versions", number]));
            named
                .run(async |skill, client, output| {
                    output.deleted(&client.delete(&[&["skills", skill], &within[..]].concat()).await?, "Deleted")
                })
                .await
        }
    }
}

/// Returns the package and its new version, with `is_default` added.
pub(crate) async fn push(client: &Client, path: &Path, make_default: bool) -> Result<(Package, Value)> {
    let package = Package::read(&Upload::from_path(path)?)?;
    let (name, form) = (&package.card.name, form("files", vec![("skill.zip".to_owned(), package.to_zip()?)]));
    let (me, skills) = (client.get(&["me"]).await?, client.list(&["skills"]).await?);
    let is_hosted = skills.iter().any(|skill| skill["name"] == *name && skill["vendor"] == me["tenant"]["name"]);
    let mut version = if is_hosted {
        client.upload(&["skills", name, "versions"], form.text("default", make_default.to_string())).await?
    } else {
        client.get(&["skills", text(&client.upload(&["skills"], form).await?["id"]), "versions", "1"]).await?
    };
    version["is_default"] = (make_default || !is_hosted).into();
    items(&version["warnings"]).iter().for_each(|warning| remark(&format!("warning: {}", text(warning))));
    Ok((package, version))
}

async fn report_push(path: &Path, make_default: bool, client: &Client, output: Output) -> Result<()> {
    let (_, version) = push(client, path, make_default).await?;
    let [name, number, exposure, level] =
        ["name", "version", "exposure", "verification"].map(|field| text(&version[field]));
    let next = if version["is_default"] == true {
        "It is the default version.".to_owned()
    } else {
        format!("Customers get it after: skillkeep skill promote {name} {number}")
    };
    output.either(&version, &format!("Pushed {name}@{number}, {exposure} and {level}. {next}"))
}

async fn list(client: &Client, output: Output) -> Result<()> {
    let columns = [CARD[0], CARD[1], ("version", "/default_version"), CARD[3]];
    output.list(
        &client.list(&["skills"]).await?,
        &columns,
        "No skills yet. A vendor pushes one, and grants it to customers.",
    )
}

async fn show(skill: &str, client: &Client, output: Output) -> Result<()> {
    let card = client.get(&["skills", skill]).await?;
    output.one(&card, CARD)?;
    for operation in items(&card["operations"]).iter().filter(|_| !output.is_json) {
        let [name, description] = ["name", "description"].map(|field| text(&operation[field]));
        let (input, result) = (&operation["input"], &operation["output"]);
        crate::output::print(&format!("\nOperation {name}: {description}\n  A case:   {input}\n  A result: {result}"))?;
    }
    Ok(())
}

async fn versions(skill: &str, client: &Client, output: Output) -> Result<()> {
    let (card, mut versions) =
        (client.get(&["skills", skill]).await?, client.list(&["skills", skill, "versions"]).await?);
    versions.iter_mut().for_each(|it| it["is_default"] = (it["version"] == card["default_version"]).into());
    let columns = [
        ("version", "/version"),
        ("default", "/is_default"),
        ("exposure", "/exposure"),
        ("level", "/verification"),
        ("created", "/created_at"),
    ];
    output.list(&versions, &columns, "No versions.")
}

async fn set_price(skill: &str, price: PriceArgs, client: &Client, output: Output) -> Result<()> {
    let price = price.over(client.get(&["skills", skill]).await?["price"].take());
    ensure!(price.is_some(), "give --per-task, --per-decision or --currency");
    output.one(&client.post(&["skills", skill], json!({"price": price})).await?, &[CARD[0], CARD[5]])
}

async fn pull(skill: &str, version: Option<u32>, folder: &Path, client: &Client, output: Output) -> Result<()> {
    let card = client.get(&["skills", skill]).await?;
    let number = version.map_or(text(&card["default_version"]).to_owned(), |number| number.to_string());
    let zip = client.download(&["skills", skill, "versions", &number, "content"]).await?;
    let path = results::save(folder, &format!("{}-{number}.zip", text(&card["name"])), &zip)?;
    output.either(&json!({"saved": [path]}), &format!("Saved {path}"))
}
