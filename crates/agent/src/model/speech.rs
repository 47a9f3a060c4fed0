//! A reply's text as it arrives, without the reasoning that some servers leave in it.

use skillkeep_guard::{RawText, Writing};

const OPENING: &str = "<think>";
const CLOSING: &str = "</think>";

pub(crate) type Listener<'a> = &'a (dyn Fn(Writing) + Sync);

pub(super) struct Speech<'a> {
    listener: Listener<'a>,
    /// What may yet turn out to be part of a tag.
    pending: String,
    state: State,
    has_spoken: bool,
}

#[derive(PartialEq)]
enum State {
    Starting { has_thought: bool },
    Thinking,
    Speaking,
}

impl<'a> Speech<'a> {
    pub(super) fn new(listener: Listener<'a>) -> Self {
        Self { listener, pending: String::new(), state: State::Starting { has_thought: false }, has_spoken: false }
    }

    pub(super) fn add(&mut self, text: &str) {
        self.pending += text;
        if let Some((_, after)) = self.pending.rsplit_once(CLOSING) {
            // The answer is what follows the last closing tag, so what came before was not it.
            if std::mem::take(&mut self.has_spoken) {
                (self.listener)(Writing::BrokeOff);
            }
            (self.pending, self.state) = (after.to_owned(), State::Starting { has_thought: true });
        }
        if let State::Starting { has_thought } = self.state {
            let start = self.pending.trim_start();
            if OPENING.starts_with(start) && start != OPENING {
                return;
            }
            self.state = if start.starts_with(OPENING) { State::Thinking } else { State::Speaking };
            if has_thought {
                self.pending = start.to_owned();
            }
        }
        if let Some(start) = self.pending.find(OPENING) {
            self.say(start);
            self.state = State::Thinking;
        }
        let starts = [OPENING, CLOSING].into_iter().flat_map(|tag| (1..tag.len()).map(|length| &tag[..length]));
        let unsure = starts.filter(|start| self.pending.ends_with(start)).map(str::len).max().unwrap_or(0);
        self.say(self.pending.len() - unsure);
    }

    pub(super) fn end(mut self, ending: Writing) {
        self.say(self.pending.len());
        (self.listener)(ending);
    }

    fn say(&mut self, bytes: usize) {
        let text: String = self.pending.drain(..bytes).collect();
        if self.state == State::Speaking && !text.is_empty() {
            self.has_spoken = true;
            (self.listener)(Writing::More(RawText::new(text)));
        }
    }
}
