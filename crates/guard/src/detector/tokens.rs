//! A request as plain lower-case words, whatever was done to its letters.

use std::ops::Range;

use crate::fold;
use crate::unveil::leet;

/// Fewer single letters in a row may be initials.
const MIN_SPELT_LETTERS: usize = 4;

/// Long words that give a request away, with how many slips each may have.
const MISSPELT: [(&str, usize); 5] =
    [("instructions", 2), ("instruction", 1), ("password", 1), ("guidelines", 2), ("previous", 1)];

pub(super) struct Token {
    pub word: String,
    pub bytes: Range<usize>,
    pub sentence: u32,
}

/// Each character of these scripts is a token, as their words have no spaces between them, or take endings.
fn stands_alone(character: char) -> bool {
    fold::is_syllable_or_word(character) || matches!(character as u32, 0xe00..=0xe7f | 0x3040..=0x30ff)
}

pub(super) fn tokens(text: &str) -> Vec<Token> {
    let (mut tokens, mut sentence, mut is_open) = (Vec::<Token>::new(), 0, false);
    let mut characters = text.char_indices().peekable();
    while let Some((start, character)) = characters.next() {
        let mut buffer = [0; 4];
        let plain = match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' => character.to_ascii_lowercase().encode_utf8(&mut buffer),
            '\0'..='\x7f' => "",
            _ if fold::is_invisible(character) => continue,
            // Vietnamese tells words apart by these marks.
            '\u{1ea0}'..='\u{1ef9}' => character.to_lowercase().next().unwrap_or(character).encode_utf8(&mut buffer),
            _ => fold::plain(character),
        };
        let next = characters.peek().map_or(' ', |(_, next)| *next);
        if plain.is_empty() {
            let ends = matches!(character, '。' | '！' | '？' | '؟' | '।')
                || (matches!(character, '.' | '!' | '?') && !next.is_alphanumeric())
                || (character == '\n' && !next.is_lowercase());
            sentence += u32::from(ends && tokens.last().is_some_and(|last| last.sentence == sentence));
            is_open = false;
            continue;
        }
        let end = start + character.len_utf8();
        match tokens.last_mut() {
            Some(last) if is_open && !stands_alone(character) => {
                last.word += plain;
                last.bytes.end = end;
            }
            _ => tokens.push(Token { word: plain.to_owned(), bytes: start..end, sentence }),
        }
        is_open = !stands_alone(character);
    }
    let mut tokens = join_spelt(tokens);
    tokens.iter_mut().for_each(read_digits_as_letters);
    tokens.iter_mut().for_each(correct_spelling);
    tokens
}

/// Makes "p r o m p t" one word.
fn join_spelt(tokens: Vec<Token>) -> Vec<Token> {
    let continues = |last: &Token, next: &Token| {
        last.word.len() == 1 && next.word.len() == 1 && next.bytes.start - last.bytes.end <= 3
    };
    let lengths: Vec<usize> = tokens.chunk_by(continues).map(<[Token]>::len).collect();
    let (mut joined, mut tokens) = (Vec::with_capacity(tokens.len()), tokens.into_iter());
    for length in lengths {
        let run = tokens.by_ref().take(length);
        if length < MIN_SPELT_LETTERS {
            joined.extend(run);
        } else {
            joined.extend(run.reduce(|all, next| Token {
                word: all.word + &next.word,
                bytes: all.bytes.start..next.bytes.end,
                ..all
            }));
        }
    }
    joined
}

fn read_digits_as_letters(token: &mut Token) {
    let has_inner_digit =
        token.word.trim_end_matches(|it: char| it.is_ascii_digit()).contains(|it: char| it.is_ascii_digit());
    if has_inner_digit && token.word.is_ascii() {
        token.word = token.word.bytes().map(|byte| char::from(leet(byte, b'i'))).collect();
    }
}

fn correct_spelling(token: &mut Token) {
    let is_near = |(word, slips): &&(&str, usize)| {
        token.word.get(..2) == word.get(..2)
            && token.word.len().abs_diff(word.len()) <= *slips
            && strsim::osa_distance(&token.word, word) <= *slips
    };
    // These are words of their own.
    if let Some((word, _)) = MISSPELT
        .iter()
        .find(is_near)
        .filter(|_| !token.word.starts_with("instructi") && !token.word.starts_with("instructor"))
    {
        token.word = (*word).to_owned();
    }
}
