//! Runs an operation in a sandbox of its own. Only results that fit its schema, and the files that they name, come out.

use serde_json::Value;
use skillkeep_guard::{FileContent, RawDecisions, RawFile, RawOutput, RawStderr};
use skillkeep_package::{Operation, Schema};
use skillkeep_sandbox::paths::{INPUTS, OUTPUTS, absolute, is_within};
use skillkeep_sandbox::{Command, Ending, Outcome, SandboxError};
use skillkeep_store::new_id;

use crate::error::{Result, RunError};
use crate::outside::Link;
use crate::workspace::{MAX_RETURNED_BYTES, Workspace, name_of};
use crate::{Agent, InputFile, LoadedSkill, Supervisor, agent_operation};

const MAX_OUTPUT_BYTES: u64 = 32 << 20;
const KEPT_STDERR_BYTES: usize = 16 << 10;

/// Each file field of a result holds the id of one of the files.
#[derive(Default)]
pub(crate) struct Decisions {
    pub results: Vec<Value>,
    pub files: Vec<MadeFile>,
}

pub(crate) struct MadeFile {
    pub id: String,
    pub name: String,
    pub content: Vec<u8>,
}

impl From<MadeFile> for RawFile {
    fn from(file: MadeFile) -> Self {
        Self::new(file.id, file.name, FileContent::Bytes(file.content))
    }
}

/// A direct call. The cases are checked and counted already, and each file field holds the id of one of `files`.
pub async fn call_operation(
    agent: &Agent<'_, impl Supervisor>,
    skill: &LoadedSkill,
    operation: &Operation,
    cases: &[Value],
    files: &[InputFile],
) -> Result<RawOutput> {
    let Decisions { results, files } = decide(agent, skill, operation, cases, files).await?;
    Ok(RawOutput::new(String::new(), results, files.into_iter().map(Into::into).collect()))
}

/// Where an operation's script finds the file that is `number`th among its inputs.
pub fn input_path(number: usize, name: &str) -> String {
    format!("{INPUTS}/{number}/{name}")
}

pub(crate) async fn decide(
    agent: &Agent<'_, impl Supervisor>,
    skill: &LoadedSkill,
    operation: &Operation,
    cases: &[Value],
    files: &[InputFile],
) -> Result<Decisions> {
    let mut given = cases.to_vec();
    for case in &mut given {
        let path_of =
            |id: &str| files.iter().find(|file| file.id == id).map(|file| file.path.clone()).unwrap_or_default();
        operation.input.replace_file_fields(case, path_of);
        operation.round_case(case);
    }
    let decided = match &operation.run {
        Some(argv) => {
            run_command(argv, skill, operation, &given, files, Link::new(&skill.package, agent.supervisor)).await
        }
        None => agent_operation::decide(agent, skill, operation, &given, files).await,
    };
    // Which limit it met would tell of its workings, so all of its failures look alike.
    let decisions = decided.map_err(|error| match error {
        RunError::Limit(limit) => failed(&format!("it went past its limit of {limit}"), b""),
        RunError::Sandbox(SandboxError::Broken) => failed("its sandbox stopped answering", b""),
        other => other,
    })?;
    let file_bytes = decisions.files.iter().map(|file| file.content.len() as u64).sum();
    agent.supervisor.decided(RawDecisions::of_operation(operation, cases, &decisions.results, file_bytes)).await?;
    Ok(decisions)
}

async fn run_command(
    argv: &[String],
    skill: &LoadedSkill,
    operation: &Operation,
    cases: &[Value],
    files: &[InputFile],
    link: Link<'_>,
) -> Result<Decisions> {
    let stdin: String = cases.iter().map(|case| format!("{case}\n")).collect();
    let command = Command {
        argv,
        folder: &skill.package.mount(),
        stdin: stdin.as_bytes(),
        timeout: skill.whole.limits.time,
        max_output: MAX_OUTPUT_BYTES,
    };
    let mut workspace = Workspace::new(&skill.whole, files).linked(Some(link));
    let outcome = if operation.input.has_files() || operation.output.has_files() || skill.package.reaches_out() {
        workspace.run(command).await?.map_err(|reason| failed(&reason, b""))?
    } else {
        skill.whole.run_once(command).await?
    };
    let mut results = results_of(operation, &outcome, cases.len())?;
    let files = take_files(&operation.output, &mut results, &mut workspace).await?;
    Ok(Decisions { results, files })
}

fn results_of(operation: &Operation, outcome: &Outcome, expected: usize) -> Result<Vec<Value>> {
    let results = match outcome.ending {
        Ending::Exited(0) => operation.parse_results(&outcome.stdout, expected),
        Ending::Exited(status) => Err(format!("it exited with status {status}")),
        Ending::TimedOut => Err("it went past its limit of time".to_owned()),
        Ending::TooMuchOutput => Err(format!("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20)),
    };
    results.map_err(|reason| failed(&reason, &outcome.stderr))
}

/// Swaps each path in the results for the id of the file that it names.
pub(crate) async fn take_files(
    schema: &Schema,
    results: &mut [Value],
    workspace: &mut Workspace<'_>,
) -> Result<Vec<MadeFile>> {
    let mut ids = std::collections::BTreeMap::new();
    for result in results {
        schema.replace_file_fields(result, |path| ids.entry(absolute(path)).or_insert_with(|| new_id("file")).clone());
    }
    let (mut files, mut room) = (Vec::new(), MAX_RETURNED_BYTES);
    for (path, id) in ids {
        let listed = if is_within(&path, OUTPUTS) { workspace.list(&path).await? } else { Vec::new() };
        let size = listed.iter().find(|found| found.path == path).and_then(|found| found.size);
        let Some(content) = workspace.take(&path, size, &mut room).await? else {
            return Err(failed(
                &format!("a result names no regular file in {OUTPUTS}, or the files are too large"),
                b"",
            ));
        };
        files.push(MadeFile { id, name: name_of(&path, OUTPUTS), content });
    }
    Ok(files)
}

pub(crate) fn failed(reason: &str, stderr: &[u8]) -> RunError {
    let stderr = RawStderr::new(&stderr[stderr.len().saturating_sub(KEPT_STDERR_BYTES)..]);
    RunError::Script { reason: reason.to_owned(), stderr }
}
