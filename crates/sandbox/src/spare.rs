//! Building a sandbox takes as long as a small script runs, so a busy operation has its next one built ahead.
//!
//! A spare has run nothing, and serves one call.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::platform::Process;
use crate::{Command, Jail};

const KEPT_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub(crate) struct Spare(Arc<Mutex<Option<Offer>>>);

struct Offer {
    argv: Vec<String>,
    folder: String,
    claim: oneshot::Sender<oneshot::Sender<Process>>,
}

impl Spare {
    fn replace(&self, offer: Option<Offer>) -> Option<Offer> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), offer)
    }
}

impl Jail {
    pub(crate) async fn take_spare(&self, command: &Command<'_>) -> Option<Process> {
        let offer = self.spare.replace(None).filter(|it| it.argv == command.argv && it.folder == command.folder)?;
        let (sender, process) = oneshot::channel();
        offer.claim.send(sender).ok()?;
        process.await.ok()
    }

    pub(crate) fn build_spare(&self, command: &Command<'_>) {
        let (argv, folder, (claim, claimed)) = (command.argv.to_vec(), command.folder.to_owned(), oneshot::channel());
        self.spare.replace(Some(Offer { argv: argv.clone(), folder: folder.clone(), claim }));
        let jail = self.clone();
        tokio::spawn(async move {
            let process = jail.prepare(&argv, &folder, false).ok()?;
            // If this was the jail's last use, the offer goes with it, and that ends the wait.
            drop(jail);
            tokio::time::timeout(KEPT_FOR, claimed).await.ok()?.ok()?.send(process).ok()
        });
    }
}
