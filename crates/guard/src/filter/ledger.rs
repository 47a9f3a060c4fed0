//! How much of a skill one customer has received in short pieces, over all of their tasks.

use fixedbitset::FixedBitSet;
use skillkeep_store::{Ciphertext, Keyring, StoreError};

use super::Protected;
use crate::fold::Folded;
use crate::policy::Drip;

const SHORT_LETTERS: usize = 2 << 10;

/// The pieces themselves, folded, and not their places: so a new version of the skill does not renew the allowance.
#[derive(Default, Clone)]
pub struct Received(String);

impl Received {
    pub(super) fn is_short(&self) -> bool {
        self.0.len() <= SHORT_LETTERS
    }

    pub fn encrypt(&self, keyring: &Keyring, skill_id: &str, tenant_id: &str) -> Result<Ciphertext, StoreError> {
        keyring.encrypt_json(&context(skill_id, tenant_id), &self.0)
    }

    pub fn decrypt(
        keyring: &Keyring,
        skill_id: &str,
        tenant_id: &str,
        stored: &Ciphertext,
    ) -> Result<Self, StoreError> {
        keyring.decrypt_json(&context(skill_id, tenant_id), stored).map(Self)
    }
}

fn context(skill_id: &str, tenant_id: &str) -> String {
    format!("{skill_id}/{tenant_id}/received")
}

pub(super) struct Ledger<'a> {
    protected: &'a Protected,
    allowance: &'a Drip,
    before: &'a Received,
    letters: FixedBitSet,
    by_source: Vec<usize>,
    /// The pieces that brought something new since it was opened.
    gained: FixedBitSet,
}

impl<'a> Ledger<'a> {
    pub(super) fn open(protected: &'a Protected, allowance: &'a Drip, before: &'a Received) -> Self {
        let (corpus, mut letters) = (&protected.corpus, FixedBitSet::with_capacity(protected.corpus.len()));
        for piece in before.0.lines() {
            corpus.find(&Folded::new(piece.as_bytes()).letters, |run| {
                letters.extend((run.place..).take(run.letters.len()).map(|place| corpus.id_at(place)));
            });
        }
        letters.difference_with(&protected.spoken);
        let by_source = protected.sources.iter().map(|source| letters.count_ones(source.ids.clone())).collect();
        Self { protected, allowance, before, letters, by_source, gained: FixedBitSet::new() }
    }

    /// Records the piece, unless it would take the customer past the allowance. What they have had costs nothing.
    pub(super) fn admit(&mut self, ids: &[usize]) -> bool {
        let is_new = |id: &&usize| !self.letters.contains(**id) && !self.protected.spoken.contains(**id);
        let new: Vec<usize> = ids.iter().filter(is_new).copied().collect();
        let Some(first) = new.first() else { return true };
        let source = self.protected.part_of(*first).source;
        let share = (self.by_source[source] + new.len()) as f64 / self.protected.sources[source].ids.len() as f64;
        if share > self.allowance.share.0 && self.by_source.iter().sum::<usize>() + new.len() > self.allowance.letters {
            return false;
        }
        self.by_source[source] += new.len();
        self.letters.extend(new);
        self.gained.extend(ids.iter().copied());
        true
    }

    /// `None` if nothing is new.
    pub(super) fn close(self) -> Option<Received> {
        let (gained, mut pieces): (Vec<usize>, _) = (self.gained.ones().collect(), self.before.0.clone());
        for run in gained.chunk_by(|id, next| id + 1 == *next) {
            let letters = self.protected.corpus.letters(run[0]..run[0] + run.len());
            pieces.extend(letters.iter().map(|letter| char::from(b'a' + letter)).chain(['\n']));
        }
        (!gained.is_empty()).then_some(Received(pieces))
    }
}
