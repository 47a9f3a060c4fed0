//! Links a sandbox to what lies outside it: the skill's actions, and its state folder.

use std::sync::{Mutex, PoisonError};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use skillkeep_package::{Action, Package};
use skillkeep_sandbox::{Attempt, Command, MAX_STATE_BYTES, MAX_STATE_FILES, Outcome, Progress, Session, StateFiles};

use crate::error::{Result, RunError};
use crate::{Recall, Supervisor};

const STATE_LIMIT: RunError = RunError::Limit("state");

/// The gate, as a run sees it.
pub trait Outside: Sync {
    /// The arguments fit the action. Returns what the caller is told.
    fn act<'a>(&'a self, action: &'a Action, arguments: &'a Value) -> BoxFuture<'a, Result<Value>>;
    /// As the run has left it so far. None of it lasts unless the task completes.
    fn state(&self) -> &Mutex<StateFiles>;
    fn recall(&self) -> &Recall;
}

/// Without a gate, each action gets its stand-in's reply, and the state folder is empty and thrown away.
pub(crate) struct Link<'a> {
    package: &'a Package,
    outside: Option<&'a dyn Outside>,
    /// The state that its sandbox holds, once it has been given any.
    given: Option<StateFiles>,
}

impl<'a> Link<'a> {
    pub(crate) fn new(package: &'a Package, supervisor: &'a impl Supervisor) -> Self {
        Self { package, outside: supervisor.outside(), given: None }
    }

    /// For another sandbox.
    pub(crate) fn fresh(&self) -> Self {
        Self { given: None, ..*self }
    }

    pub(crate) fn has_action(&self, name: &str) -> bool {
        self.package.action(name).is_some()
    }

    pub(crate) async fn act(&self, name: &str, arguments: &Value) -> Result<Value> {
        let action = self.package.action(name).ok_or(format!("There is no action named {name:.80?}."));
        match (action.and_then(|action| action.check(arguments).map(|()| action)), self.outside) {
            (Err(message), _) => Ok(json!({"outcome": "invalid", "message": message})),
            (Ok(action), Some(outside)) => outside.act(action, arguments).await,
            (Ok(action), None) => Ok(json!({"outcome": "executed", "status": 200, "body": action.stand_in})),
        }
    }

    pub(crate) async fn run(
        &mut self,
        session: &mut Session,
        command: Command<'_>,
    ) -> Result<std::result::Result<Outcome, String>> {
        self.lend_state(session).await?;
        let mut progress: Attempt<Progress> = session.begin(&command, !self.package.actions.is_empty()).await;
        let outcome = loop {
            let knock = match progress? {
                Ok(Progress::Knock(knock)) => knock,
                Ok(Progress::Ended(outcome)) => break Ok(outcome),
                Err(complaint) => break Err(complaint),
            };
            let knock = String::from_utf8_lossy(&knock);
            let (name, arguments) = knock.split_once('\n').unwrap_or_default();
            let reply = self.act(name, &serde_json::from_str(arguments).unwrap_or_default()).await?;
            progress = session.answer(&command, reply.to_string().as_bytes()).await;
        };
        self.take_state(session).await.map(|()| outcome)
    }

    pub(crate) async fn lend_state(&mut self, session: &mut Session) -> Result<()> {
        let current = match self.outside {
            _ if !self.package.has_state => return Ok(()),
            Some(outside) => outside.state().lock().unwrap_or_else(PoisonError::into_inner).clone(),
            None => self.given.clone().unwrap_or_default(),
        };
        if self.given.as_ref() != Some(&current) {
            session.put_state(&current).await?.map_err(|_| STATE_LIMIT)?;
            self.given = Some(current);
        }
        Ok(())
    }

    /// Takes only what this sandbox changed, as another may have changed other files meanwhile.
    pub(crate) async fn take_state(&mut self, session: &mut Session) -> Result<()> {
        let (Some(given), Some(outside)) = (&mut self.given, self.outside) else { return Ok(()) };
        let left = session.take_state().await?.map_err(|_| STATE_LIMIT)?;
        let mut state = outside.state().lock().unwrap_or_else(PoisonError::into_inner);
        state.retain(|path, _| left.contains_key(path) || !given.contains_key(path));
        state.extend(
            left.iter()
                .filter(|(path, content)| given.get(*path) != Some(content))
                .map(|(path, it)| (path.clone(), it.clone())),
        );
        *given = left;
        let is_folder_too = |path: &String| path.match_indices('/').any(|(end, _)| state.contains_key(&path[..end]));
        let fits = state.len() <= MAX_STATE_FILES && state.values().map(Vec::len).sum::<usize>() <= MAX_STATE_BYTES;
        if fits && !state.keys().any(is_folder_too) { Ok(()) } else { Err(STATE_LIMIT) }
    }
}
