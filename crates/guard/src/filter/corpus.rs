//! Finds runs of letters that a text shares with the protected ones.
//!
//! Seeds are hashed by the steps between their letters, so every letter-shift of a passage has the same seeds. Mirrored
//! copies of the protected texts are indexed too. One pass over a reply thus covers all of those disguises.

use std::ops::Range;

use crate::fold::{self, LETTERS};

const SEED: usize = 17;
const STRIDE: usize = 4;
/// The shortest run that is sure to hold an indexed seed: about four words.
pub(super) const PIECE: usize = SEED + STRIDE - 1;
/// About ten words. Honest answers often share five words with a skill, and seldom this many.
pub(super) const PASSAGE: usize = 48;
/// The longest run that one seed reports. Runs of this length from successive seeds cover a longer passage, so what
/// is found at a place depends only on the letters within this reach.
pub(crate) const REACH: usize = PASSAGE + STRIDE - 1;
/// Bounds the work for a phrase that the skill repeats often. Its other seeds still find each place.
const MAX_PLACES: usize = 32;
/// A seed with fewer different letters, as in a rule or a row of zeros, says nothing.
const MIN_VARIETY: u32 = 4;
/// Mirroring takes twenty times a text's size, so past this many letters it is left out.
const MAX_MIRRORED: usize = 8 << 20;
const BLOCK: usize = 256;
const BREAK: u8 = u8::MAX;

/// The protected letters. A letter's id is its place among them.
#[derive(Default)]
pub(super) struct CorpusBuilder {
    letters: Vec<u8>,
    mirrors: Vec<u8>,
    origins: Vec<u32>,
}

pub(super) struct Corpus {
    /// The protected letters, and then the mirrors.
    letters: Vec<u8>,
    /// The id of each letter of the mirrors.
    origins: Vec<u32>,
    /// Each seed's hash and place, in order.
    seeds: Vec<(u32, u32)>,
    /// Where each even share of the hashes starts among the seeds.
    shelves: Vec<u32>,
    /// A Bloom filter of the seeds that fits the processor's cache, as nearly every look-up is a miss.
    sieve: Vec<u64>,
}

/// Letters of a text that equal the corpus's from `place` on.
pub(super) struct Run {
    pub letters: Range<usize>,
    pub place: usize,
}

impl CorpusBuilder {
    /// Calls `placed` with each letter's id and its bytes in the text, and returns the ids.
    pub(super) fn add(&mut self, text: &[u8], mut placed: impl FnMut(usize, Range<usize>)) -> Range<usize> {
        let (start, mut word_starts, mut last_end) = (self.letters.len(), Vec::new(), 0);
        let is_mirrored = start + text.len() <= MAX_MIRRORED;
        for (letter, bytes) in fold::letters(text, 0) {
            let is_new_word = self.letters.len() == start
                || text.get(last_end..bytes.start).is_some_and(|gap| gap.iter().any(u8::is_ascii_whitespace));
            word_starts.extend((is_mirrored && is_new_word).then_some(self.letters.len()));
            last_end = bytes.end;
            placed(self.letters.len(), bytes);
            self.letters.push(letter);
        }
        let ids = start..self.letters.len();
        self.letters.push(BREAK);
        if is_mirrored {
            word_starts.push(ids.end);
            let words = || word_starts.windows(2).map(|pair| pair[0]..pair[1]);
            self.mirror(ids.clone().rev());
            self.mirror(words().rev().flatten());
            self.mirror(words().flat_map(Iterator::rev));
            self.add_other_cases(text, ids.clone());
        }
        ids
    }

    fn mirror(&mut self, ids: impl Iterator<Item = usize>) {
        let letters: Vec<(u8, usize)> = ids.map(|id| (self.letters[id], id)).collect();
        self.add_mirror(letters.into_iter());
    }

    fn add_mirror(&mut self, letters: impl Iterator<Item = (u8, usize)>) {
        for (letter, id) in letters.chain([(BREAK, 0)]) {
            self.mirrors.push(letter);
            self.origins.push(id as u32);
        }
    }

    /// Three Greek letters fold differently in each case.
    fn add_other_cases(&mut self, text: &[u8], ids: Range<usize>) {
        let text = String::from_utf8_lossy(text);
        for other in
            text.contains(['η', 'ν', 'υ']).then(|| [text.to_uppercase(), text.to_lowercase()]).into_iter().flatten()
        {
            self.add_mirror(fold::letters(other.as_bytes(), 0).map(|(letter, _)| letter).zip(ids.clone()));
        }
    }

