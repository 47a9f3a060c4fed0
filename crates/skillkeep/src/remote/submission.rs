//! A task as the command line gives it.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};
use skillkeep_package::Schema;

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
    /// Sends it in the background, with these other fields. If it is not accepted, its uploads are deleted again.
    pub(crate) async fn submit(self, client: &Client, skill: &str, mut request: Value) -> Result<Value> {
        (request["skill"], request["background"]) = (skill.into(), true.into());
        let mut uploads = Vec::new();
        let accepted = async {
            self.fill(client, &mut request, &mut uploads).await?;
            client.post(&["tasks"], request).await
        }
        .await;
        // If the reply was lost, there may be a task that needs them.
        if accepted.as_ref().is_err_and(|error| !error.is::<reqwest::Error>()) {
            for id in &uploads {
                client.delete(&["files", id]).await.ok();
            }
        }
        accepted
    }

    async fn fill(self, client: &Client, request: &mut Value, uploads: &mut Vec<String>) -> Result<()> {
        let Self { input, file, collect, operation, mut case, cases } = self;
        ensure!(
            input.is_some() || !case.is_empty() || cases.is_some(),
            "give the task in words, or --case, or --cases"
        );
        let card = client.get(&["skills", text(&request["skill"]).split('@').next().unwrap_or_default()]).await?;
        let mut send = async |path: &Path| {
            let id = text(&upload(client, path).await?["id"]).to_owned();
            uploads.push(id.clone());
            Ok::<_, anyhow::Error>(id)
        };
        let mut files = Vec::new();
        for given in &file {
            let (source, place) =
                given.rfind("=/").map_or((&**given, None), |at| (&given[..at], Some(&given[at + 1..])));
            files.push((Path::new(source), send(source.as_ref()).await?, place));
        }
        if let Some(input) = input {
            request["input"] = if input == "-" { read_input()? } else { input }.into();
            request["files"] = files.iter().map(|(_, id, place)| json!({"id": id, "path": place})).collect();
            request["collect"] = collect.into();
            return Ok(());
        }
        let name = operation.map_or_else(|| only_operation(&card), Ok)?;
        if let Some(operation) = items(&card["operations"]).iter().find(|it| it["name"] == name) {
            let (schema, mut unused) = (Schema::parse(&name, &operation["input"].to_string())?, files.clone());
            let mut id_of = |given: &str| {
                let by_path = files.iter().find(|(source, ..)| *source == Path::new(given));
                let found = by_path.or_else(|| files.iter().find(|(source, ..)| source.ends_with(given)));
                unused.retain(|file| Some(file) != found);
                found.map_or(given, |(_, id, _)| id).to_owned()
            };
            case.iter_mut().for_each(|case| schema.replace_file_fields(case, &mut id_of));
            if let Some((source, ..)) = unused.first() {
                bail!("no valid case names {} in a file field", source.display());
            }
        }
        request["operation"] = name.into();
        match cases {
            Some(path) => request["cases_file"] = send(&path).await?.into(),
            None => request["cases"] = case.into(),
        }
        Ok(())
    }
}

fn only_operation(card: &Value) -> Result<String> {
    match Vec::from_iter(items(&card["operations"]).iter().map(|it| text(&it["name"])))[..] {
        [only] => Ok(only.to_owned()),
        [] => bail!("the skill has no operations, so give the task in words"),
        ref names => bail!("choose an --operation: {}", names.join(", ")),
    }
}

fn read_input() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "standard input is not UTF-8");
    Ok(text.into_owned())
}
