//! `skillkeep run` and `skillkeep task`

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};
use serde_json::json;

use super::submission::TaskArgs;
use super::{RemoteArgs, progress, results};
use crate::client::Client;
use crate::exit::Exit;
use crate::output::{Columns, Output, print, remark, text};
use crate::serve::stop_signal;

const TASK: Columns<'_> = &[
    ("id", "/id"),
    ("status", "/status"),
    ("created", "/created_at"),
    ("decisions", "/usage/decisions"),
    ("skill", "/skill"),
    ("version", "/version"),
    ("tier", "/tier"),
    ("expires", "/expires_at"),
    ("error", "/error/message"),
];

#[derive(Args)]
pub(crate) struct RunArgs {
    /// A name, vendor/name or an id. @2 pins a version
    skill: String,
    #[command(flatten)]
    task: TaskArgs,
    /// The id of a completed task that this one follows up
    #[arg(long, value_name = "TASK", requires = "input")]
    previous: Option<String>,
    /// Where to save the files and task.json [default: a folder named after the task, if it has files]
    #[arg(long, short, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Print the task's id, and do not wait
    #[arg(long, conflicts_with = "out")]
    background: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Subcommand)]
pub(crate) enum TaskCommand {
    /// List your tasks, newest first
    List {
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
    /// Show a task as it stands
    Show { id: String },
    /// Follow a task to its end, and save its files, as `run` does
    Wait {
        id: String,
        /// [default: a folder named after the task, if it has files]
        #[arg(long, short, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
    /// Cancel a task
    Cancel { id: String },
    /// Delete a task and the files that it returned. For those that you attached, see `file delete`
    Delete { id: String },
}

pub(crate) async fn run(RunArgs { skill, task, previous, out, background, remote }: RunArgs) -> Result<Exit> {
    let work = async |client: &Client, output: Output| {
        // Before anything is billed.
        if let Some(folder) = &out {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        let is_watched = !background && std::io::stderr().is_terminal();
        let options = json!({"previous_task": previous, "stream_text": is_watched});
        let (stop, accepted) = (stop_signal()?, task.submit(client, &skill, options).await?);
        let id = text(&accepted["id"]);
        if background {
            return output.either(&accepted, id).map(|()| Exit::Done);
        }
        let to_its_end = async {
            let ended = tokio::select! {
                ended = progress::follow(client, id, !output.is_json) => ended?,
                () = stop => client.post(&["tasks", id, "cancel"], json!({})).await?,
            };
            results::report(client, ended, out.as_deref(), output).await
        };
        // Its exit code must not say "try again", as that would pay twice.
        to_its_end.await.map_err(|error| anyhow!("{error:#}"))
    };
    remote.run(work).await
}

pub(crate) async fn task(command: TaskCommand, client: &Client, output: Output) -> Result<Exit> {
    let shown = match command {
        TaskCommand::Wait { id, out } => {
            client.get(&["tasks", &id]).await?;
            return results::report(
                client,
                progress::follow(client, &id, !output.is_json).await?,
                out.as_deref(),
                output,
            )
            .await;
        }
        TaskCommand::List { limit } => output.list(
            &client.newest(&["tasks"], limit).await?,
            &TASK[..5],
            "No tasks yet. Send one with `skillkeep run`.",
        ),
        TaskCommand::Show { id } => {
            let task = client.get(&["tasks", &id]).await?;
            output.one(&task, TASK)?;
            if !output.is_json && task["output"].is_object() {
                print(&format!("\n{}", results::answer(&task["output"])))?;
                crate::output::items(&task["notices"])
                    .iter()
                    .for_each(|it| remark(&format!("notice: {}", text(&it["message"]))));
            }
            Ok(())
        }
        TaskCommand::Cancel { id } => output.one(&client.post(&["tasks", &id, "cancel"], json!({})).await?, &TASK[..2]),
        TaskCommand::Delete { id } => output.deleted(&client.delete(&["tasks", &id]).await?, "Deleted"),
    };
    shown.map(|()| Exit::Done)
}
