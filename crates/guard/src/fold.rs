//! Text as a run of symbols, whatever its case, spacing, punctuation, accents and look-alike characters.
//!
//! Letters of every script fold onto 0 to 25, and digits onto 26 to 35. Ledgers store folded text, so a change to the
//! folding of a letter makes them forget the pieces that hold it.

use std::ops::Range;
use std::sync::OnceLock;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

pub(crate) const LETTERS: u8 = 26;
const NONE: u8 = u8::MAX;
/// How far apart the places are from which a symbol's origin can be found again.
const STEP: usize = 64;
const TABLE_BLOCK: usize = 256;

type Symbols = [u8; 3];

struct Entry {
    plain: Box<str>,
    symbols: Symbols,
}

static ASCII: [u8; 256] = {
    let (mut table, mut byte) = ([NONE; 256], 0_u8);
    while byte < 128 {
        if byte.is_ascii_alphabetic() {
            table[byte as usize] = byte.to_ascii_lowercase() - b'a';
        } else if byte.is_ascii_digit() {
            table[byte as usize] = byte - b'0' + LETTERS;
        }
        byte += 1;
    }
    table
};

/// Characters that take no room, some of which Unicode counts as letters.
pub(crate) fn is_invisible(character: char) -> bool {
    let is_accent = is_combining_mark(character) && !('\u{900}'..'\u{1ab0}').contains(&character);
    is_accent
        || matches!(
            character as u32,
            0xad | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x3164 | 0xfeff | 0xffa0
        )
        || matches!(character as u32, 0x200b..=0x200f | 0x202a..=0x202e | 0x2060..=0x206f | 0xe0000..=0xe0fff)
}

pub(crate) fn is_syllable_or_word(character: char) -> bool {
    matches!(character as u32, 0x3400..=0x9fff | 0xac00..=0xd7a3 | 0x20000..=0x323af)
}

/// The lower-case letters or digits that a reader sees in a character: Latin ones, if it looks like them.
pub(crate) fn plain(character: char) -> &'static str {
    &entry(character).plain
}

fn spell(character: char) -> String {
    let code = character as u32;
    let is_enclosed = matches!(code, 0x249c..=0x24e9 | 0x1f130..=0x1f189 | 0x1f1e6..=0x1f1ff);
    if is_invisible(character) || !(character.is_alphanumeric() || is_enclosed || is_combining_mark(character)) {
        return String::new();
    }
    if is_syllable_or_word(character) {
        return character.into();
    }
    let mut parts = Vec::new();
    decompose_compatible(character, |part| parts.extend((!is_invisible(part)).then_some(part)));
    // Roman numerals are numbering.
    parts.retain(|part| !character.is_numeric() || part.is_ascii_digit());
    let seen = |part: char| {
        let is_latin = matches!(part as u32, ..0x2b0 | 0x1d00..0x1f00 | 0xa720..0xa800) || is_enclosed;
        let spelt = if is_latin { any_ascii::any_ascii_char(part).to_owned() } else { latin_twin(part) };
        spelt.to_lowercase()
    };
    let seen: String = parts.into_iter().map(seen).collect();
    seen.chars().filter(|it| !it.is_ascii() || it.is_ascii_alphanumeric()).collect()
}

/// Both cases of a letter get one twin, except Greek's eta, nu and upsilon, whose cases look like different letters.
fn latin_twin(letter: char) -> String {
    let upper: String = letter.to_uppercase().collect();
    let (own, lower) = (letter.to_string(), upper.to_lowercase());
    let forms = ["ΗΝΥ".contains(letter).then_some(&own), Some(&lower), Some(&upper)];
    let twin = forms.into_iter().flatten().find_map(|form| {
        let skeleton: String = unicode_security::skeleton(form).collect();
        match skeleton.as_str() {
            "rn" => Some("m".to_owned()),
            "l" if *form == upper && upper != lower => Some("i".to_owned()),
            _ => (skeleton.len() == 1 && skeleton.as_bytes()[0].is_ascii_alphabetic()).then_some(skeleton),
        }
    });
    twin.unwrap_or(lower)
}

/// A character that says as much as several letters becomes several symbols, which read the same backwards.
fn fold(plain: &str) -> Symbols {
    let mut symbols = plain.chars().flat_map(|part| {
        let (low, high) = ((part as u32 % 26) as u8, (part as u32 / 26 % 26) as u8);
        match part {
            '\0'..='\x7f' => vec![ASCII[part as usize]],
            '\u{3040}'..='\u{30ff}' => vec![low, low],
            _ if is_syllable_or_word(part) => vec![low, high, low],
            _ => vec![low],
        }
    });
    std::array::from_fn(|_| symbols.next().unwrap_or(NONE))
}

/// The table is filled in as each script is first met.
fn entry(character: char) -> &'static Entry {
    const BLOCKS: usize = 0x32400 / TABLE_BLOCK;
    static TABLE: [OnceLock<Box<[Entry]>>; BLOCKS] = [const { OnceLock::new() }; BLOCKS];
    // The planes above hold no letters, and a table of them all would take 25 MB.
    let code = if character < '\u{32400}' { character as usize } else { 0 };
    let block = TABLE[code / TABLE_BLOCK].get_or_init(|| {
        let codes = (code - code % TABLE_BLOCK..).take(TABLE_BLOCK);
        let spelt = codes.map(|code| char::from_u32(code as u32).map(spell).unwrap_or_default());
        spelt.map(|plain| Entry { symbols: fold(&plain), plain: plain.into() }).collect()
    });
    &block[code % TABLE_BLOCK]
}

