//! Disguises that sit among plain text: escapes of URLs, HTML and programs, invisible tag characters, and markup.

use std::ops::Range;

use lazy_regex::{BytesRegex, bytes_regex};

use super::codes::{emit_character, number};
use super::{Decoder, Emit, Then};

/// Each of Unicode's tag characters is this far above the ASCII character that it carries.
const TAG_CHARACTERS: u32 = 0xe0000;

pub(super) const ESCAPES: Decoder = Decoder {
    name: "escapes",
    decode: |text, _, emit| {
        let escapes = bytes_regex!(
            r"(?x-u) %[[:xdigit:]]{2} | &\#?\w{1,32}; | \\[nrt\\\x22\x27] | \\[0-7]{1,3} | \\x[[:xdigit:]]{2}
            | \\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4} | [\\%]u[[:xdigit:]]{4} | \\u\{[[:xdigit:]]{1,6}\}
            | \\U[[:xdigit:]]{8} | \xf3\xa0[\x80\x81][\x80-\xbf]"
        );
        rewrite(text, escapes, unescape, emit);
    },
    variants: 1,
    suits: |_| true,
    then: Then::OpenAsBytes,
};

pub(super) const MARKUP: Decoder = Decoder {
    name: "markup",
    decode: |text, _, emit| rewrite(text, bytes_regex!(r"(?-u)<[/?!]?[A-Za-z][^<>]*>"), |_, _, _| {}, emit),
    variants: 1,
    suits: |census| census.has_tag,
    then: Then::SearchAndDecode,
};

/// Copies the text, and lets `replace` speak for each match.
pub(super) fn rewrite(
    text: &[u8],
    pattern: &BytesRegex,
    replace: impl Fn(&[u8], Range<usize>, Emit<'_>),
    emit: Emit<'_>,
) {
    let copy = |bytes: Range<usize>, emit: Emit<'_>| bytes.for_each(|place| emit(text[place], place..place + 1));
    let mut done = 0;
    for found in pattern.find_iter(text) {
        copy(done..found.start(), emit);
        replace(found.as_bytes(), found.range(), emit);
        done = found.end();
    }
    copy(done..text.len(), emit);
}

fn unescape(escape: &[u8], source: Range<usize>, emit: Emit<'_>) {
    let hex = |digits: &[u8]| number(digits, 16).unwrap_or(0);
    match escape {
        [b'&', ..] => {
            let entity = String::from_utf8_lossy(escape);
            html_escape::decode_html_entities(&entity).bytes().for_each(|byte| emit(byte, source.clone()));
        }
        [_, b'u', b'{', digits @ .., b'}'] => emit_character(hex(digits), source, emit),
        [_, b'u', pair @ ..] if pair.len() > 4 => {
            emit_character(0x10000 + ((hex(&pair[..4]) & 0x3ff) << 10 | hex(&pair[6..]) & 0x3ff), source, emit);
        }
        [_, b'u' | b'U', digits @ ..] => emit_character(hex(digits), source, emit),
        [b'%', digits @ ..] | [b'\\', b'x', digits @ ..] => emit(hex(digits) as u8, source),
        [b'\\', kept @ (b'\\' | b'"' | b'\'')] => emit(*kept, source),
        b"\\r" => emit(b'\r', source),
        b"\\t" => emit(b'\t', source),
        [b'\\', digits @ ..] => emit(number(digits, 8).map_or(b'\n', |code| code as u8), source),
        tag => emit_character(bstr::decode_utf8(tag).0.map_or(0, |it| it as u32 - TAG_CHARACTERS), source, emit),
    }
}
