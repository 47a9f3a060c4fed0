//! Finds all that may need redacting in a text or a file. What is then redacted is for the pass to decide.

use std::ops::Range;

use super::Watch;
use super::corpus::{PIECE, Run};
use crate::fold::Folded;
use crate::unveil::{self, Hit};

/// Past this, the rest of the text is taken for a copy, so that memory stays bounded.
const MAX_HITS: usize = 500_000;
/// A match can run on by chance into the first or last letters of a neighbouring word.
const MAX_STRAY_LETTERS: usize = 3;

pub(super) enum Found {
    /// By their places in the corpus.
    Letters {
        places: Range<usize>,
        is_passage: bool,
    },
    Secret,
    Canary,
    Copy {
        source: usize,
    },
}

impl Watch {
    /// The hits that start at `from` or later, in order. What comes before is context, and must end outside any zone.
    pub(super) fn search_text(&self, text: &[u8], from: usize) -> Vec<Hit<Found>> {
        let mut hits = self.in_plain(text);
        hits.retain(|hit| hit.bytes.start >= from);
        let disguised = unveil::in_disguises(&text[from..], &mut |decoded| self.in_bytes(decoded));
        hits.extend(disguised.into_iter().map(|hit| hit.moved(from)));
        in_order(hits)
    }

    pub(super) fn search_file(&self, bytes: &[u8]) -> Vec<Hit<Found>> {
        in_order(unveil::in_file(bytes, &mut |decoded| self.in_bytes(decoded)))
    }

    fn in_bytes(&self, bytes: &[u8]) -> Vec<Hit<Found>> {
        let mut hits = self.in_plain(bytes);
        let copies = self.protected.assets.copied_in(bytes).filter(|(source, _)| !self.exempt.assets.contains(source));
        let copies = copies.filter(|(source, _)| self.protected.confirms_copy(*source, bytes));
        hits.extend(copies.map(|(source, place)| Hit::new(place, Found::Copy { source })));
        hits
    }

    fn in_plain(&self, text: &[u8]) -> Vec<Hit<Found>> {
        let (folded, mut hits) = (Folded::new(text), Vec::<Hit<Found>>::new());
        self.protected.corpus.find(&folded.letters, |run| match hits.get_mut(MAX_HITS) {
            Some(Hit { bytes, found: Some(Found::Letters { is_passage, .. }), .. }) => {
                (bytes.end, *is_passage) = (text.len(), true)
            }
            _ => self.add_run(&run, text, &folded, &mut hits),
        });
        self.secrets.find(&folded, |number, bytes| {
            hits.push(Hit::new(bytes, if number == 0 { Found::Canary } else { Found::Secret }))
        });
        hits
    }

    /// Adds the parts of the run that the customer does not have. It is a passage if they lack half of one.
    fn add_run(&self, run: &Run, text: &[u8], folded: &Folded<'_>, hits: &mut Vec<Hit<Found>>) {
        let corpus = &self.protected.corpus;
        let places = run.place..run.place + run.letters.len();
        let lacked: Vec<usize> = places.filter(|place| !self.exempt.letters.contains(corpus.id_at(*place))).collect();
        let passage = self.protected.part_of(corpus.id_at(run.place)).passage;
        let is_passage = run.letters.len() >= passage && lacked.len() * 2 >= passage;
        for part in lacked.chunk_by(|place, next| place + 1 == *next).filter(|part| is_passage || part.len() >= PIECE) {
            let start = run.letters.start + (part[0] - run.place);
            let bytes = whole_words(text, folded.bytes_of_letters(start..start + part.len()));
            let found = Found::Letters { places: part[0]..part[0] + part.len(), is_passage };
            hits.extend((!bytes.is_empty()).then(|| Hit::new(bytes, found)));
        }
    }
}

/// Longer hits first, so that one within another is seen to be covered.
fn in_order(mut hits: Vec<Hit<Found>>) -> Vec<Hit<Found>> {
    hits.sort_by_key(|hit| (hit.bytes.start, std::cmp::Reverse(hit.bytes.end)));
    hits
}

fn whole_words(text: &[u8], Range { mut start, mut end }: Range<usize>) -> Range<usize> {
    fn stray<'a>(outside: Option<&u8>, inwards: impl Iterator<Item = &'a u8> + Clone) -> usize {
        let letters = inwards.clone().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let gap = inwards.skip(letters).take_while(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).count();
        if outside.is_some_and(u8::is_ascii_alphabetic) && letters <= MAX_STRAY_LETTERS { letters + gap } else { 0 }
    }
    start += stray(text[..start].last(), text[start..end].iter());
    end -= stray(text.get(end), text[start..end].iter().rev());
    start..end
}
