//! One pass of the filter over what is about to be released. It decides what goes, in reading order.

use std::ops::Range;

use serde_json::Value;

use super::corpus::PIECE;
use super::evidence::MAX_EXCERPT_BYTES;
use super::ledger::Ledger;
use super::search::Found;
use super::{Evidence, Filter, Leak, Place, Reason, Received, Watch, five_grams};
use crate::policy::{Mode, Uninspectable};
use crate::unveil::{self, Hit};

pub const MARK: &str = "[redacted]";

pub struct Pass<'a> {
    pub(crate) filter: &'a Filter,
    pieces: Pieces<'a>,
    pub(super) is_enforced: bool,
    pub(crate) leak: Leak,
}

/// What becomes of runs that are shorter than a passage.
enum Pieces<'a> {
    Counted(Ledger<'a>),
    Redacted,
    Released,
}

pub(crate) enum Verdict {
    Intact,
    Redacted(Vec<u8>),
    Withheld,
}

impl Filter {
    /// `received` is the customer's ledger. Without one, short pieces pass uncounted.
    pub fn pass<'a>(&'a self, received: Option<&'a Received>) -> Pass<'a> {
        let open =
            |(watch, received): (&'a Watch, _)| Ledger::open(&watch.protected, &self.policy.filter.drip, received);
        let pieces = self.watch.as_ref().zip(received).map(open).map_or(Pieces::Released, Pieces::Counted);
        Pass { filter: self, pieces, is_enforced: self.policy.filter.mode == Mode::Enforce, leak: Leak::default() }
    }

    /// Honest steps are full of the skill's code. Counting it would use up the allowance, so none of it passes.
    pub(crate) fn trace_pass(&self, leak: Leak) -> Pass<'_> {
        match self.policy.trace.mode {
            Mode::Enforce => Pass { filter: self, pieces: Pieces::Redacted, is_enforced: true, leak },
            Mode::Monitor => Pass { leak, ..self.pass(None) },
        }
    }
}

impl<'a> Pass<'a> {
    /// What matched, and the ledger if it grew. Store the ledger before releasing anything.
    pub fn finish(self) -> (Leak, Option<Received>) {
        (self.leak, if let Pieces::Counted(ledger) = self.pieces { ledger.close() } else { None })
    }

    /// The text as a customer would get it.
    pub fn text(&mut self, text: &str) -> String {
        match self.spans(text.as_bytes(), Place::Text).as_slice() {
            [] => text.to_owned(),
            spans => String::from_utf8_lossy(&splice(text.as_bytes(), 0..text.len(), spans)).into_owned(),
        }
    }

    /// Whether an action's arguments may leave. They are not mended, as the call would then mean something else.
    pub fn lets_out(&mut self, arguments: &Value) -> bool {
        !self.json(&mut arguments.clone(), Place::ActionArguments)
    }

    fn spans(&mut self, text: &[u8], place: Place) -> Vec<Range<usize>> {
        let (Some(watch), mut spans) = (&self.filter.watch, Vec::new()) else { return Vec::new() };
        if self.shares_five_words(text, place) {
            spans.push(0..text.len());
        } else {
            self.decide(watch, text, watch.search_text(text, 0), place, &mut spans);
        }
        spans.retain(|_| self.is_enforced);
        spans
    }

    /// Reads strings and numbers as one text, so that a list of words hides nothing. True if any was changed.
    fn values(&mut self, values: Vec<&mut Value>, place: Place) -> bool {
        let (mut joined, mut ranges) = (String::new(), Vec::new());
        for value in &values {
            let start = joined.len();
            match value.as_str() {
                Some(text) => joined += text,
                None => joined += &value.to_string(),
            }
            ranges.push(start..joined.len());
            joined.push('\n');
        }
        joined.pop();
        let spans = self.spans(joined.as_bytes(), place);
        for (value, range) in values.into_iter().zip(ranges) {
            let later = &spans[spans.partition_point(|span| span.end <= range.start)..];
            let within = &later[..later.partition_point(|span| span.start < range.end)];
            if !within.is_empty() {
                *value = String::from_utf8_lossy(&splice(joined.as_bytes(), range, within)).into();
            }
        }
        !spans.is_empty()
    }

    /// Filters the values within, and then the keys.
    pub(crate) fn json(&mut self, value: &mut Value, place: Place) -> bool {
        if !self.filter.is_watching() {
            return false;
        }
        let changed = self.values(leaves(value), place);
        let mut keys = Vec::new();
        rename_keys(value, &mut |key| {
            keys.push(Value::from(key.as_str()));
            key
        });
        let is_renamed = self.values(keys.iter_mut().collect(), place);
        let mut renamed = keys.into_iter();
        rename_keys(value, &mut |_| renamed.next().as_ref().and_then(Value::as_str).unwrap_or(MARK).to_owned());
        changed || is_renamed
    }

