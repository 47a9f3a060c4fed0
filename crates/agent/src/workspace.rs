//! A task's sandbox. It starts at first use, with the customer's files in place.

use std::collections::BTreeSet;

use skillkeep_guard::{FileContent, RawFile};
use skillkeep_sandbox::paths::{OUTPUTS, is_within};
use skillkeep_sandbox::{Collected, Command, Jail, Outcome, SandboxError, Session};
use skillkeep_store::new_id;

use crate::error::{Result, RunError};
use crate::outside::Link;

/// The most that one task's files may hold together, on the way in and on the way out.
pub const MAX_INPUT_BYTES: u64 = 200 << 20;
pub(crate) const MAX_RETURNED_BYTES: u64 = 200 << 20;
const MAX_RETURNED_FILES: usize = 200;

pub struct InputFile {
    pub id: String,
    /// Absolute, in the sandbox.
    pub path: String,
    pub content: Vec<u8>,
}

pub(crate) struct Workspace<'a> {
    jail: &'a Jail,
    inputs: &'a [InputFile],
    session: Option<Session>,
    /// Only for a sandbox that holds the whole skill.
    link: Option<Link<'a>>,
}

impl<'a> Workspace<'a> {
    pub(crate) fn new(jail: &'a Jail, inputs: &'a [InputFile]) -> Self {
        Self { jail, inputs, session: None, link: None }
    }

    pub(crate) fn linked(self, link: Option<Link<'a>>) -> Self {
        Self { link, ..self }
    }

    pub(crate) async fn run(&mut self, command: Command<'_>) -> Result<std::result::Result<Outcome, String>> {
        self.session().await?;
        match (&mut self.link, self.session.as_mut().ok_or(SandboxError::Broken)?) {
            (Some(link), session) => link.run(session, command).await,
            (None, session) => Ok(session.run(command).await?),
        }
    }

    /// After a file is written other than by a command.
    pub(crate) async fn take_state(&mut self) -> Result<()> {
        let (Some(link), Some(session)) = (&mut self.link, &mut self.session) else { return Ok(()) };
        link.take_state(session).await
    }

    pub(crate) async fn session(&mut self) -> Result<&mut Session> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => {
                let mut session = Session::start(self.jail).await?;
                for InputFile { path, content, .. } in self.inputs {
                    session
                        .write(path, content)
                        .await?
                        .map_err(|reason| RunError::Inputs(format!("{path}: {reason}")))?;
                }
                session
            }
        };
        if let Some(link) = &mut self.link {
            link.lend_state(&mut session).await?;
        }
        Ok(self.session.insert(session))
    }

    /// The outputs folder and the paths that the customer asked for. Helper files elsewhere often quote the skill.
    pub(crate) async fn collect(mut self, asked: &[String]) -> Result<Vec<RawFile>> {
        self.link = None;
        let (mut files, mut room) = (Vec::new(), MAX_RETURNED_BYTES);
        let (mut seen, mut names) = (BTreeSet::new(), BTreeSet::new());
        let places = [OUTPUTS].into_iter().chain(asked.iter().map(String::as_str));
        if self.inputs.iter().any(|input| places.clone().any(|place| is_within(&input.path, place))) {
            self.session().await?;
        }
        for place in places {
            let found = self.list(place).await?;
            if found.is_empty() && place != OUTPUTS {
                files.push(RawFile::new(String::new(), name_of(place, place), FileContent::Missing));
            }
            for Collected { path, size } in found.into_iter().filter(|found| seen.insert(found.path.clone())) {
                if files.len() >= MAX_RETURNED_FILES {
                    let name = format!("(the files past the limit of {MAX_RETURNED_FILES})");
                    files.push(RawFile::new(String::new(), name, FileContent::Unreturnable));
                    return Ok(files);
                }
                let content = self.take(&path, size, &mut room).await?;
                let content = content.map_or(FileContent::Unreturnable, FileContent::Bytes);
                let name = Some(name_of(&path, place)).filter(|name| names.insert(name.clone()));
                files.push(RawFile::new(new_id("file"), name.unwrap_or_else(|| name_of(&path, "")), content));
            }
        }
        Ok(files)
    }

    /// A place that cannot be listed shows as one file that cannot be returned.
    pub(crate) async fn list(&mut self, place: &str) -> Result<Vec<Collected>> {
        let Some(session) = &mut self.session else { return Ok(Vec::new()) };
        let found = session.collect(place, MAX_RETURNED_FILES + 1).await?;
        Ok(found.unwrap_or_else(|_| vec![Collected { path: place.to_owned(), size: None }]))
    }

    /// Reads a listed file, if it is a regular one that fits in the room left.
    pub(crate) async fn take(&mut self, path: &str, size: Option<u64>, room: &mut u64) -> Result<Option<Vec<u8>>> {
        let Some(size) = size.filter(|size| size <= room) else { return Ok(None) };
        *room -= size;
        Ok(self.session().await?.read(path, size).await?.ok().map(|read| read.content))
    }
}

/// A file's path below the outputs folder, or below the parent of the place that was asked for.
pub(crate) fn name_of(path: &str, place: &str) -> String {
    let parent = place.rsplit_once('/').map_or("", |(parent, _)| parent);
    let base = if path != OUTPUTS && is_within(path, OUTPUTS) { OUTPUTS } else { parent };
    path.strip_prefix(base).unwrap_or(path).trim_start_matches('/').to_owned()
}
