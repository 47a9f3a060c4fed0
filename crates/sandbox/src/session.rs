//! A sandbox that lasts for a task, so that files and background processes outlive one tool call.
//!
//! The host never opens a path inside it. `guest.py` does, and sends bytes.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use crate::error::{Result, SandboxError};
use crate::jail::set_going;
use crate::paths::WORKSPACE;
use crate::platform::Process;
use crate::{Command, Ending, Jail, Outcome};

const GUEST: &str = include_str!("guest.py");
const MAX_HEADER_BYTES: u64 = 4 << 20;

pub struct Session {
    process: Process,
    /// Keeps the staged skill in place.
    _jail: Jail,
}

/// The outer error ends the task. The inner one is the sandbox's own complaint, such as a full disk.
pub type Attempt<T> = Result<std::result::Result<T, String>>;

pub enum Progress {
    /// An action's name, a line's end, and its arguments, as the sandbox sent them.
    Knock(Vec<u8>),
    Ended(Outcome),
}

pub struct FileRead {
    /// The start of the file.
    pub content: Vec<u8>,
    pub size: u64,
}

#[derive(Deserialize)]
pub struct Collected {
    pub path: String,
    /// `None` for a link, a path through a link, or a special file.
    pub size: Option<u64>,
}

#[derive(Deserialize)]
struct Header<T> {
    result: std::result::Result<T, String>,
    length: u64,
}

impl Session {
    pub async fn start(jail: &Jail) -> Result<Self> {
        let process = set_going(jail.prepare(&["python3", "-I", "-S", "-c", GUEST], WORKSPACE, true)?).await?;
        Ok(Self { process, _jail: jail.clone() })
    }

    pub async fn run(&mut self, command: Command<'_>) -> Attempt<Outcome> {
        match self.begin(&command, false).await? {
            Ok(Progress::Ended(outcome)) => Ok(Ok(outcome)),
            Ok(Progress::Knock(_)) => Err(SandboxError::Broken),
            Err(complaint) => Ok(Err(complaint)),
        }
    }

    /// With a door, the command can ask for actions. Each knock must be answered before all else.
    pub async fn begin(&mut self, command: &Command<'_>, has_door: bool) -> Attempt<Progress> {
        let Command { argv, folder, stdin, timeout, max_output } = command;
        let request = json!({
            "action": "run", "argv": argv, "folder": folder, "timeout": timeout.as_secs_f64(), "max_output": max_output,
            "door": has_door,
        });
        self.follow(request, stdin, command).await
    }

    pub async fn answer(&mut self, command: &Command<'_>, reply: &[u8]) -> Attempt<Progress> {
        self.follow(json!({}), reply, command).await
    }

    async fn follow(&mut self, request: Value, content: &[u8], command: &Command<'_>) -> Attempt<Progress> {
        #[derive(Deserialize)]
        struct Ran {
            ending: Option<Ending>,
            stdout_length: usize,
        }
        // Each of two streams may pass its limit by one read.
        let reply = self.ask::<Ran>(request, content, 2 * (command.max_output + (1 << 16))).await?;
        Ok(reply.map(|(ran, mut stdout)| {
            let Some(ending) = ran.ending else { return Progress::Knock(stdout) };
            let stderr = stdout.split_off(ran.stdout_length.min(stdout.len()));
            Progress::Ended(Outcome { ending, stdout, stderr })
        }))
    }

    /// `path` is absolute.
    pub async fn write(&mut self, path: &str, content: &[u8]) -> Attempt<()> {
        Ok(self.ask::<()>(json!({"action": "write", "path": path}), content, 0).await?.map(drop))
    }

    pub async fn read(&mut self, path: &str, limit: u64) -> Attempt<FileRead> {
        let reply = self.ask(json!({"action": "read", "path": path, "limit": limit}), b"", limit).await?;
        Ok(reply.map(|(size, content)| FileRead { content, size }))
    }

    /// Stops every process, then lists up to `limit` files at or below `path`, following no link.
    pub async fn collect(&mut self, path: &str, limit: usize) -> Attempt<Vec<Collected>> {
        Ok(self.ask(json!({"action": "list", "path": path, "limit": limit}), b"", 0).await?.map(|(files, _)| files))
    }

    pub(crate) async fn ask<T: DeserializeOwned>(
        &mut self,
        request: Value,
        content: &[u8],
        limit: u64,
    ) -> Attempt<(T, Vec<u8>)> {
        match self.exchange(request, content, limit).await {
            Some(reply) => Ok(reply),
            None => Err(self.process.watcher.stop().await.err().unwrap_or(SandboxError::Broken)),
        }
    }

    async fn exchange<T: DeserializeOwned>(
        &mut self,
        mut request: Value,
        content: &[u8],
        limit: u64,
    ) -> Option<std::result::Result<(T, Vec<u8>), String>> {
        let Process { stdin, stdout, .. } = &mut self.process;
        request["length"] = content.len().into();
        stdin.write_all(format!("{request}\n").as_bytes()).await.ok()?;
        stdin.write_all(content).await.ok()?;
        let mut line = Vec::new();
        (&mut *stdout).take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).await.ok()?;
        let header: Header<T> =
            serde_json::from_slice(&line).ok().filter(|header: &Header<T>| header.length <= limit)?;
        let mut content = vec![0; usize::try_from(header.length).ok()?];
        stdout.read_exact(&mut content).await.ok()?;
        Some(header.result.map(|value| (value, content)))
    }
}
