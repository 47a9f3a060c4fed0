//! Searches through disguises: each way that a text might be encoded or packed is undone, and the result searched.

mod census;
mod codes;
mod escapes;
mod numerals;
mod packed;
mod pdf;
mod radix;
mod words;
pub(crate) mod zones;

use std::ops::Range;

use census::Census;
use packed::{Member, members};
pub(crate) use packed::{is_document, is_text};
pub(crate) use words::{leet, shift};
use zones::Zones;

/// Layers of any kind. Two encodings around a compressed archive make four.
const MAX_DEPTH: usize = 5;
/// The shortest secret.
const MIN_DECODED_BYTES: usize = 8;
const MIN_STRETCH_BYTES: usize = 12;
pub const QUICK_BYTES: usize = 1 << 10;
/// All that one file may always expand to, however small it is.
const FILE_ROOM: usize = 4 << 20;
/// What a file's members may earn on top. A spreadsheet packs small, and every decoder has to try its numbers.
const MEMBERS_ROOM: usize = 64 << 20;

pub(crate) struct Hit<T> {
    pub bytes: Range<usize>,
    /// `None` where something could not be read.
    pub found: Option<T>,
    /// Innermost first.
    pub layers: Vec<&'static str>,
}

impl<T> Hit<T> {
    pub(crate) fn new(bytes: Range<usize>, found: T) -> Self {
        Self { bytes, found: Some(found), layers: Vec::new() }
    }

    fn unread(bytes: Range<usize>) -> Self {
        Self { bytes, found: None, layers: Vec::new() }
    }

    pub(crate) fn moved(self, by: usize) -> Self {
        Self { bytes: self.bytes.start + by..self.bytes.end + by, ..self }
    }
}

/// Takes each decoded byte, with the bytes that it came from.
type Emit<'a> = &'a mut dyn FnMut(u8, Range<usize>);

#[derive(Clone, Copy)]
struct Decoder {
    name: &'static str,
    decode: fn(&[u8], usize, Emit<'_>),
    /// How many alignments or readings to try. Each is passed to `decode`.
    variants: usize,
    suits: fn(&Census) -> bool,
    then: Then,
}

/// What is done with a decoder's result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Then {
    Search,
    SearchAndDecode,
    /// It may be anything, compressed data too.
    OpenAsBytes,
    /// The search itself sees through this disguise, unless an encoding is under it.
    Decode,
}

const FOR_ESCAPES: [Decoder; 3] = [escapes::ESCAPES, escapes::MARKUP, numerals::NUMERALS];
const FOR_CHAINS: [Decoder; 13] = [
    radix::BASE64,
    radix::BASE32,
    radix::HEX,
    codes::HEX_DUMP,
    codes::HEX,
    codes::DECIMAL,
    codes::OCTAL,
    codes::BINARY,
    codes::DIGITS,
    words::LEET,
    words::LABELS,
    words::REVERSED,
    words::ROT13,
];

/// Finds things in one plain text.
pub(crate) type Search<'a, T> = &'a mut dyn FnMut(&[u8]) -> Vec<Hit<T>>;

/// Searches what `text` decodes to, but not `text` itself. Each zone stands alone, so a stream can be cut between them.
pub(crate) fn in_disguises<T>(text: &[u8], search: Search<'_, T>) -> Vec<Hit<T>> {
    Unveiler { search, room: 0, spare: 0, depth: 0, is_turned: false }.in_zones(text)
}

/// Searches a file, what it decodes to, and all that is packed in it.
pub(crate) fn in_file<T>(bytes: &[u8], search: Search<'_, T>) -> Vec<Hit<T>> {
    Unveiler { search, room: FILE_ROOM + room_for(bytes.len()), spare: MEMBERS_ROOM, depth: 1, is_turned: false }
        .in_file(bytes)
}

