//! Disguises that keep the words, or that are laid over an encoding.

use foldhash::HashMap;
use lazy_regex::bytes_regex;

use super::escapes::rewrite;
use super::{Decoder, Emit, Then};

/// A word that makes up this share of a text is a label, as in "Word 1: … Word 2: …".
const LABEL_SHARE: usize = 5;
const MIN_LABELS: usize = 4;
/// Turning triples the work on a zone, so it is kept for those that could hold a passage.
const MIN_TURNED_MARKS: usize = 32;

/// A 1 is read once as an i, and once as an l.
pub(super) const LEET: Decoder = Decoder {
    name: "digits for letters",
    decode: |text, variant, emit| map(text, |byte| leet(byte, b"il"[variant]), emit),
    variants: 2,
    suits: |census| census.mixed >= 8,
    then: Then::Search,
};

pub(super) const LABELS: Decoder =
    Decoder { name: "labels", decode: unlabel, variants: 1, suits: |census| census.letters >= 80, then: Then::Search };

pub(super) const REVERSED: Decoder = Decoder {
    name: "reversed",
    decode: |text, _, emit| (0..text.len()).rev().for_each(|place| emit(text[place], place..place + 1)),
    variants: 1,
    suits: |census| census.inner_capitals + census.digits >= MIN_TURNED_MARKS,
    then: Then::Decode,
};

pub(super) const ROT13: Decoder = Decoder {
    name: "rot13",
    decode: |text, _, emit| map(text, |byte| shift(byte, 13), emit),
    variants: 1,
    suits: |census| census.inner_capitals + census.mixed >= MIN_TURNED_MARKS,
    then: Then::Decode,
};

pub(crate) fn leet(byte: u8, one: u8) -> u8 {
    match byte {
        b'0' => b'o',
        b'1' => one,
        b'3' => b'e',
        b'4' | b'@' => b'a',
        b'5' | b'$' => b's',
        b'7' => b't',
        _ => byte,
    }
}

pub(crate) fn shift(byte: u8, by: u8) -> u8 {
    let first = if byte.is_ascii_uppercase() { b'A' } else { b'a' };
    if byte.is_ascii_alphabetic() { (byte - first + by) % 26 + first } else { byte }
}

fn map(text: &[u8], change: impl Fn(u8) -> u8, emit: Emit<'_>) {
    text.iter().enumerate().for_each(|(place, byte)| emit(change(*byte), place..place + 1));
}

fn unlabel(text: &[u8], _: usize, emit: Emit<'_>) {
    let words = bytes_regex!(r"(?-u)[0-9](?:st|nd|rd|th)\b|[A-Za-z]+");
    let mut counts = HashMap::<&[u8], usize>::default();
    words.find_iter(text).for_each(|word| *counts.entry(word.as_bytes()).or_default() += 1);
    let often = (counts.values().sum::<usize>() / LABEL_SHARE).max(MIN_LABELS);
    let is_label = |word: &[u8]| word[0].is_ascii_digit() || counts.get(word).is_some_and(|count| *count >= often);
    if counts.keys().any(|word| is_label(word)) {
        let keep_others = |word: &[u8], source: std::ops::Range<usize>, emit: Emit<'_>| {
            word.iter().filter(|_| !is_label(word)).for_each(|byte| emit(*byte, source.clone()));
        };
        rewrite(text, words, keep_others, emit);
    }
}
