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
}

#[derive(PartialEq)]
enum State {
    Starting { has_thought: bool },
    Thinking,
    Speaking,
}

impl<'a> Speech<'a> {
    pub(super) fn new(listener: Listener<'a>) -> Self {
        Self { listener, pending: String::new(), state: State::Starting { has_thought: false } }
    }

    pub(super) fn add(&mut self, text: &str) {
        self.pending += text;
        if let Some((_, after)) = self.pending.rsplit_once(CLOSING) {
            // With no opening tag, what seemed to be the answer was not.
            if self.state == State::Speaking {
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
        let unsure = (0..CLOSING.len()).rev().find(|length| self.pending.ends_with(&CLOSING[..*length])).unwrap_or(0);
        self.say(self.pending.len() - unsure);
    }

    pub(super) fn end(mut self, ending: Writing) {
        self.say(self.pending.len());
        (self.listener)(ending);
    }

    fn say(&mut self, bytes: usize) {
        let text: String = self.pending.drain(..bytes).collect();
        if self.state == State::Speaking && !text.is_empty() {
            (self.listener)(Writing::More(RawText::new(text)));
        }
    }
}