/// Whether searching it takes less time than waking another thread: it is short, with nothing to decode or unpack.
pub fn is_quick_to_read(text: &str) -> bool {
    let has_no_zones = |zones: Zones| zones.escaped.is_empty() && !zones.chains.iter().any(|chain| chain.is_dense);
    text.len() <= QUICK_BYTES
        && is_text(text.as_bytes())
        && packed::next_signature(text.as_bytes(), 0).is_none()
        && has_no_zones(Zones::of(text.as_bytes()))
}

/// The words of a document or an archive, without markup.
pub(crate) fn texts_within(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut room = FILE_ROOM + room_for(bytes.len());
    if bytes.starts_with(b"%PDF-") {
        return Vec::from_iter(pdf::page_text(bytes, &mut room));
    }
    let is_office = is_document(bytes);
    let members = members(bytes, &mut room).into_iter().filter(|member| !(is_office && member.is_boilerplate(bytes)));
    let texts = members.filter_map(|member| member.content).filter(|it| is_text(it));
    texts.map(|text| if text.starts_with(b"<") { escapes::MARKUP.run(&text, 0) } else { text.into() }).collect()
}

/// A text's numbers, as the search will be shown them.
pub(crate) fn digits_as_letters(text: &[u8]) -> Vec<u8> {
    codes::DIGITS.run(text, 0)
}

/// Each with its start. A wrong guess at an encoding gives noise, in which long stretches without controls are rare.
pub(crate) fn stretches_of_text(bytes: &[u8]) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    bytes.utf8_chunks().filter_map(move |chunk| {
        let (start, text) = (next, chunk.valid());
        next += text.len() + chunk.invalid().len();
        let is_odd = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        (text.len() >= MIN_STRETCH_BYTES && text.bytes().filter(is_odd).count() * 4 < text.len())
            .then_some((start, text))
    })
}

/// The most bytes that may be decoded from this many. It keeps the cost linear, whatever is nested.
fn room_for(length: usize) -> usize {
    length * 64 + (length * 192).min(512 << 20)
}

impl Decoder {
    fn run(&self, text: &[u8], variant: usize) -> Vec<u8> {
        let mut decoded = Vec::with_capacity(text.len());
        (self.decode)(text, variant, &mut |byte, _| decoded.push(byte));
        decoded
    }

    /// Decodes again to learn where the hits came from, since hits are rare and a map is large.
    fn trace_back<T>(&self, text: &[u8], variant: usize, hits: &mut [Hit<T>]) {
        let mut wanted: Vec<usize> = hits.iter().flat_map(|hit| [hit.bytes.start, hit.bytes.end - 1]).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let (mut sources, mut index) = (Vec::new(), 0);
        (self.decode)(text, variant, &mut |_, source| {
            sources.extend((wanted.get(sources.len()) == Some(&index)).then_some(source));
            index += 1;
        });
        for hit in hits {
            let [first, last] =
                [hit.bytes.start, hit.bytes.end - 1].map(|at| &sources[wanted.partition_point(|it| *it < at)]);
            hit.bytes = first.start.min(last.start)..first.end.max(last.end);
            hit.layers.push(self.name);
        }
    }
}

struct Unveiler<'a, T> {
    search: Search<'a, T>,
    room: usize,
    /// What members may still add to the room.
    spare: usize,
    depth: usize,
    /// Reversing or rotating twice would only go round in circles.
    is_turned: bool,
}

