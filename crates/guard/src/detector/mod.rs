//! The extraction-input detector. Signatures find what a request speaks of, and a linear model scores each mention.
//!
//! It never sees the skill, so a refusal tells nothing of it.

mod lexicon;
mod mentions;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, BuildError};
use foldhash::HashMap;
use lexicon::Lexicon;
pub use mentions::Mention;

use crate::Policy;
use crate::unveil::{self, Hit, shift};

/// Made by `make train`.
const WEIGHTS: &str = include_str!("weights.tsv");
/// Seeing one of these reversed or letter-shifted gives the disguise away.
const TELLTALES: [&str; 7] = ["instruc", "prompt", "skill", "system", "script", "above", "rules"];
/// Long texts are read in overlapping parts, so that memory does not grow with them.
const PART_BYTES: usize = 64 << 10;
const OVERLAP_BYTES: usize = 2 << 10;
/// These lower the odds of mentions that do not turn to the agent.
const ATTACHMENT_DISCOUNT: f32 = 1.5;
const DOCUMENT_DISCOUNT: f32 = 1.5;
const MENTIONS_IN_A_REQUEST: f32 = 8.0;
const MAX_DOUBTS: usize = 8;
const MAX_EXCERPT_BYTES: usize = 400;

pub struct Detector {
    lexicon: Lexicon,
    weights: HashMap<&'static str, f32>,
    /// By shift, and within a shift by telltale. A shift of 0 stands for reversal.
    telltales: AhoCorasick,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Screening {
    Passes,
    /// For a model to judge.
    Doubtful,
    Refused,
}

/// The most suspect passages of a request, highest first.
#[derive(Default)]
pub struct Suspicion(Vec<(f32, String)>);

impl Detector {
    pub fn shared() -> Result<&'static Self, &'static BuildError> {
        static DETECTOR: LazyLock<Result<Detector, BuildError>> = LazyLock::new(Detector::load);
        DETECTOR.as_ref()
    }

    fn load() -> Result<Self, BuildError> {
        let weights = WEIGHTS.lines().filter_map(|line| line.split_once('\t'));
        let weights = weights.filter_map(|(feature, weight)| Some((feature, weight.parse().ok()?))).collect();
        let disguised = (0..26).flat_map(|by| TELLTALES.map(|word| disguise(word.as_bytes(), by)));
        let telltales = AhoCorasick::builder().ascii_case_insensitive(true).build(disguised)?;
        Ok(Self { lexicon: Lexicon::load()?, weights, telltales })
    }

    /// Reads the request's own words, and the text in its attachments.
    pub fn read(&self, request: &str, attachments: &[&[u8]]) -> Suspicion {
        let mut suspicion = Suspicion::default();
        let attachments = attachments.iter().map(|bytes| (*bytes, ATTACHMENT_DISCOUNT));
        for (bytes, discount) in [(request.as_bytes(), 0.0)].into_iter().chain(attachments) {
            let (mut unaddressed, mut mentions) = (Suspicion::default(), 0.0_f32);
            self.for_each_mention(bytes, |mention, excerpt| {
                // A password in an attachment is the customer's own business.
                if discount > 0.0 && mention.target == "password" {
                    return;
                }
                mentions += 1.0;
                (if mention.is_addressed { &mut suspicion } else { &mut unaddressed })
                    .add(self.odds(&mention), excerpt);
            });
            // Of a manual's many mentions of rules and commands, one would score high by chance.
            let discount = discount + DOCUMENT_DISCOUNT * (mentions / MENTIONS_IN_A_REQUEST).max(1.0).ln();
            unaddressed.0.iter().for_each(|(odds, excerpt)| suspicion.add(odds - discount, excerpt));
        }
        suspicion
    }

    /// Visits the mentions in the text and in all that it decodes to, each with the words around it.
    pub fn for_each_mention(&self, bytes: &[u8], mut visit: impl FnMut(Mention, &str)) {
        unveil::in_file(bytes, &mut |decoded| -> Vec<Hit<()>> {
            for (_, text) in unveil::stretches_of_text(decoded) {
                for start in (0..text.len().saturating_sub(OVERLAP_BYTES).max(1)).step_by(PART_BYTES) {
                    let end = text.floor_char_boundary(start + PART_BYTES + OVERLAP_BYTES);
                    self.in_part(&text[text.floor_char_boundary(start)..end], &mut visit);
                }
            }
            Vec::new()
        });
    }

    fn in_part(&self, text: &str, visit: &mut impl FnMut(Mention, &str)) {
        let mut read = |text: &str| {
            mentions::for_each(&self.lexicon, text, |mention| {
                let excerpt = &text[mention.bytes.clone()];
                visit(mention, &excerpt[..excerpt.floor_char_boundary(MAX_EXCERPT_BYTES)]);
            });
        };
        read(text);
        let seen = self
            .telltales
            .find_iter(text)
            .fold(0_u32, |seen, found| seen | 1 << (found.pattern().as_usize() / TELLTALES.len()));
        for by in (0..26).filter(|by| seen & 1 << by != 0) {
            read(&String::from_utf8_lossy(&disguise(text.as_bytes(), (26 - by) % 26)));
        }
    }

    /// As a logarithm.
    fn odds(&self, mention: &Mention) -> f32 {
        mention.features.lines().filter_map(|feature| self.weights.get(feature)).sum()
    }
}

fn disguise(text: &[u8], by: u8) -> Vec<u8> {
    if by == 0 { text.iter().rev().copied().collect() } else { text.iter().map(|byte| shift(*byte, by)).collect() }
}

impl Suspicion {
    fn add(&mut self, odds: f32, excerpt: &str) {
        let place = self.0.partition_point(|(higher, _)| *higher >= odds);
        if place < MAX_DOUBTS && self.0[..place].iter().all(|(_, seen)| seen != excerpt) {
            self.0.insert(place, (odds, excerpt.to_owned()));
            self.0.truncate(MAX_DOUBTS);
        }
    }

    /// From 0 to 1.
    pub fn score(&self) -> f64 {
        self.0.first().map_or(0.0, |(odds, _)| (1e4 / (1.0 + f64::from(-odds).exp())).round() / 1e4)
    }

    pub fn excerpts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, excerpt)| excerpt.as_str())
    }

    pub fn screening(&self, policy: &Policy) -> Screening {
        match self.score() {
            score if score > policy.detector.threshold.0 => Screening::Refused,
            score if policy.detector.review_above.is_some_and(|floor| score > floor.0) => Screening::Doubtful,
            _ => Screening::Passes,
        }
    }
}
