//! The output filter, as it applies to one task.

mod assets;
mod corpus;
mod evidence;
mod exempt;
mod five_grams;
mod ledger;
mod pass;
mod protected;
mod search;
mod secrets;
mod stream;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

pub(crate) use corpus::REACH;
pub use evidence::Leak;
pub(crate) use evidence::{Evidence, Place, Reason};
use exempt::Exempt;
use foldhash::HashSet;
pub use ledger::Received;
pub use pass::{MARK, Pass};
pub(crate) use pass::{Verdict, leaves};
pub use protected::Protected;
pub(crate) use protected::hidden_files;
use secrets::Secrets;
use skillkeep_package::Card;
pub(crate) use stream::Stream;

use crate::Policy;
use crate::trace::KnownWords;

pub struct Filter {
    pub(crate) policy: Arc<Policy>,
    /// `None` where there is nothing to protect.
    pub(crate) watch: Option<Watch>,
}

/// A version's index, less what this customer already has.
pub(crate) struct Watch {
    pub protected: Arc<Protected>,
    pub known_words: KnownWords,
    exempt: Exempt,
    exempt_grams: HashSet<u64>,
    /// The canary, and then the manifest's secrets.
    secrets: Secrets,
}

impl Filter {
    /// `sent` is all that the customer sent with the task: its text, cases and files.
    pub fn new(protected: Option<Arc<Protected>>, policy: Arc<Policy>, canary: Option<&str>, sent: &[&[u8]]) -> Self {
        let watch = protected.map(|protected| {
            let card = text_of(&policy.card(&protected.package.card));
            let had = || sent.iter().copied().chain([card.as_bytes()]);
            let mut exempt = protected.exempt.clone();
            had().for_each(|bytes| exempt.add(&protected, bytes));
            let public = protected.package.files.values().filter(|file| file.public).map(|file| file.bytes.as_slice());
            let exempt_grams =
                had().chain(public).filter(|_| policy.filter.drop_five_grams).flat_map(five_grams::grams);
            let is_unsent =
                |canary: &&str| !sent.iter().any(|bytes| memchr::memmem::find(bytes, canary.as_bytes()).is_some());
            let numbered = protected.package.secrets.iter().enumerate();
            let secrets =
                numbered.filter(|(number, _)| !exempt.secrets.contains(number)).map(|(_, secret)| secret.as_str());
            Watch {
                known_words: protected.names.known_from(had()),
                exempt_grams: exempt_grams.collect(),
                secrets: Secrets::new([canary.filter(is_unsent).unwrap_or_default()].into_iter().chain(secrets)),
                exempt,
                protected: protected.clone(),
            }
        });
        Self { policy, watch }
    }

    /// Whether there is anything to protect.
    pub fn is_watching(&self) -> bool {
        self.watch.is_some()
    }

    /// Whether a pass over a text that is quick to read is quick too.
    pub fn is_quick(&self, received: &Received) -> bool {
        received.is_short() && self.watch.as_ref().is_none_or(|watch| watch.protected.is_quick)
    }
}

fn text_of(card: &Card) -> String {
    let operations =
        card.operations.iter().map(|it| format!("{} {} {} {}", it.name, it.description, it.input, it.output));
    format!("{} {}\n{}", card.name, card.description, operations.collect::<String>())
}
