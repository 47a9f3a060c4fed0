//! `skillkeep file`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::{Value, json};

use super::results;
use crate::client::{Client, form};
use crate::output::{Columns, Output, text};

const FILE: Columns<'_> = &[("id", "/id"), ("name", "/filename"), ("bytes", "/bytes"), ("expires", "/expires_at")];

#[derive(Subcommand)]
pub(crate) enum FileCommand {
    /// Upload a file, and print its id
    Upload { path: PathBuf },
    /// List what you uploaded and what tasks returned, newest first
    List {
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Save a file under its name
    Download {
        id: String,
        #[arg(long, value_name = "FOLDER", default_value = ".")]
        out: PathBuf,
    },
    /// Delete a file
    Delete { id: String },
}

pub(crate) async fn run(command: FileCommand, client: &Client, output: Output) -> Result<()> {
    match command {
        FileCommand::Upload { path } => {
            let file = upload(client, &path).await?;
            output.either(&file, text(&file["id"]))
        }
        FileCommand::List { limit } => output.list(&client.newest(&["files"], limit).await?, FILE, "No files."),
        FileCommand::Download { id, out } => {
            let (file, content) =
                (client.get(&["files", &id]).await?, client.download(&["files", &id, "content"]).await?);
            let path = results::save(&out, text(&file["filename"]), &content)?;
            output.either(&json!({"saved": [path]}), &format!("Saved {path}"))
        }
        FileCommand::Delete { id } => output.deleted(&client.delete(&["files", &id]).await?, "Deleted"),
    }
}

pub(super) async fn upload(client: &Client, path: &Path) -> Result<Value> {
    let content = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    client.upload(&["files"], form("file", vec![(name, content)])).await
}
