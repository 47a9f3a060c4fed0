//! Shows a task's output, and saves its files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Component, Path};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use skillkeep_package::flatten;

use crate::client::Client;
use crate::exit::Exit;
use crate::output::{Output, cell, inert, items, print, remark, table, text};

/// Saves into `folder`. Without one, it saves only a task that has files, into a folder named after it.
pub(super) async fn report(client: &Client, mut task: Value, folder: Option<&Path>, output: Output) -> Result<Exit> {
    if !output.is_json && task["output"].is_object() {
        print(&answer(&task["output"]))?;
    }
    let (id, mut saved) = (text(&task["id"]).to_owned(), Vec::new());
    let saving = save_all(client, &task, folder, &mut saved).await;
    if output.is_json {
        task["saved"] = saved.into();
        output.either(&task, "")?;
    } else {
        saved.iter().for_each(|path| remark(&format!("saved: {path}")));
        items(&task["notices"]).iter().for_each(|notice| remark(&format!("notice: {}", text(&notice["message"]))));
        let cause = task["error"]["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
        remark(&format!("{id} {}{cause}", text(&task["status"])));
    }
    saving.with_context(|| format!("the results were not all saved. Try `skillkeep task wait {id} --out FOLDER`"))?;
    Ok(Exit::of_task(&task))
}

async fn save_all(client: &Client, task: &Value, folder: Option<&Path>, saved: &mut Vec<String>) -> Result<()> {
    let own = items(&task["output"]["files"]).iter().map(|file| ("", file));
    let all = own.chain(items(&task["twin"]["output"]["files"]).iter().map(|file| ("twin/", file)));
    let files = Vec::from_iter(all.filter(|(_, file)| file["state"] == "intact" || file["state"] == "redacted"));
    let Some(folder) = folder.or((!files.is_empty()).then_some(Path::new(text(&task["id"])))) else { return Ok(()) };
    for (within, file) in files {
        let content = client.download(&["files", text(&file["id"]), "content"]).await?;
        saved.push(save(folder, &format!("{within}{}", text(&file["name"])), &content)?);
    }
    saved.push(save(folder, "task.json", format!("{task:#}\n").as_bytes())?);
    Ok(())
}

/// The text, or a table of the results where there is none.
pub(crate) fn answer(output: &Value) -> String {
    let results = Vec::from_iter(items(&output["results"]).iter().map(flatten));
    if results.is_empty() || !text(&output["text"]).is_empty() {
        return text(&output["text"]).to_owned();
    }
    let names = BTreeSet::from_iter(results.iter().flat_map(|result| result.keys()));
    let header =
        names.iter().map(|name| if name.is_empty() { "RESULT".to_owned() } else { name.to_uppercase() }).collect();
    let rows = results
        .iter()
        .map(|result| names.iter().map(|name| cell(result.get(*name).unwrap_or(&&Value::Null))).collect());
    table([header].into_iter().chain(rows))
}

/// A skill chose the name, so it stays inside the folder and replaces nothing: a taken name gets a number.
pub(super) fn save(folder: &Path, name: &str, content: &[u8]) -> Result<String> {
    let name = inert(name).replace(['\n', '\t'], " ");
    let parts = Path::new(&name).components().filter(|part| matches!(part, Component::Normal(_)));
    let wanted = parts.fold(folder.to_owned(), |path, part| path.join(part));
    let stem = wanted.file_stem().unwrap_or_default().to_string_lossy();
    let ending = wanted.extension().map(|it| format!(".{}", it.to_string_lossy())).unwrap_or_default();
    let numbered = (2..1_000).map(|number| wanted.with_file_name(format!("{stem}-{number}{ending}")));
    for path in [wanted.clone()].into_iter().chain(numbered) {
        let failure = || format!("cannot write {}", path.display());
        std::fs::create_dir_all(path.parent().unwrap_or(folder)).with_context(failure)?;
        match File::create_new(&path).and_then(|mut file| file.write_all(content)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            written => return written.map(|()| path.display().to_string()).with_context(failure),
        }
    }
    bail!("{} and all of its numbered forms exist already", wanted.display())
}
