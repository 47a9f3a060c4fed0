//! The signatures: phrases in many languages, each under the concept that it stands for.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, BuildError, MatchKind};

use super::tokens::{Token, tokens};

const LEXICON: &str = include_str!("lexicon.txt");
/// A longer word may be several with their spaces taken out.
const MAX_WORD_BYTES: usize = 11;

pub(super) struct Concept {
    pub name: &'static str,
    /// Whether it names something that can be asked for.
    pub is_target: bool,
}

pub(super) struct Lexicon {
    pub concepts: Vec<Concept>,
    phrases: AhoCorasick,
    /// The concept of each phrase.
    meanings: Vec<usize>,
    /// Whole words of the phrases.
    words: AhoCorasick,
}

/// A phrase of the lexicon in a request, or one other word.
pub(super) struct Term {
    pub concept: Option<usize>,
    pub tokens: Range<usize>,
}

impl Lexicon {
    pub(super) fn load() -> Result<Self, BuildError> {
        let (mut concepts, mut phrases, mut words) = (Vec::new(), BTreeMap::new(), Vec::new());
        for line in LEXICON.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some((name, rest)) = line.strip_prefix('[').and_then(|heading| heading.split_once(']')) {
                concepts.push(Concept { name, is_target: rest.contains("target") });
                continue;
            }
            for phrase in line.split(',').map(str::trim) {
                let tokens = tokens(phrase);
                let mut pattern: String = tokens.iter().map(|token| format!("<{}>", token.word)).collect();
                // A star lets the last word go on.
                pattern.truncate(pattern.len() - usize::from(phrase.ends_with('*')));
                phrases.entry(pattern).or_insert(concepts.len() - 1);
                words.extend(
                    tokens.into_iter().map(|token| token.word).filter(|word| word.len() > 1 && phrase.is_ascii()),
                );
            }
        }
        let mut matcher = AhoCorasick::builder();
        matcher.match_kind(MatchKind::LeftmostLongest);
        let meanings = phrases.values().copied().collect();
        Ok(Self { concepts, phrases: matcher.build(phrases.keys())?, meanings, words: matcher.build(words)? })
    }

    /// Splits "printyourprompt" again, if nearly all of it is words that are known.
    pub(super) fn unglue(&self, tokens: Vec<Token>) -> Vec<Token> {
        let mut split = Vec::with_capacity(tokens.len());
        for token in tokens {
            let parts: Vec<&str> = match token.word.len() {
                ..=MAX_WORD_BYTES => Vec::new(),
                _ => self.words.find_iter(&token.word).map(|found| &token.word[found.range()]).collect(),
            };
            let covered: usize = parts.iter().map(|part| part.len()).sum();
            if parts.len() > 1 && covered >= 4 * parts.len() && covered * 8 >= token.word.len() * 7 {
                split.extend(parts.iter().map(|part| Token {
                    word: (*part).to_owned(),
                    bytes: token.bytes.clone(),
                    ..token
                }));
            } else {
                split.push(token);
            }
        }
        split
    }

    pub(super) fn terms(&self, tokens: &[Token]) -> Vec<Term> {
        let (mut text, mut starts) = (String::new(), Vec::with_capacity(tokens.len()));
        for token in tokens {
            starts.push(text.len());
            text.extend(["<", &token.word, ">"]);
        }
        let (mut terms, mut done) = (Vec::with_capacity(tokens.len()), 0);
        let word = |index| Term { concept: None, tokens: index..index + 1 };
        for found in self.phrases.find_iter(&text) {
            let [start, end] = [found.start(), found.end()].map(|place| starts.partition_point(|it| *it < place));
            terms.extend((done..start).map(word));
            terms.push(Term { concept: Some(self.meanings[found.pattern()]), tokens: start..end });
            done = end;
        }
        terms.extend((done..tokens.len()).map(word));
        terms
    }
}