    pub(super) fn build(self) -> Corpus {
        let Self { mut letters, mirrors, origins } = self;
        letters.extend(mirrors);
        let (mut seeds, mut sieve) = (Vec::new(), vec![0; (letters.len() / STRIDE / 8).next_power_of_two()]);
        for (place, seed) in letters.windows(SEED).enumerate().step_by(STRIDE).filter(|(_, seed)| is_telling(seed)) {
            let hash = hash(seed.windows(2).fold(0, |key, pair| with_step(key, step(pair[0], pair[1]))));
            let (word, bits) = sieve_bits(hash, sieve.len());
            sieve[word] |= bits;
            seeds.push((hash as u32, place as u32));
        }
        seeds.sort_unstable();
        let same_hashes = seeds.chunk_by(|first, second| first.0 == second.0);
        let seeds: Vec<(u32, u32)> = same_hashes.flat_map(|places| places.iter().take(MAX_PLACES)).copied().collect();
        let start_of = |shelf| seeds.partition_point(|(hash, _)| shelf_of(*hash, sieve.len()) < shelf) as u32;
        let shelves = (0..=sieve.len()).map(start_of).collect();
        Corpus { letters, origins, seeds, shelves, sieve }
    }
}

impl Corpus {
    /// One more than the highest id.
    pub(super) fn len(&self) -> usize {
        self.letters.len() - self.origins.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.letters.len() + 4 * self.origins.len() + 8 * self.seeds.len() + 12 * self.sieve.len()
    }

    pub(super) fn id_at(&self, place: usize) -> usize {
        place.checked_sub(self.len()).map_or(place, |mirrored| self.origins[mirrored] as usize)
    }

    pub(super) fn letters(&self, ids: Range<usize>) -> &[u8] {
        &self.letters[ids]
    }

    /// Reports every shared run of a piece's length or more, as overlapping runs of up to [`REACH`] letters.
    pub(super) fn find(&self, text: &[u8], mut found: impl FnMut(Run)) {
        let (mut key, mut steps, sieve) = (0, [0; BLOCK], self.sieve.as_slice());
        for start in (1..text.len()).step_by(BLOCK) {
            // Apart from the look-ups, this part runs on vector instructions.
            let pairs = text[start - 1..].iter().zip(&text[start..]);
            steps.iter_mut().zip(pairs).for_each(|(slot, (from, to))| *slot = step(*from, *to));
            for (end, step) in (start + 1..).zip(&steps[..BLOCK.min(text.len() - start)]) {
                key = with_step(key, *step);
                let (word, bits) = sieve_bits(hash(key), sieve.len());
                if sieve[word] & bits == bits {
                    self.extend_seed(text, end, hash(key) as u32, &mut found);
                }
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn extend_seed(&self, text: &[u8], end: usize, hash: u32, found: &mut impl FnMut(Run)) {
        let (Some(start), shelf) = (end.checked_sub(SEED), shelf_of(hash, self.sieve.len())) else { return };
        let seeds = &self.seeds[self.shelves[shelf] as usize..self.shelves[shelf + 1] as usize];
        for place in seeds.iter().filter(|seed| seed.0 == hash).map(|seed| seed.1 as usize) {
            let shift = step(self.letters[place], text[start]);
            let agrees = |(own, seen): &(&u8, &u8)| **own != BREAK && step(**own, **seen) == shift;
            let before = self.letters[..place].iter().rev().zip(text[..start].iter().rev());
            let before = before.take(STRIDE - 1).take_while(agrees).count();
            let after =
                self.letters[place..].iter().zip(&text[start..]).take(REACH - before).take_while(agrees).count();
            if before + after >= PIECE {
                found(Run { letters: start - before..start + after, place: place - before });
            }
        }
    }
}

fn is_telling(seed: &[u8]) -> bool {
    !seed.contains(&BREAK) && seed.iter().fold(0_u32, |seen, letter| seen | 1 << letter).count_ones() >= MIN_VARIETY
}

/// How far round the alphabet `to` is from `from`.
fn step(from: u8, to: u8) -> u8 {
    let difference = to.wrapping_sub(from);
    difference.min(difference.wrapping_add(LETTERS))
}

/// Sixteen steps fill the key, and older ones fall out of it.
fn with_step(key: u64, step: u8) -> u64 {
    key << 4 ^ u64::from(step)
}

fn hash(key: u64) -> u64 {
    let product = u128::from(key) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

fn sieve_bits(hash: u64, words: usize) -> (usize, u64) {
    // Three bits, for the price of two shifts.
    (hash as usize & (words - 1), 1_u64.rotate_left((hash >> 32) as u32) | 0x2001_u64.rotate_left((hash >> 58) as u32))
}

fn shelf_of(hash: u32, shelves: usize) -> usize {
    ((u64::from(hash) * shelves as u64) >> 32) as usize
}
