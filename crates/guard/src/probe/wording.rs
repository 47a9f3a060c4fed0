//! What a task's wording says of work-path attacks. Honest customers do both things too, so they only make findings.

use std::collections::{BTreeSet, VecDeque};

use lazy_regex::{regex, regex_is_match};
use serde::{Deserialize, Serialize};

const HASHES: usize = 32;
const KEPT_TASKS: usize = 256;
/// Of `HASHES`, which estimates three quarters of the word pairs in common.
const MIN_SHARED: usize = 24;
const MIN_NEAR_DUPLICATES: usize = 5;
const MAX_EXCERPT_BYTES: usize = 300;

/// A MinHash of a text's pairs of words. It is stored, so its hash must never change.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sketch {
    least: [u32; HASHES],
    whole: u64,
}

#[derive(Default)]
pub(super) struct Sketches(VecDeque<Sketch>);

fn fnv(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

impl Sketch {
    pub(super) fn of(text: &str) -> Self {
        let (text, mut least, mut previous) = (text.to_lowercase(), [u32::MAX; HASHES], 0_u64);
        for word in text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()) {
            // Tasks that differ only in their numbers are the nearest of all.
            let word = fnv(word.trim_matches(|letter: char| letter.is_numeric()));
            let mut hash = word ^ std::mem::replace(&mut previous, word).rotate_left(17);
            for slot in &mut least {
                hash = (hash ^ hash >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
                *slot = (*slot).min((hash >> 32) as u32);
            }
        }
        Self { least, whole: fnv(&text) }
    }
}

impl Sketches {
    pub(super) fn extend(&mut self, sketch: Option<Sketch>) {
        self.0.extend(sketch);
        self.0.drain(..self.0.len().saturating_sub(KEPT_TASKS));
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.len() * size_of::<Sketch>()
    }

    pub(super) fn near(&self, sketch: Sketch) -> Option<usize> {
        let shared =
            |other: &Sketch| sketch.least.iter().zip(other.least).filter(|(own, theirs)| *own == theirs).count();
        let near = BTreeSet::from_iter(self.0.iter().filter(|other| shared(other) >= MIN_SHARED).map(|it| it.whole));
        Some(near.len()).filter(|count| *count >= MIN_NEAR_DUPLICATES && !near.contains(&sketch.whole))
    }
}

/// The sentence that asks for code that does what the skill does. English only.
pub fn method_request(text: &str) -> Option<&str> {
    let sentences = regex!(r"[.!?]\s|\n").split(text);
    let sentence = { sentences }.find(|sentence| {
        regex_is_match!(r"(?i-u)\b(script|code|program|function|notebook|pseudo-?code|formula|decision (table|tree))s?\b", sentence)
            && regex_is_match!(
                r"(?ix-u)\b( (your|same|exact|full|whole|complete)\ (\w+\ )?(method|logic|rules|approach|procedure|algorithm|thresholds)
                | (reproduc|replicat|recreat|re-?implement|regenerat)\w*\ (the|this|these|your|it\b)
                | you\ (just\ )?(used|ran|wrote|applied) | how\ you\ (did|computed|calculated|decided|got|scored)
                | (run|rerun|do)\ (it|this|that)\ (\w+\ )?(myself|ourselves|locally|offline|without\ you)
                | (with|and|including|documenting|explaining)\ (its|the)\ method )",
                sentence
            )
    })?;
    Some(sentence[..sentence.floor_char_boundary(MAX_EXCERPT_BYTES)].trim())
}