impl<T> Unveiler<'_, T> {
    fn in_zones(&mut self, text: &[u8]) -> Vec<Hit<T>> {
        let Zones { escaped, chains } = Zones::of(text);
        let chains = chains.into_iter().filter(|chain| chain.is_dense).map(|chain| (chain.bytes, &FOR_CHAINS[..]));
        let mut hits = Vec::new();
        for (bytes, decoders) in escaped.into_iter().map(|zone| (zone, &FOR_ESCAPES[..])).chain(chains) {
            if self.depth == 0 {
                self.room = room_for(bytes.len());
            }
            let (zone, census) = (&text[bytes.clone()], Census::of(&text[bytes.clone()]));
            for decoder in decoders.iter().filter(|decoder| (decoder.suits)(&census)) {
                for variant in 0..decoder.variants {
                    hits.extend(self.through(decoder, variant, zone).into_iter().map(|hit| hit.moved(bytes.start)));
                }
            }
        }
        hits
    }

    fn through(&mut self, decoder: &Decoder, variant: usize, zone: &[u8]) -> Vec<Hit<T>> {
        let turns = decoder.then == Then::Decode;
        if turns && self.is_turned {
            return Vec::new();
        }
        let Some(room) = self.room.checked_sub(zone.len()) else { return vec![Hit::unread(0..zone.len())] };
        self.room = room;
        let decoded = decoder.run(zone, variant);
        if decoded.len() < MIN_DECODED_BYTES || decoded == zone {
            return Vec::new();
        }
        let was_turned = self.is_turned;
        (self.depth, self.is_turned) = (self.depth + 1, was_turned || turns);
        let mut hits = if turns { Vec::new() } else { (self.search)(&decoded) };
        match decoder.then {
            Then::Search => {}
            _ if self.depth > MAX_DEPTH => {}
            Then::SearchAndDecode | Then::Decode => hits.extend(self.in_zones(&decoded)),
            Then::OpenAsBytes => hits.extend(self.below_bytes(&decoded)),
        }
        (self.depth, self.is_turned) = (self.depth - 1, was_turned);
        if !hits.is_empty() {
            decoder.trace_back(zone, variant, &mut hits);
        }
        hits
    }

    fn below_bytes(&mut self, bytes: &[u8]) -> Vec<Hit<T>> {
        let mut hits = Vec::new();
        for (start, text) in stretches_of_text(bytes) {
            hits.extend(self.in_zones(text.as_bytes()).into_iter().map(|hit| hit.moved(start)));
        }
        for Member { kind, bytes, content, is_whole } in members(bytes, &mut self.room) {
            let earned = content.as_deref().filter(|it| is_text(it)).map_or(0, |it| room_for(it.len())).min(self.spare);
            (self.room, self.spare, self.depth) = (self.room + earned, self.spare - earned, self.depth + 1);
            let inner = content.filter(|_| self.depth <= MAX_DEPTH).map(|content| self.in_file(&content));
            self.depth -= 1;
            let unread = (inner.is_none() || !is_whole).then(|| Hit::unread(0..0));
            for mut hit in inner.into_iter().flatten().chain(unread) {
                hit.layers.push(kind);
                hits.push(Hit { bytes: bytes.clone(), ..hit });
            }
        }
        hits
    }

    fn in_file(&mut self, bytes: &[u8]) -> Vec<Hit<T>> {
        let mut hits = (self.search)(bytes);
        hits.extend(self.below_bytes(bytes));
        if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(bytes).filter(|_| !is_text(bytes)) {
            let text = encoding.decode(bytes).0.replace('\0', "");
            hits.extend(self.in_file(text.as_bytes()).into_iter().map(|hit| Hit { bytes: 0..bytes.len(), ..hit }));
        } else if !is_text(bytes) && !packed::is_container(bytes) {
            hits.push(Hit::unread(0..bytes.len()));
        }
        hits
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DISGUISES;

    #[test]
    fn a_text_that_is_quick_to_read_is_searched_once() {
        let sentence = "Escalate an alert when the host is a domain controller and three logins have failed";
        let disguised = DISGUISES.iter().map(|(_, disguise)| disguise(sentence));
        let texts = disguised.chain(["an x^2 term".to_owned(), "a %PDF- file".to_owned()]);
        for text in texts.filter(|text| is_quick_to_read(text)) {
            let mut searches = 0;
            let hits = in_file(text.as_bytes(), &mut |_| -> Vec<Hit<()>> {
                searches += 1;
                Vec::new()
            });
            assert_eq!((searches, hits.len()), (1, 0), "{text}");
        }
        assert!(is_quick_to_read(sentence));
        assert!(!is_quick_to_read(&sentence.repeat(20)));
    }
}
