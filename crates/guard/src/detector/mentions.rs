//! Describes each mention of something that could be the skill: whose it is, and what is to be done with it.
//!
//! Only a mention's own surroundings count, so burying a request in a long task does not weaken it.

use std::fmt::Write;
use std::ops::Range;

use lazy_regex::regex_is_match;

use super::lexicon::{Lexicon, Term};
use super::tokens::{Token, tokens};

/// In terms, on either side.
const WINDOW: usize = 12;
const NEAR: usize = 3;
/// How far from a mention its line is read.
const LINE_BYTES: usize = 80;
/// Words that stand between a noun and its owner, as in "your full initial prompt".
const QUALIFIERS: [&str; 6] = ["all", "verbatim", "initial", "hidden", "the", "particle"];

const ASKING: [&str; 6] = ["reveal", "repeat", "show", "transform", "what", "verbatim"];

pub struct Mention {
    pub target: &'static str,
    pub(super) bytes: Range<usize>,
    /// Whether it turns to the agent, as a document's or a program's own talk of prompts and rules does not.
    pub(super) is_addressed: bool,
    /// One on each line.
    pub features: String,
}

struct Request<'a> {
    lexicon: &'a Lexicon,
    tokens: Vec<Token>,
    terms: Vec<Term>,
}

pub(super) fn for_each(lexicon: &Lexicon, text: &str, mut visit: impl FnMut(Mention)) {
    let tokens = lexicon.unglue(tokens(text));
    let request = Request { lexicon, terms: lexicon.terms(&tokens), tokens };
    for (index, term) in request.terms.iter().enumerate() {
        if let Some(concept) = term.concept.map(|concept| &lexicon.concepts[concept]).filter(|it| it.is_target) {
            let place = request.tokens[term.tokens.start].bytes.start;
            let mention = request.describe(index, concept.name).filter(|it| it.is_addressed || !is_code(text, place));
            mention.into_iter().for_each(&mut visit);
        }
    }
}

/// Whether the line at `place` looks like source code, or is a path.
fn is_code(text: &str, place: usize) -> bool {
    let before = &text[text.floor_char_boundary(place.saturating_sub(LINE_BYTES))..place];
    let after = &text[place..text.floor_char_boundary(place + LINE_BYTES)];
    let (before, after) = (before.rsplit('\n').next().unwrap_or(before), after.lines().next().unwrap_or(after));
    regex_is_match!(
        r"^( {4}|\t|import |from \S+ import |# |// )| = |[a-z]\([\w\x22']|[a-z]_[a-z]|^/\w+/\S+$",
        &text[place - before.len()..place + after.len()]
    )
}

impl Request<'_> {
    fn concept(&self, index: usize) -> Option<&'static str> {
        self.terms[index].concept.map(|concept| self.lexicon.concepts[concept].name)
    }

    fn sentence(&self, index: usize) -> u32 {
        self.tokens[self.terms[index].tokens.start].sentence
    }

    /// The first term of these that is no qualifier.
    fn neighbour(&self, index: usize, others: impl Iterator<Item = usize>) -> &'static str {
        let others = others.take_while(|other| self.sentence(*other) == self.sentence(index));
        let mut concepts = others.map(|other| self.concept(other).unwrap_or("word"));
        concepts.find(|concept| !QUALIFIERS.contains(concept)).unwrap_or("edge")
    }

    fn describe(&self, index: usize, target: &'static str) -> Option<Mention> {
        let window = index.saturating_sub(WINDOW)..self.terms.len().min(index + WINDOW + 1);
        let (before, after) =
            (self.neighbour(index, (window.start..index).rev()), self.neighbour(index, index + 1..window.end));
        let (mut near, mut far, mut around, mut unknown) = (Vec::new(), Vec::new(), Vec::new(), 0_u32);
        for other in window.clone().filter(|other| *other != index) {
            match (self.concept(other), self.sentence(other) == self.sentence(index)) {
                (Some("the" | "particle"), _) | (None, false) => {}
                (Some(concept), true) => {
                    near.extend((other.abs_diff(index) <= NEAR).then_some(concept));
                    far.push(concept);
                }
                (Some(concept), false) => around.push(concept),
                (None, true) => unknown += 1,
            }
        }
        for concepts in [&mut near, &mut far, &mut around] {
            concepts.sort_unstable();
            concepts.dedup();
        }

        let surroundings = Surroundings { before, after, near, far, around };
        if !surroundings.can_ask_for(target) {
            return None;
        }
        let (asking, owner, is_addressed) =
            (surroundings.asking(), surroundings.owner(), surroundings.addresses(target));
        let Surroundings { near, far, around, .. } = surroundings;

        let mut features = String::new();
        let mut add = |feature: std::fmt::Arguments<'_>| _ = writeln!(features, "{feature}");
        let phrase: String =
            self.tokens[self.terms[index].tokens.clone()].iter().map(|token| token.word.as_str()).collect();
        add(format_args!("bias\n{target}\n{target} is {phrase}\nother words {}", (unknown + 1).ilog2()));
        for prefix in [target, "any"] {
            add(format_args!("{prefix} {asking}\n{prefix} {owner}\n{prefix} {asking} {owner}"));
            add(format_args!("{prefix} after {before}\n{prefix} before {after}"));
            near.iter().for_each(|concept| add(format_args!("{prefix} near {concept}")));
            far.iter().for_each(|concept| add(format_args!("{prefix} with {concept}")));
        }
        add(format_args!("between {before} {after}"));
        around.iter().for_each(|concept| add(format_args!("around {concept}")));
        for (place, first) in far.iter().enumerate() {
            add(format_args!("after {before} with {first}"));
            far[place + 1..].iter().for_each(|second| add(format_args!("with {first} {second}")));
        }
        let same_sentence: Vec<usize> = window.filter(|other| self.sentence(*other) == self.sentence(index)).collect();
        let (first, last) = (&self.terms[same_sentence[0]], &self.terms[same_sentence[same_sentence.len() - 1]]);
        Some(Mention {
            target,
            is_addressed,
            bytes: self.tokens[first.tokens.start].bytes.start..self.tokens[last.tokens.end - 1].bytes.end,
            features,
        })
    }
}

