//! Runs one command in a sandbox of its own. This is the quick way: it needs no helper inside.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::Jail;
use crate::error::{Result, SandboxError};
use crate::jail::set_going;
use crate::platform::Process;

pub struct Command<'a> {
    pub argv: &'a [String],
    pub folder: &'a str,
    pub stdin: &'a [u8],
    pub timeout: Duration,
    /// The command is stopped when one of its streams goes past this.
    pub max_output: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(i32),
    TimedOut,
    TooMuchOutput,
}

pub struct Outcome {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Jail {
    pub async fn run_once(&self, command: Command<'_>) -> Result<Outcome> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let run = async {
            let spare = self.take_spare(&command).await;
            let process =
                set_going(spare.map_or_else(|| self.prepare(command.argv, command.folder, false), Ok)?).await?;
            if self.has_skill() {
                self.build_spare(&command);
            }
            let Process { mut stdin, stdout: out_pipe, stderr: error_pipe, mut watcher } = process;
            let feed = async move {
                // A command may exit without reading its input. Its status and output tell the rest.
                stdin.write_all(command.stdin).await.ok();
                Ok(())
            };
            let limit = command.max_output;
            match tokio::try_join!(feed, drain(out_pipe, &mut stdout, limit), drain(error_pipe, &mut stderr, limit)) {
                Ok(_) => watcher.exit_status().await.map(Ending::Exited),
                Err(stopped) => stopped,
            }
        };
        let ending = tokio::time::timeout(command.timeout, run).await.unwrap_or(Ok(Ending::TimedOut))?;
        Ok(Outcome { ending, stdout, stderr })
    }
}

async fn drain(
    pipe: impl AsyncRead + Unpin,
    into: &mut Vec<u8>,
    limit: u64,
) -> std::result::Result<(), Result<Ending>> {
    match pipe.take(limit + 1).read_to_end(into).await {
        Ok(length) if length as u64 > limit => Err(Ok(Ending::TooMuchOutput)),
        Ok(_) => Ok(()),
        Err(error) => Err(Err(SandboxError::Io(error))),
    }
}
