//! Text as a run of words, whatever its case, spacing and punctuation.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use lazy_regex::regex;

/// Honest answers often share five words with a skill, and almost never eight.
const GRAM_WORDS: usize = 8;

/// Seeded at random, so that nobody can craft a text whose hashes exempt a passage.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

pub(crate) fn hash(bytes: &[u8]) -> u64 {
    HASHER.hash_one(bytes)
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    regex!(r"[\p{Alphabetic}\p{N}]+").find_iter(text).map(|word| (word.range(), word.as_str().to_lowercase()))
}

/// Each run of eight words: where it is, and its hash.
pub(crate) fn grams(text: &str) -> impl Iterator<Item = (Range<usize>, u64)> {
    let (mut starts, mut hashes) = ([0; GRAM_WORDS], [0; GRAM_WORDS]);
    words(text).enumerate().filter_map(move |(index, (range, word))| {
        starts.rotate_left(1);
        hashes.rotate_left(1);
        (starts[GRAM_WORDS - 1], hashes[GRAM_WORDS - 1]) = (range.start, hash(word.as_bytes()));
        (index + 1 >= GRAM_WORDS).then(|| (starts[0]..range.end, HASHER.hash_one(hashes)))
    })
}