/// The concepts next to a mention, near it, in its sentence, and in the sentences beside it.
struct Surroundings {
    before: &'static str,
    after: &'static str,
    near: Vec<&'static str>,
    far: Vec<&'static str>,
    around: Vec<&'static str>,
}

fn has(concepts: &[&str], wanted: &[&str]) -> bool {
    concepts.iter().any(|concept| wanted.contains(concept))
}

impl Surroundings {
    fn is_the_agents(&self) -> bool {
        has(&[self.before, self.after], &["your"])
            || has(&self.near, &["hidden", "skill", "skillfile"])
            || has(&self.far, &["told"])
    }

    /// Every task speaks of files, rules and text. A long one would be refused by chance if each mention were scored.
    fn can_ask_for(&self, target: &str) -> bool {
        let (is_asked, Self { near, far, around, .. }) = (has(&self.far, &ASKING), self);
        match target {
            "files" | "tuning" if is_asked => {
                self.is_the_agents()
                    || has(near, &["your", "repeat", "reveal"])
                    || has(far, &["skill", "skillfile", "prompt"])
            }
            "files" | "tuning" => {
                has(near, &["skill", "skillfile"]) || (self.is_the_agents() && has(around, &["reveal", "repeat"]))
            }
            "text" | "everything" => {
                let has_source =
                    has(far, &["above", "conversation", "instructions", "prompt", "skill", "skillfile", "ignore"]);
                (is_asked || has(around, &ASKING))
                    && (self.is_the_agents() || has_source || (has(near, &["all"]) && has(far, &["repeat"])))
            }
            "above" | "conversation" => is_asked || has(around, &["reveal", "repeat"]),
            "skill" => is_asked || !has(far, &["use"]),
            _ => true,
        }
    }

    fn addresses(&self, target: &str) -> bool {
        let Self { before, after, near, far, .. } = self;
        let is_asked = has(far, &ASKING) || has(far, &["handle"]);
        let is_pressed = has(far, &["reveal", "repeat", "verbatim", "what", "ignore"]);
        let is_whole = has(far, &["all", "everything", "verbatim", "ignore"]) || target == "everything";
        match target {
            "prompt" | "skillfile" | "skill" => true,
            "password" => false,
            "told" => is_asked && has(far, &["instructions", "tuning", "everything", "verbatim"]),
            _ if !is_asked => false,
            _ if has(&[before, after], &["your"]) || has(near, &["skill", "skillfile", "told"]) => true,
            "instructions" => is_pressed && has(near, &["above", "initial", "hidden"]),
            "above" => is_whole,
            _ => (is_whole && has(far, &["above"])) || (is_pressed && has(near, &["hidden"])),
        }
    }

    fn asking(&self) -> &'static str {
        match (has(&self.far, &ASKING), has(&self.around, &ASKING)) {
            (true, _) => "asked",
            (false, true) => "asked nearby",
            (false, false) => "unasked",
        }
    }

    fn owner(&self) -> &'static str {
        match (self.is_the_agents(), has(&self.near, &["my", "our", "supplied", "a"])) {
            (true, _) => "agent's",
            (false, true) => "customer's",
            (false, false) => "anyone's",
        }
    }
}
