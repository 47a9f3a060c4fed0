//! A task as the command line gives it.

use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::files::upload;
use crate::client::Client;
use crate::output::{items, text};

#[derive(Args)]
pub(crate) struct TaskArgs {
    /// The task in words, or - to read it from standard input
    #[arg(conflicts_with_all = ["operation", "case", "cases"])]
    pub input: Option<String>,
    /// A file to attach. FILE=/root/a.csv says where it goes. With --case, a case names it as you do here
    #[arg(long, short)]
    file: Vec<String>,
    /// A path to return besides /workspace/outputs
    #[arg(long, value_name = "PATH", requires = "input")]
    collect: Vec<String>,
    /// The operation to call, if the skill has several
    #[arg(long)]
    pub operation: Option<String>,
    /// One case, as JSON. Give it once for each
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    pub case: Vec<Value>,
    /// Cases as CSV or JSON Lines. The results come back in the same form
    #[arg(long, value_name = "FILE", conflicts_with_all = ["case", "file"])]
    pub cases: Option<PathBuf>,
}

impl TaskArgs {
    /// Uploads the files, and returns the request.
    pub(crate) async fn request(self, client: &Client, skill: &str) -> Result<Value> {
        let Self { input, file, collect, operation, mut case, cases } = self;
        ensure!(
            input.is_some() || !case.is_empty() || cases.is_some(),
            "give the task in words, or --case, or --cases"
        );
        // First, so that a wrong name uploads nothing.
        let card = client.get(&["skills", skill.split('@').next().unwrap_or(skill)]).await?;
        let mut files = Vec::new();
        for given in &file {
            let (source, place) =
                given.rfind("=/").map_or((&**given, None), |at| (&given[..at], Some(&given[at + 1..])));
            files.push((source, upload(client, source.as_ref()).await?, place));
        }
        if let Some(mut input) = input {
            if input == "-" {
                let mut bytes = Vec::new();
                std::io::stdin().read_to_end(&mut bytes)?;
                input = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
            }
            let files = Vec::from_iter(files.iter().map(|(_, file, place)| json!({"id": file["id"], "path": place})));
            return Ok(json!({"skill": skill, "input": input, "files": files, "collect": collect}));
        }
        let operation = match (operation, items(&card["operations"])) {
            (Some(name), _) => name,
            (None, [only]) => text(&only["name"]).to_owned(),
            (None, []) => bail!("the skill has no operations, so give the task in words"),
            (None, all) => {
                bail!("choose an --operation: {}", Vec::from_iter(all.iter().map(|it| text(&it["name"]))).join(", "))
            }
        };
        for (source, file, _) in &files {
            let count: usize =
                case.iter_mut().map(|case| replace(case, &[source, text(&file["filename"])], &file["id"])).sum();
            (count > 0).then_some(()).with_context(|| format!("no case names the file {source}"))?;
        }
        Ok(match cases {
            Some(path) => {
                json!({"skill": skill, "operation": operation, "cases_file": upload(client, &path).await?["id"]})
            }
            None => json!({"skill": skill, "operation": operation, "cases": case}),
        })
    }
}

/// Puts the id in place of each of the names, and returns how often.
fn replace(value: &mut Value, names: &[&str], id: &Value) -> usize {
    match value {
        Value::Array(values) => values.iter_mut().map(|it| replace(it, names, id)).sum(),
        Value::Object(fields) => fields.values_mut().map(|it| replace(it, names, id)).sum(),
        Value::String(text) if names.contains(&text.as_str()) => {
            value.clone_from(id);
            1
        }
        _ => 0,
    }
}
