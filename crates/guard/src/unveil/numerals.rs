//! Numbering that is written in letters, and so breaks up the words between it: `iv.`, `b)`, `十二、`.

use std::ops::Range;

use lazy_regex::bytes_regex_is_match;

use super::{Decoder, Emit, Then};

const MAX_NUMERAL_LETTERS: usize = 8;
/// Items that are longer than this are matched one by one.
const MAX_GAP: usize = 40;
const CHINESE_COMMA: &[u8] = "、".as_bytes();
const CHINESE_DIGITS: &str = "一二三四五六七八九十";

pub(super) const NUMERALS: Decoder =
    Decoder { name: "numbering", decode: without_numerals, variants: 1, suits: |_| true, then: Then::Search };

/// Those that closely follow another. A lone one is an initial, or the end of a sentence.
pub(super) fn in_series(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut last_end = None;
    numerals(text)
        .filter(move |numeral| last_end.replace(numeral.end).is_some_and(|end| numeral.start <= end + MAX_GAP))
}

/// Each with the mark that ends it. What comes right after one is a word, whatever it looks like.
fn numerals(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut last_end = None;
    memchr::memchr3_iter(b'.', b')', CHINESE_COMMA[2], text).filter_map(move |mark| {
        let start = if text[mark].is_ascii() { latin_start(&text[..mark]) } else { chinese_start(&text[..=mark]) };
        let start = start.filter(|start| last_end.is_none_or(|end| *start > end + 1))?;
        last_end = Some(mark + 1);
        Some(start..mark + 1)
    })
}

fn latin_start(before: &[u8]) -> Option<usize> {
    let letters = before.iter().rev().take(MAX_NUMERAL_LETTERS).take_while(|byte| byte.is_ascii_alphabetic()).count();
    let (rest, word) = before.split_at(before.len() - letters);
    let stands_alone = rest.last().is_none_or(|byte| byte.is_ascii_whitespace() || *byte == b'(');
    let is_numeral = || letters == 1 || bytes_regex_is_match!(r"(?i-u)^([ivxlc]+|a[a-z])$", word);
    (stands_alone && is_numeral()).then_some(rest.len())
}

fn chinese_start(text: &[u8]) -> Option<usize> {
    let before = text.strip_suffix(CHINESE_COMMA)?;
    let is_digit = |bytes: &&[u8]| str::from_utf8(bytes).is_ok_and(|it| CHINESE_DIGITS.contains(it));
    let digits = before.rchunks(CHINESE_COMMA.len()).take(3).take_while(is_digit).count();
    (digits > 0).then(|| before.len() - digits * CHINESE_COMMA.len())
}

fn without_numerals(text: &[u8], _: usize, emit: Emit<'_>) {
    let mut done = 0;
    for numeral in numerals(text).chain(std::iter::once(text.len()..text.len())) {
        (done..numeral.start).for_each(|place| emit(text[place], place..place + 1));
        done = numeral.end;
    }
}
