//! Has the caller's own gateway assess a skill that they host there, and waits for the report.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use skillkeep_assess::{HeldOut, Report};

use super::{Bar, Request, make_folder};
use crate::client::{Client, form};
use crate::output::{remark, text};

const TICKET: &str = "unfinished.json";
const POLL: Duration = Duration::from_millis(500);

/// The id and the version that `name@2` stands for.
pub(crate) async fn hosted_version(named: &Path, client: &Client) -> Result<(String, String)> {
    let named = named.to_string_lossy();
    let (name, version) = named.split_once('@').map_or((&*named, None), |(name, version)| (name, Some(version)));
    let neither = || format!("there is no file or folder {named}, so it was taken for a hosted skill");
    let skill = client.get(&["skills", name]).await.with_context(neither)?;
    Ok((text(&skill["id"]).to_owned(), version.unwrap_or(text(&skill["default_version"])).to_owned()))
}

pub(super) async fn run(request: Request, client: &Client) -> Result<Report> {
    let Request { skill, out, held_out, mut options } = request;
    let (skill_id, version) = hosted_version(&skill, client).await?;
    let skill_id = skill_id.as_str();
    let held_out = held_out.as_deref().map(HeldOut::from_path).transpose().map_err(|it| anyhow::anyhow!(it.message))?;
    let token_budget = std::mem::take(&mut options.token_budget);
    let (ticket_path, asked) =
        (out.join(TICKET), json!([skill_id, version, options, held_out.as_ref().map(HeldOut::digest)]));
    make_folder(&out)?;

    let ticket = fs::read(&ticket_path).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    let earlier = match ticket.filter(|ticket| ticket["asked"] == asked) {
        Some(ticket) => {
            client.list(&["skills", skill_id, "assessments"]).await?.into_iter().find(|it| it["id"] == ticket["id"])
        }
        None => None,
    };
    let id = match &earlier {
        Some(earlier) => text(&earlier["id"]).to_owned(),
        None => {
            options.token_budget = token_budget;
            let mut new = json!({"version": version, "options": options});
            if let Some(held_out) = &held_out {
                new["held_out"] = client
                    .upload(&["files"], form("file", vec![("held-out.zip".to_owned(), zipped(held_out)?)]))
                    .await?["id"]
                    .take();
            }
            text(&client.post(&["skills", skill_id, "assessments"], new).await?["id"]).to_owned()
        }
    };
    fs::write(&ticket_path, json!({"id": id, "asked": asked}).to_string())?;
    remark(&format!("The gateway runs {id}, even if you stop waiting. The same command then waits again."));

    let (path, bar, mut may_resume) = (["skills", skill_id, "assessments", &id], Bar::new()?, earlier.is_some());
    loop {
        let mut assessment = client.get(&path).await?;
        let is_complete = assessment["report"]["complete"] == true;
        match text(&assessment["status"]) {
            "completed" | "failed" if may_resume && !is_complete => {
                client.post(&[&path[..], &["resume"]].concat(), json!({"token_budget": token_budget})).await?;
            }
            "completed" => {
                is_complete.then(|| fs::remove_file(&ticket_path)).transpose()?;
                return Ok(serde_json::from_value(assessment["report"].take())?);
            }
            "failed" => bail!("{} Run the same command to go on from there.", text(&assessment["error"]["message"])),
            _ => serde_json::from_value(assessment["progress"].take())
                .into_iter()
                .for_each(|progress| bar.show(progress)),
        }
        may_resume = false;
        tokio::time::sleep(POLL).await;
    }
}

fn zipped(held_out: &HeldOut) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in &held_out.files {
        zip.start_file(path, zip::write::SimpleFileOptions::default())?;
        zip.write_all(content)?;
    }
    Ok(zip.finish()?.into_inner())
}
