//! Text written as a list of numbers.

use std::ops::Range;

use lazy_regex::bytes_regex;

use super::census::Census;
use super::{Decoder, Emit, Then};

/// The shortest secret takes this many digits.
const MIN_DIGITS: usize = 16;

pub(super) const DECIMAL: Decoder = list(|text, wide, emit| codes(text, 10, wide, emit), |it| it.digits >= MIN_DIGITS);
pub(super) const OCTAL: Decoder = list(|text, wide, emit| codes(text, 8, wide, emit), |it| it.triples >= 8);
pub(super) const BINARY: Decoder = list(|text, wide, emit| codes(text, 2, wide, emit), |it| it.longest_bits >= 7);
pub(super) const HEX: Decoder =
    list(|text, wide, emit| codes(text, 16, wide, emit), |it| it.mixed >= 4 && it.digits >= 12);

pub(super) const HEX_DUMP: Decoder =
    Decoder { name: "hex", decode: hex_dump, variants: 1, suits: |it| it.digits >= 64, then: Then::OpenAsBytes };

/// Not a disguise: it lets the search, which reads letters, find a copied table of numbers.
pub(super) const DIGITS: Decoder = Decoder {
    name: "digits",
    decode: |text, _, emit| {
        let digits = text.iter().enumerate().filter(|(_, byte)| byte.is_ascii_digit());
        digits.for_each(|(place, digit)| emit(digit - b'0' + b'a', place..place + 1));
    },
    variants: 1,
    suits: |census| census.digits >= MIN_DIGITS,
    then: Then::Search,
};

/// The numbers are read once as bytes, and once as code points.
const fn list(decode: fn(&[u8], usize, Emit<'_>), suits: fn(&Census) -> bool) -> Decoder {
    Decoder { name: "character codes", decode, variants: 2, suits, then: Then::OpenAsBytes }
}

pub(super) fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits
        .iter()
        .try_fold(0_u32, |value, digit| value.checked_mul(radix)?.checked_add(char::from(*digit).to_digit(radix)?))
}

pub(super) fn emit_character(code: u32, source: Range<usize>, emit: Emit<'_>) {
    let character = char::from_u32(code).unwrap_or(' ');
    character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| emit(byte, source.clone()));
}

/// Each run of letters and digits, without a prefix such as `0x`, and where it is.
fn numerals(text: &[u8]) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let mut next = 0;
    text.split(|byte| !byte.is_ascii_alphanumeric()).filter_map(move |word| {
        let bytes = next..next + word.len();
        next = bytes.end + 1;
        match word {
            [] => None,
            [b'0', b'x' | b'X' | b'o', digits @ ..] | [b'x' | b'u' | b'U', digits @ ..] => Some((digits, bytes)),
            [b'0', b'b', digits @ ..] if digits.len() > 4 => Some((digits, bytes)),
            _ => Some((word, bytes)),
        }
    })
}

fn codes(text: &[u8], radix: u32, wide: usize, emit: Emit<'_>) {
    for (digits, bytes) in numerals(text).filter(|(digits, _)| !digits.is_empty()) {
        // Fixed-width codes may be written with nothing between them.
        let width = match (radix, digits.len()) {
            (2, 22..) => 8,
            (8 | 10, 9..) => 3,
            (_, length) => length,
        };
        for (index, code) in digits.chunks(width).enumerate() {
            let start = bytes.end - digits.len() + index * width;
            let source = if index == 0 { bytes.start } else { start }..start + code.len();
            match number(code, radix) {
                Some(code) if wide == 1 => emit_character(code, source, emit),
                Some(code @ ..256) => emit(code as u8, source),
                _ => {}
            }
        }
    }
}

/// Leaves out each line's offset and its column of text.
fn hex_dump(text: &[u8], _: usize, emit: Emit<'_>) {
    for line in bytes_regex!(r"(?m-u)^[0-9a-fA-F]{6,8}:?(?: {1,2}[0-9a-fA-F]{2}\b| [0-9a-fA-F]{4}\b)+").find_iter(text)
    {
        for (digits, bytes) in numerals(line.as_bytes()).skip(1) {
            let source = line.start() + bytes.start..line.start() + bytes.end;
            digits.chunks(2).filter_map(|pair| number(pair, 16)).for_each(|byte| emit(byte as u8, source.clone()));
        }
    }
}
