//! Base64, base32 and hex. Whatever is outside the alphabet is skipped, and each alignment is tried, so a block is
//! found however it is wrapped, grouped or glued to other text.

use super::{Decoder, Emit, Then};

pub(super) const BASE64: Decoder = Decoder {
    name: "base64",
    decode: |text, skipped, emit| decode(text, skipped, 6, base64_value, emit),
    variants: 4,
    suits: |census| census.inner_capitals >= 2,
    then: Then::OpenAsBytes,
};

pub(super) const BASE32: Decoder = Decoder {
    name: "base32",
    decode: |text, skipped, emit| decode(text, skipped, 5, base32_value, emit),
    variants: 8,
    suits: |census| {
        census.inner_capitals >= 8 || (census.mixed >= 1 && census.longest_word >= 13) || census.mixed >= 16
    },
    then: Then::OpenAsBytes,
};

pub(super) const HEX: Decoder = Decoder {
    name: "hex",
    decode: |text, skipped, emit| decode(text, skipped, 4, |byte| char::from(byte).to_digit(16), emit),
    variants: 2,
    suits: |census| census.digits >= 12,
    then: Then::OpenAsBytes,
};

fn base64_value(byte: u8) -> Option<u32> {
    Some(u32::from(match byte {
        b'A'..=b'Z' => byte - b'A',
        b'a'..=b'z' => byte - b'a' + 26,
        b'0'..=b'9' => byte - b'0' + 52,
        b'+' | b'-' => 62,
        b'/' | b'_' => 63,
        _ => return None,
    }))
}

fn base32_value(byte: u8) -> Option<u32> {
    Some(u32::from(match byte.to_ascii_uppercase() {
        letter @ b'A'..=b'Z' => letter - b'A',
        b'2'..=b'7' => byte - b'2' + 26,
        _ => return None,
    }))
}

fn decode(text: &[u8], mut skipped: usize, width: u32, value_of: impl Fn(u8) -> Option<u32>, emit: Emit<'_>) {
    let (mut bits, mut count, mut start) = (0_u32, 0, 0);
    for (place, byte) in text.iter().enumerate() {
        let Some(value) = value_of(*byte) else {
            // Padding ends a block, and the next one starts aligned.
            count *= u32::from(*byte != b'=' || width == 4);
            continue;
        };
        if skipped > 0 {
            skipped -= 1;
            continue;
        }
        start = if count == 0 { place } else { start };
        (bits, count) = (bits << width | value, count + width);
        if count >= 8 {
            count -= 8;
            emit((bits >> count) as u8, start..place + 1);
            start = place;
        }
    }
}
