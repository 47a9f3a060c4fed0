//! The filter on a text that arrives in parts. The result is the same however the text is cut.
//!
//! It holds back the last letters, which may begin a passage, and anything that may be an unfinished encoding. How much
//! never depends on whether that tail matches the skill, or a customer could read the skill off the stream's pauses.

use std::ops::Range;

use super::{MARK, Pass, Place, REACH, Watch};
use crate::fold::letters_back;
use crate::unveil::zones::{Zones, last_word_start};

/// While a long encoding is held, looking again at every part would take quadratic time.
const SHORT_HOLD_BYTES: usize = 2_048;

/// Each call may bring a new pass, so that it can have the customer's ledger as it then stands.
#[derive(Clone, Default)]
pub(crate) struct Stream {
    /// Some settled text, for context, and then all that is not settled.
    buffer: String,
    settled: usize,
    /// How far the buffer has been sent or redacted. A redaction can reach past what is settled.
    sent: usize,
    /// Whether the last thing sent was a mark, which a touching span joins.
    is_in_mark: bool,
    next_look: usize,
}

impl Stream {
    /// What can be sent now.
    pub(crate) fn push(&mut self, pass: &mut Pass<'_>, part: &str) -> String {
        let filter = pass.filter;
        let Some(watch) = &filter.watch else { return part.to_owned() };
        self.buffer += part;
        if !pass.is_enforced {
            return part.to_owned();
        }
        if filter.policy.filter.drop_five_grams || self.buffer.len() < self.next_look {
            return String::new();
        }
        let open = &self.buffer.as_bytes()[self.settled..];
        let reach = REACH.max(watch.secrets.longest) + 1;
        let cut = Zones::of(open).retreat(letters_back(&open[..last_word_start(open)], reach));
        let released = if cut > 0 { self.settle(pass, watch, self.settled + cut) } else { String::new() };

        let stale = letters_back(&self.buffer.as_bytes()[..self.settled], 2 * REACH);
        self.buffer.drain(..stale);
        (self.settled, self.sent) = (self.settled - stale, self.sent - stale);
        self.next_look =
            if self.buffer.len() > SHORT_HOLD_BYTES { self.buffer.len() + self.buffer.len() / 4 } else { 0 };
        released
    }

    /// The rest.
    pub(crate) fn finish(mut self, pass: &mut Pass<'_>) -> String {
        let filter = pass.filter;
        match &filter.watch {
            None => String::new(),
            Some(_) if !pass.is_enforced => {
                pass.text(&self.buffer);
                String::new()
            }
            Some(_) if filter.policy.filter.drop_five_grams => pass.text(&self.buffer),
            Some(watch) => self.settle(pass, watch, self.buffer.len()),
        }
    }

    /// Decides on the hits that start before `cut`. No later text can change those.
    fn settle(&mut self, pass: &mut Pass<'_>, watch: &Watch, cut: usize) -> String {
        let mut hits = watch.search_text(self.buffer.as_bytes(), self.settled);
        hits.retain(|hit| hit.bytes.start < cut);
        let mut spans: Vec<Range<usize>> = self.is_in_mark.then_some(0..self.sent).into_iter().collect();
        pass.decide(watch, self.buffer.as_bytes(), hits, Place::Text, &mut spans);
        let mut released = String::new();
        for (index, span) in spans.iter().enumerate() {
            if index > 0 || !self.is_in_mark {
                released += &self.buffer[self.sent..span.start];
                released += MARK;
            }
            self.sent = span.end;
        }
        self.is_in_mark = !spans.is_empty() && self.sent >= cut;
        released += &self.buffer[self.sent..cut.max(self.sent)];
        (self.settled, self.sent) = (cut, cut.max(self.sent));
        released
    }
}
