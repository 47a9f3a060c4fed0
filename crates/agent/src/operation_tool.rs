//! An operation as a tool of the agent. To the model, a file field is a path in its workspace.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use skillkeep_package::Operation;
use skillkeep_sandbox::paths::{WORKSPACE, absolute};

use crate::operation::{Decisions, decide, input_path};
use crate::tools::ToolError;
use crate::workspace::Workspace;
use crate::{Agent, InputFile, LoadedSkill, MAX_INPUT_BYTES, Supervisor};

/// Returns the decisions, and what the model is told of them.
pub(crate) async fn call(
    agent: &Agent<'_, impl Supervisor>,
    skill: &LoadedSkill,
    operation: &Operation,
    arguments: &Value,
    workspace: &mut Workspace<'_>,
) -> Result<(Decisions, String), ToolError> {
    let most = operation.max_cases();
    let cases = arguments["cases"].as_array().filter(|cases| (1..=most).contains(&cases.len()));
    let cases = cases.ok_or_else(|| format!("Give \"cases\": a list of 1 to {most} cases."))?;
    operation.check_cases(cases).map_err(|invalid| invalid.to_string())?;
    let files = read_inputs(operation, cases, workspace).await?;
    agent.supervisor.count_cases(operation, cases).await?;
    let decisions = decide(agent, skill, operation, cases, &files).await?;

    let place = |id: &str, name: &str| format!("{WORKSPACE}/results/{id}/{name}");
    for file in &decisions.files {
        // The customer gets the file even if the model's own disk is too full for a copy.
        workspace.session().await?.write(&place(&file.id, &file.name), &file.content).await?.ok();
    }
    let mut shown = decisions.results.clone();
    let place_of =
        |id: &str| decisions.files.iter().filter(|file| file.id == id).map(|file| place(id, &file.name)).collect();
    shown.iter_mut().for_each(|result| operation.output.replace_file_fields(result, place_of));
    Ok((decisions, json!({"results": shown}).to_string()))
}

/// Each file gets the model's own path as its id, which is what its cases hold.
async fn read_inputs(
    operation: &Operation,
    cases: &[Value],
    workspace: &mut Workspace<'_>,
) -> Result<Vec<InputFile>, ToolError> {
    let named =
        |case| operation.input.file_fields(case).into_iter().filter_map(move |field| case.pointer(&field)?.as_str());
    let (mut files, mut room) = (Vec::new(), MAX_INPUT_BYTES);
    for given in cases.iter().flat_map(named).collect::<BTreeSet<&str>>() {
        let path = absolute(given);
        let read =
            workspace.session().await?.read(&path, room).await?.map_err(|reason| format!("{given}: {reason}"))?;
        room = room
            .checked_sub(read.size)
            .ok_or(format!("The files are past the limit of {} MiB.", MAX_INPUT_BYTES >> 20))?;
        let path = input_path(files.len(), path.rsplit('/').next().unwrap_or_default());
        files.push(InputFile { id: given.to_owned(), path, content: read.content });
    }
    Ok(files)
}
