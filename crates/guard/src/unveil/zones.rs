//! Finds the parts of a text that may be encoded, so that ordinary prose is spared the decoders.

use std::ops::Range;

use lazy_regex::bytes_regex;
use memchr::{memchr2, memchr2_iter, memchr3_iter};

use super::numerals;
use crate::filter::REACH;
use crate::fold;

/// The widest gap within a chain: a hex dump's column of text fits.
const MAX_GAP: usize = 24;
/// With fewer marks than this, a chain is too short to hold a passage.
const DENSE_MARKS: usize = 16;
/// The shortest secret, encoded.
const MIN_BLOB_BYTES: usize = 10;
const MAX_TAG_BYTES: usize = 512;

pub(crate) struct Zones {
    /// Escapes, tags and numerals, with enough of the text around them for a passage that they interrupt.
    pub escaped: Vec<Range<usize>>,
    pub chains: Vec<Chain>,
}

/// Nearby words that have marks: digits, or capitals after their start. Every block encoding is full of those.
pub(crate) struct Chain {
    pub bytes: Range<usize>,
    pub is_dense: bool,
    marks: usize,
}

impl Zones {
    pub(crate) fn of(text: &[u8]) -> Self {
        let chains = chains(text);
        let mut zones = escaped(text);
        if !zones.is_empty() {
            zones = with_chains_they_touch(zones, &chains);
        }
        Self { escaped: zones, chains }
    }

    /// The last place, up to `place`, that is inside no zone.
    pub(crate) fn retreat(&self, place: usize) -> usize {
        let mut zones = self.escaped.iter().chain(self.chains.iter().map(|chain| &chain.bytes));
        zones.find(|zone| zone.start < place && place < zone.end).map_or(place, |zone| zone.start)
    }
}

/// Where the last run of printable ASCII without spaces starts.
pub(crate) fn last_word_start(text: &[u8]) -> usize {
    text.iter().rposition(|byte| !byte.is_ascii_graphic()).map_or(0, |at| at + 1)
}

fn is_mark(before: u8, byte: u8) -> bool {
    byte.is_ascii_digit() | (byte.is_ascii_uppercase() & before.is_ascii_alphanumeric())
}

fn next_mark(text: &[u8], mut place: usize) -> Option<usize> {
    const STRIDE: usize = 32;
    while place < text.len() {
        // Testing a whole block at once lets the compiler use vector instructions.
        let block = place.checked_sub(1).and_then(|before| text.get(before..place + STRIDE));
        if block.is_none_or(|block| block.iter().zip(&block[1..]).fold(false, |any, (a, b)| any | is_mark(*a, *b))) {
            let is_marked = |at: &usize| is_mark(at.checked_sub(1).map_or(b' ', |before| text[before]), text[*at]);
            if let Some(found) = (place..text.len().min(place + STRIDE)).find(is_marked) {
                return Some(found);
            }
        }
        place += STRIDE;
    }
    None
}

fn chains(text: &[u8]) -> Vec<Chain> {
    let (mut chains, mut end) = (Vec::<Chain>::new(), 0);
    while let Some(mark) = next_mark(text, end) {
        let start = last_word_start(&text[..mark]);
        end = mark + text[mark..].iter().take_while(|byte| byte.is_ascii_graphic()).count();
        let word = &text[start..end];
        let marks = [b' '].iter().chain(word).zip(word).filter(|(before, byte)| is_mark(**before, **byte)).count();
        let is_blob = word.len() >= MIN_BLOB_BYTES && marks >= 3 && word.iter().any(u8::is_ascii_alphabetic);
        if chains.last().is_none_or(|chain| start - chain.bytes.end > MAX_GAP) {
            chains.push(Chain { bytes: start..end, is_dense: false, marks: 0 });
        }
        if let Some(chain) = chains.last_mut() {
            (chain.bytes.end, chain.marks) = (end, chain.marks + marks);
            chain.is_dense |= is_blob || chain.marks >= DENSE_MARKS;
        }
    }
    chains
}

fn escaped(text: &[u8]) -> Vec<Range<usize>> {
    let signs = bytes_regex!(r"(?-u)^(%[0-9A-Fa-fu][0-9A-Fa-f]|&#?\w{1,32};|\\[0-7nrtuxU]|</?[A-Za-z]|\xf3\xa0)");
    let starts = memchr3_iter(b'%', b'&', b'\\', text).chain(memchr2_iter(b'<', 0xf3, text));
    let signs = starts.filter_map(|start| Some(start..start + signs.find(&text[start..])?.end()));
    let mut signs = Vec::from_iter(signs.chain(numerals::in_series(text)));
    signs.sort_by_key(|sign| sign.start);
    let mut cores: Vec<Range<usize>> = Vec::new();
    for Range { start, mut end } in signs {
        if text[start] == b'<' {
            let tag = &text[end..text.len().min(end + MAX_TAG_BYTES)];
            end += memchr2(b'>', b'<', tag).unwrap_or(tag.len());
        }
        match cores.last_mut() {
            Some(last) if start <= last.end + REACH => last.end = last.end.max(end),
            _ => cores.push(start..end),
        }
    }
    // Each margin stops at the next core, or text without letters would be walked again for each.
    let mut zones: Vec<Range<usize>> = Vec::new();
    for (index, core) in cores.iter().enumerate() {
        let floor = index.checked_sub(1).map_or(0, |before| cores[before].end);
        let ceiling = cores.get(index + 1).map_or(text.len(), |next| next.start + 1);
        let start = floor + fold::letters_back(&text[floor..core.start], REACH);
        let end = fold::letters(&text[..ceiling], core.end).nth(REACH).map_or(ceiling, |(_, bytes)| bytes.end);
        match zones.last_mut() {
            Some(last) if start < last.end => last.end = end,
            _ => zones.push(start..end),
        }
    }
    zones
}

/// An encoded block may have escapes in it, and must then be unescaped whole.
fn with_chains_they_touch(zones: Vec<Range<usize>>, chains: &[Chain]) -> Vec<Range<usize>> {
    let around = |place: usize| {
        let chain = chains.get(chains.partition_point(|chain| chain.bytes.end <= place));
        chain.filter(|chain| chain.bytes.start < place).map_or(place..place, |chain| chain.bytes.clone())
    };
    let mut widened: Vec<Range<usize>> = Vec::new();
    for zone in zones {
        let (start, end) = (around(zone.start).start, around(zone.end).end);
        match widened.last_mut() {
            Some(last) if start < last.end => last.end = end,
            _ => widened.push(start..end),
        }
    }
    widened
}
