//! Runs a shielded skill's script in a fresh sandbox, on a copy of another's workspace.
//!
//! Only folders and regular files cross, either way, so no link or background process can reach into the second sandbox.

use std::collections::BTreeMap;

use serde_json::json;

use crate::error::{Result, SandboxError};
use crate::paths::{WORKSPACE, absolute};
use crate::session::Attempt;
use crate::{Jail, Session};

const MAX_ENTRIES: usize = 10_000;

/// When each file last changed, by path. A folder's path ends in a slash.
type Survey = BTreeMap<String, i64>;

/// The second sandbox.
pub struct Apart {
    pub session: Session,
    before: Survey,
    limit: u64,
}

/// Passes a sandbox's own complaint on.
macro_rules! attempt {
    ($attempt:expr) => {
        match $attempt.await? {
            Ok(value) => value,
            Err(complaint) => return Ok(Err(complaint)),
        }
    };
}

impl Session {
    pub async fn set_apart(&mut self, jail: &Jail) -> Attempt<Apart> {
        let (mut session, limit) = (Session::start(jail).await?, jail.limits.disk);
        let given = attempt!(self.survey());
        attempt!(self.copy_to(&mut session, given.keys().collect(), limit));
        Ok(Ok(Apart { before: attempt!(session.survey()), session, limit }))
    }

    /// Returns the size of the files that were made or changed there.
    pub async fn take_back(&mut self, Apart { session: mut apart, before, limit }: Apart) -> Attempt<u64> {
        let after = attempt!(apart.survey());
        for path in before.keys().rev().filter(|path| !after.contains_key(*path)) {
            // A folder stays if it still holds what did not cross.
            self.ask::<()>(json!({"action": "remove", "path": path}), b"", 0).await?.ok();
        }
        let changed = after.iter().filter(|(path, time)| before.get(*path) != Some(time)).map(|(path, _)| path);
        apart.copy_to(self, changed.collect(), limit).await
    }

    /// Stops every process first.
    async fn survey(&mut self) -> Attempt<Survey> {
        let request = json!({"action": "survey", "path": WORKSPACE, "limit": MAX_ENTRIES + 1});
        let (survey, _): (Survey, _) = attempt!(self.ask(request, b"", 0));
        if survey.len() > MAX_ENTRIES {
            return Ok(Err(format!("The workspace is past the limit of {MAX_ENTRIES} files and folders.")));
        }
        survey.keys().try_for_each(|path| check_shared(path))?;
        Ok(Ok(survey))
    }

    async fn copy_to(&mut self, other: &mut Self, paths: Vec<&String>, limit: u64) -> Attempt<u64> {
        let mut copied = 0;
        for path in paths {
            let mut content = Vec::new();
            if !path.ends_with('/') {
                let read = attempt!(self.read(path, limit - copied));
                // A sparse file can be larger than its disk.
                if read.size > limit - copied {
                    return Ok(Err(format!("The workspace is past the limit of {} MiB.", limit >> 20)));
                }
                content = read.content;
            }
            copied += content.len() as u64;
            attempt!(other.ask::<()>(json!({"action": "place", "path": path}), &content, 0));
        }
        Ok(Ok(copied))
    }
}

/// The model's shell can take over its sandbox's helper, so the helper's own care is not enough.
fn check_shared(path: &str) -> Result<()> {
    let inside = path.strip_prefix(WORKSPACE).is_some_and(|rest| rest.starts_with('/') && !rest.starts_with("/."));
    if inside && absolute(path) == path.trim_end_matches('/') { Ok(()) } else { Err(SandboxError::Broken) }
}

#[cfg(test)]
mod tests {
    use super::check_shared;

    #[test]
    fn only_plain_paths_in_the_workspace_cross() {
        assert!(["/workspace/a/", "/workspace/a/.b"].iter().all(|path| check_shared(path).is_ok()));
        for path in ["/workspace/.env", "/workspace//.env", "/workspace/a/../../tmp/b", "/workspaces/a", "a"] {
            assert!(check_shared(path).is_err(), "{path}");
        }
    }
}