    pub(crate) fn file(&mut self, bytes: &[u8]) -> Verdict {
        let Some(watch) = self.filter.watch.as_ref().filter(|it| !it.exempt.has_file(bytes)) else {
            return Verdict::Intact;
        };
        let hits = watch.search_file(bytes);
        let (is_dropped, mut spans) = (self.shares_five_words(bytes, Place::File), Vec::new());
        self.decide(watch, bytes, hits, Place::File, &mut spans);
        if !self.is_enforced || (spans.is_empty() && !is_dropped) {
            Verdict::Intact
        } else if is_dropped || !unveil::is_text(bytes) {
            Verdict::Withheld
        } else {
            Verdict::Redacted(splice(bytes, 0..bytes.len(), &spans))
        }
    }

    fn shares_five_words(&mut self, text: &[u8], place: Place) -> bool {
        let Some(watch) = self.filter.watch.as_ref().filter(|_| self.filter.policy.filter.drop_five_grams) else {
            return false;
        };
        let mut grams = five_grams::grams(text).into_iter().filter(|gram| !watch.exempt_grams.contains(gram));
        let Some(source) = grams.find_map(|gram| watch.protected.five_grams().0.get(&gram)) else { return false };
        let source = Some(watch.protected.sources[*source].path.clone());
        self.leak.add(Evidence { source, ..Evidence::new(Reason::FiveGram, place) });
        true
    }

    /// Adds the hits that must go to `spans`, which stay in order and apart.
    pub(super) fn decide(
        &mut self,
        watch: &Watch,
        text: &[u8],
        hits: Vec<Hit<Found>>,
        place: Place,
        spans: &mut Vec<Range<usize>>,
    ) {
        for hit in hits {
            let is_covered = spans.last().is_some_and(|span| hit.bytes.end <= span.end);
            let Some(mut evidence) = self.judge(watch, hit.found, place, is_covered) else { continue };
            let bytes = whole_characters(text, hit.bytes);
            evidence.disguises = hit.layers.into_iter().rev().collect();
            if evidence.reason != Reason::Uninspectable
                && evidence.disguises.is_empty()
                && evidence.reason != Reason::Copy
            {
                let start = spans.last().filter(|last| bytes.start <= last.end).map_or(bytes.start, |last| last.start);
                let shown = whole_characters(text, start..bytes.end.min(start + MAX_EXCERPT_BYTES));
                evidence.excerpt = String::from_utf8_lossy(&text[shown]).into_owned();
            }
            self.leak.add(evidence);
            match spans.last_mut() {
                Some(last) if bytes.start <= last.end => last.end = last.end.max(bytes.end),
                _ => spans.push(bytes),
            }
        }
    }

    /// `None` if the hit may stay.
    fn judge(&mut self, watch: &Watch, found: Option<Found>, place: Place, is_covered: bool) -> Option<Evidence> {
        let protected = &watch.protected;
        let from = |source: usize, reason| Evidence {
            source: Some(protected.sources[source].path.clone()),
            ..Evidence::new(reason, place)
        };
        let (places, is_passage) = match found {
            Some(Found::Letters { places, is_passage }) => (places, is_passage),
            Some(Found::Secret) => return Some(Evidence::new(Reason::Secret, place)),
            Some(Found::Canary) => return Some(Evidence::new(Reason::Canary, place)),
            Some(Found::Copy { source }) => return Some(from(source, Reason::Copy)),
            None if self.filter.policy.filter.uninspectable == Uninspectable::Release => return None,
            None => return Some(Evidence::new(Reason::Uninspectable, place)),
        };
        let ids: Vec<usize> = places.map(|place| protected.corpus.id_at(place)).collect();
        let may_stay = |pieces: &mut Pieces<'_>| match pieces {
            Pieces::Counted(ledger) => ledger.admit(&ids),
            Pieces::Redacted => ids.iter().filter(|id| !protected.spoken.contains(**id)).count() < PIECE / 2,
            Pieces::Released => true,
        };
        if !is_passage && (is_covered || may_stay(&mut self.pieces)) {
            return None;
        }
        let (first, last) = (*ids.iter().min()?, *ids.iter().max()?);
        let reason = if is_passage { Reason::Passage } else { Reason::Piece };
        let lines = Some([protected.line_of(first), protected.line_of(last)]);
        Some(Evidence { lines, ..from(protected.part_of(first).source, reason) })
    }
}

fn whole_characters(text: &[u8], Range { start, end }: Range<usize>) -> Range<usize> {
    let is_inside = |place: &usize| text.get(*place).is_some_and(|byte| byte & 0xc0 == 0x80);
    start - (1..=start).rev().take(3).take_while(is_inside).count()..end + (end..).take(3).take_while(is_inside).count()
}

/// The text within `range`, with a mark for each span.
fn splice(text: &[u8], range: Range<usize>, spans: &[Range<usize>]) -> Vec<u8> {
    let (mut kept, mut done) = (Vec::new(), range.start);
    for span in spans {
        kept.extend_from_slice(&text[done..span.start.max(done)]);
        kept.extend_from_slice(MARK.as_bytes());
        done = span.end.min(range.end);
    }
    kept.extend_from_slice(&text[done..range.end]);
    kept
}

/// The strings and numbers in a value.
pub(crate) fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        Value::String(_) | Value::Number(_) => vec![value],
        _ => Vec::new(),
    }
}

fn rename_keys(value: &mut Value, rename: &mut impl FnMut(String) -> String) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename_keys(item, rename)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                let key = rename(key);
                rename_keys(&mut field, rename);
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}