fn symbols_of(character: Option<char>) -> impl Iterator<Item = u8> {
    let symbols = match character {
        None => [NONE; 3],
        Some(ascii @ '\0'..='\x7f') => [ASCII[ascii as usize], NONE, NONE],
        Some(other) => entry(other).symbols,
    };
    symbols.into_iter().take_while(|symbol| *symbol != NONE)
}

/// Each symbol from `start` on, with the bytes of its character.
pub(crate) fn symbols(text: &[u8], mut start: usize) -> impl Iterator<Item = (u8, Range<usize>)> {
    let characters = std::iter::from_fn(move || {
        let (character, length) = bstr::decode_utf8(&text[start..]);
        start += length;
        (length > 0).then_some((character, start - length..start))
    });
    characters.flat_map(|(character, bytes)| symbols_of(character).map(move |symbol| (symbol, bytes.clone())))
}

pub(crate) fn letters(text: &[u8], start: usize) -> impl Iterator<Item = (u8, Range<usize>)> {
    symbols(text, start).filter(|(symbol, _)| *symbol < LETTERS)
}

/// The place `count` letters before the text's end, or its start.
pub(crate) fn letters_back(text: &[u8], mut count: usize) -> usize {
    let mut place = text.len();
    while place > 0 && count > 0 {
        let (character, length) = bstr::decode_last_utf8(&text[..place]);
        count = count.saturating_sub(symbols_of(character).filter(|symbol| *symbol < LETTERS).count());
        place -= length;
    }
    place
}

pub(crate) struct Folded<'a> {
    text: &'a [u8],
    pub symbols: Vec<u8>,
    /// The symbols without the digits, so that numbering between words hides nothing.
    pub letters: Vec<u8>,
    steps: Vec<Step>,
}

/// A place in the text, and how much came before it.
struct Step {
    place: usize,
    symbols: usize,
    letters: usize,
}

impl<'a> Folded<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        let (mut symbols, mut letters) = (Vec::with_capacity(text.len()), Vec::with_capacity(text.len()));
        let (mut steps, mut place) = (Vec::with_capacity(text.len() / STEP + 1), 0);
        while place < text.len() {
            steps.push(Step { place, symbols: symbols.len(), letters: letters.len() });
            let end = text.len().min(place + STEP);
            if text[place..end].is_ascii() {
                add_ascii(&text[place..end], &mut symbols, &mut letters);
                place = end;
            }
            while place < end {
                let plain = text[place..end].iter().take_while(|byte| !is_lead(byte)).count();
                if plain > 0 {
                    add_ascii(&text[place..place + plain], &mut symbols, &mut letters);
                    place += plain;
                    continue;
                }
                let (character, length) = bstr::decode_utf8(&text[place..]);
                for symbol in symbols_of(character) {
                    symbols.push(symbol);
                    letters.extend((symbol < LETTERS).then_some(symbol));
                }
                place += length;
            }
        }
        Self { text, symbols, letters, steps }
    }

    pub(crate) fn bytes_of_symbols(&self, range: Range<usize>) -> Range<usize> {
        self.bytes_of(range, NONE, |step| step.symbols)
    }

    pub(crate) fn bytes_of_letters(&self, range: Range<usize>) -> Range<usize> {
        self.bytes_of(range, LETTERS, |step| step.letters)
    }

    fn bytes_of(&self, range: Range<usize>, below: u8, before: fn(&Step) -> usize) -> Range<usize> {
        let [first, last] = [range.start, range.end - 1].map(|index| {
            let step = &self.steps[self.steps.partition_point(|step| before(step) <= index) - 1];
            let block = &self.text[step.place..self.text.len().min(step.place + STEP)];
            if block.is_ascii() {
                let mut counted = (step.place..).zip(block).filter(|(_, byte)| ASCII[usize::from(**byte)] < below);
                return counted.nth(index - before(step)).map_or(0..self.text.len(), |(place, _)| place..place + 1);
            }
            let mut counted = symbols(self.text, step.place).filter(|(symbol, _)| *symbol < below);
            counted.nth(index - before(step)).map_or(0..self.text.len(), |(_, bytes)| bytes)
        });
        first.start..last.end
    }
}

fn is_lead(byte: &u8) -> bool {
    (0xc2..=0xf4).contains(byte)
}

/// Without a branch for each byte: word lengths cannot be predicted. Bytes that start no character give nothing.
fn add_ascii(bytes: &[u8], symbols: &mut Vec<u8>, letters: &mut Vec<u8>) {
    let (mut kept, mut count) = ([0; STEP], 0);
    for byte in bytes {
        let symbol = ASCII[usize::from(*byte)];
        kept[count % STEP] = symbol;
        count += usize::from(symbol != NONE);
    }
    symbols.extend_from_slice(&kept[..count]);
    if bytes.iter().fold(false, |any, byte| any | byte.is_ascii_digit()) {
        for index in 0..std::mem::take(&mut count) {
            let symbol = kept[index % STEP];
            kept[count % STEP] = symbol;
            count += usize::from(symbol < LETTERS);
        }
    }
    letters.extend_from_slice(&kept[..count]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn disguised_letters_fold_like_plain_ones() {
        let fold = |text: &str| Folded::new(text.as_bytes()).letters;
        for disguised in ["MÓ-NÉY is 12", "Ｍｏｎｅｙ 𝐢𝐬", "МоΝеу\u{3164}І\u{200d}ѕ", "ᴍᴏɴᴇʏ Ⅳ ⓘ🆂", "mo\u{301}ney™ is"]
        {
            assert_eq!(fold(disguised), fold("moneyis"), "{disguised}");
        }
        let russian = "съешь же ещё этих мягких французских булок, да выпей чаю";
        assert_eq!(fold(&russian.to_uppercase()), fold(russian));
    }
}
