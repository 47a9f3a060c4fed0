//! All the text of a stream as one, the way that a chat gets it.

use skillkeep_guard::Delta;

#[derive(Default)]
pub struct Spoken {
    text: String,
    message_start: usize,
}

impl Spoken {
    pub fn add(&mut self, delta: &Delta) {
        if delta.starts_message() {
            self.message_start = self.text.len();
        }
        self.text += delta.text();
    }

    /// Adds what was not sent of the answer, and returns it.
    pub fn end<'a>(&mut self, answer: &'a str) -> &'a str {
        let rest = answer.strip_prefix(&self.text[self.message_start..]).unwrap_or(answer);
        self.text += rest;
        rest
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}
