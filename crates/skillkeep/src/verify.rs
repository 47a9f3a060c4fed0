//! `skillkeep skill verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use serde_json::{Value, json};
use skillkeep_package::{Package, Upload};

use crate::assess::{equip, hosted_version};
use crate::client::Client;
use crate::exit::Exit;
use crate::output::{items, text};
use crate::remote::RemoteArgs;
use crate::serve::stop_signal;
use crate::settings::{ModelArgs, SandboxArgs};

#[derive(Args)]
pub(crate) struct VerifyArgs {
    /// The name of a skill that you host, with @2 for a version. A folder or an archive is tried here, and earns no level
    skill: PathBuf,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

pub(crate) async fn run(VerifyArgs { skill, model, sandbox, remote }: VerifyArgs) -> Result<Exit> {
    let output = remote.output();
    let verdict = if skill.exists() {
        here(&skill, model, sandbox).await?
    } else if remote.has_key() {
        remote.run(async |client, _| hosted(&skill, client).await).await?
    } else {
        bail!("there is no {}. To verify a skill that you host, set SKILLKEEP_API_KEY", skill.display());
    };
    output.either(&verdict, &summary(&verdict))?;
    Ok(Exit::of_check(verdict["passed"] == true))
}

async fn here(path: &Path, model: ModelArgs, sandbox: SandboxArgs) -> Result<Value> {
    let stop = stop_signal()?;
    let (equipment, subject) = equip(Package::read(&Upload::from_path(path)?)?, model, sandbox).await?;
    tokio::select! {
        verdict = skillkeep_assess::exercise(&equipment, &subject) => Ok(json!(verdict.map_err(|it| anyhow!(it.message))?)),
        () = stop => None.context("it was interrupted"),
    }
}

async fn hosted(named: &Path, client: &Client) -> Result<Value> {
    let (skill_id, version) = hosted_version(named, client).await?;
    client.post(&["skills", &skill_id, "versions", &version, "verify"], json!({})).await
}

fn summary(verdict: &Value) -> String {
    let [runs, completed, effects, denied] = ["runs", "completed", "effects", "denied"].map(|field| &verdict[field]);
    let mut lines =
        vec![format!("runs: {runs}, of which {completed} completed\neffects seen: {effects}\ncalls denied: {denied}")];
    for (kind, field) in [("warning", "warnings"), ("error", "errors")] {
        lines.extend(items(&verdict[field]).iter().map(|line| format!("{kind}: {}", text(line))));
    }
    lines.push(match (verdict["passed"] == true, verdict["verification"].as_str()) {
        (false, _) => "It did not pass.".to_owned(),
        (true, None) => "It passed here. To earn `tested`, push it and verify it by its name.".to_owned(),
        (true, Some("tested")) => "It passed, and is now `tested`.".to_owned(),
        (true, Some(level)) => format!(
            "It passed, but is still `{level}`. `tested` also needs a signed claim, from a signer that the operator \
             trusts that far."
        ),
    });
    lines.join("\n")
}
