//! What of a skill a customer already has: the card, public files, common phrases, and all that they sent.
//!
//! Redacting their own text would confirm their guess, so it is searched in the same way as a reply, disguises and all.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use fixedbitset::FixedBitSet;
use foldhash::HashSet;
use foldhash::quality::RandomState;

use super::Protected;
use crate::fold::Folded;
use crate::unveil::{self, Hit};

#[derive(Clone)]
pub(super) struct Exempt {
    /// By id.
    pub letters: FixedBitSet,
    /// By number.
    pub secrets: HashSet<usize>,
    /// By source.
    pub assets: HashSet<usize>,
    files: HashSet<u64>,
}

/// Seeded at random, so that nobody can craft a text whose hash exempts another.
pub(super) fn hash(value: impl std::hash::Hash) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    HASHER.hash_one(value)
}

impl Exempt {
    pub(super) fn nothing(letters: usize) -> Self {
        let (secrets, assets, files) = Default::default();
        Self { letters: FixedBitSet::with_capacity(letters), secrets, assets, files }
    }

    pub(super) fn add(&mut self, protected: &Protected, bytes: &[u8]) {
        self.files.insert(hash(bytes));
        unveil::in_file(bytes, &mut |text| -> Vec<Hit<()>> {
            let folded = Folded::new(text);
            self.add_letters(protected, &folded);
            protected.secrets.find(&folded, |number, _| _ = self.secrets.insert(number));
            self.assets.extend(protected.assets.copied_in(text).map(|(source, _)| source));
            Vec::new()
        });
    }

    /// Common phrases exempt no secret: the vendor named those on purpose.
    pub(super) fn add_phrases(&mut self, protected: &Protected, text: &[u8]) {
        self.add_letters(protected, &Folded::new(text));
        self.add_letters(protected, &Folded::new(&unveil::digits_as_letters(text)));
    }

    fn add_letters(&mut self, protected: &Protected, text: &Folded<'_>) {
        protected.corpus.find(&text.letters, |run| {
            self.letters.extend((run.place..).take(run.letters.len()).map(|place| protected.corpus.id_at(place)));
        });
    }

    pub(super) fn has_file(&self, bytes: &[u8]) -> bool {
        self.files.contains(&hash(bytes))
    }
}
