//! Spots copies of files that have too few words to be found by them, even inside something else or a little altered.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, BuildError, PatternID};

const SAMPLE_BYTES: usize = 32;
const SAMPLES: usize = 16;
/// A shorter file is too likely to equal an honest one.
const MIN_BYTES: usize = 64;
/// Padding is in every file.
const MIN_VARIETY: usize = 4;

pub(super) struct Assets {
    matcher: AhoCorasick,
    /// By rising source.
    samples: Vec<Sample>,
}

struct Sample {
    source: usize,
    /// How much of its file lies before its start, and from there on.
    before: usize,
    after: usize,
}

impl Assets {
    /// Takes the files by their rising source numbers.
    pub(super) fn new<'a>(files: impl Iterator<Item = (usize, &'a [u8])>) -> Result<Self, BuildError> {
        let (mut samples, mut patterns) = (Vec::new(), Vec::new());
        for (source, bytes) in files.filter(|(_, bytes)| bytes.len() >= MIN_BYTES) {
            let spacing = (bytes.len() / SAMPLE_BYTES).div_ceil(SAMPLES) * SAMPLE_BYTES;
            let spread =
                (0..=bytes.len() - SAMPLE_BYTES).step_by(spacing).map(|at| (&bytes[at..at + SAMPLE_BYTES], at));
            let telling = spread.filter(|(pattern, _)| BTreeSet::from_iter(*pattern).len() >= MIN_VARIETY);
            for (pattern, before) in BTreeMap::from_iter(telling) {
                patterns.push(pattern);
                samples.push(Sample { source, before, after: bytes.len() - before });
            }
        }
        Ok(Self { matcher: AhoCorasick::new(patterns)?, samples })
    }

    /// Each source of which most samples are here, and where it lies. Files of one format share a few, such as headers.
    pub(super) fn copied_in(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut seen = BTreeMap::<usize, (BTreeSet<PatternID>, Range<usize>)>::new();
        for found in self.matcher.find_overlapping_iter(if self.samples.is_empty() { &[] } else { bytes }) {
            let Sample { source, before, after } = self.samples[found.pattern().as_usize()];
            let place = found.start().saturating_sub(before)..bytes.len().min(found.start() + after);
            let (patterns, whole) = seen.entry(source).or_insert((BTreeSet::new(), place.clone()));
            patterns.insert(found.pattern());
            *whole = whole.start.min(place.start)..whole.end.max(place.end);
        }
        let up_to = |source: usize| self.samples.partition_point(|sample| sample.source < source);
        seen.retain(|source, (patterns, _)| patterns.len() * 2 > up_to(source + 1) - up_to(*source));
        seen.into_iter().map(|(source, (_, whole))| (source, whole))
    }
}
