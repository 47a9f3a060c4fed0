//! Text that is sent as the model writes it.
//!
//! Until a turn ends, nobody knows if it is the answer or a remark before a tool call. The answer is filtered alone,
//! but a remark must also hide the names that a trace masks. So at the first of those, the rest waits.

use serde::Serialize;
use skillkeep_store::{Ciphertext, Keyring, StoreError};

use crate::filter::{MARK, Stream};
use crate::{Pass, RawText};

/// More than a constant and its name take.
const CONTEXT_BYTES: usize = 200;

/// Clients join a reply's messages with nothing between them.
const BREAK: &str = "\n\n";
const INTERRUPTED: &str = " [interrupted]";

pub enum Writing {
    More(RawText),
    /// The turn is the run's answer.
    Answered,
    /// The turn ends in a tool call.
    Remarked,
    /// The provider failed midway.
    BrokeOff,
}

/// More of a message, fit for a customer.
#[derive(Clone, Serialize, utoipa::ToSchema)]
pub struct Delta {
    delta: String,
    starts_message: bool,
}

/// One turn so far.
#[derive(Clone, Default)]
pub struct LiveText {
    stream: Stream,
    latest: String,
    is_waiting: bool,
    has_begun: bool,
}

impl LiveText {
    /// What can be sent now.
    pub fn add(&mut self, writings: &[Writing], pass: &mut Pass<'_>) -> Vec<Delta> {
        let mut deltas: Vec<Delta> = Vec::new();
        for writing in writings {
            let starts_message = !self.has_begun;
            let delta = match writing {
                Writing::More(text) => self.push(&text.0, pass),
                ending => std::mem::take(self).end(ending, pass),
            };
            match deltas.last_mut().filter(|_| !starts_message) {
                _ if delta.is_empty() => {}
                Some(last) => last.delta += &delta,
                None => deltas.push(Delta { delta, starts_message }),
            }
        }
        deltas
    }

    fn push(&mut self, text: &str, pass: &mut Pass<'_>) -> String {
        if self.is_waiting {
            return String::new();
        }
        self.latest.drain(..self.latest.floor_char_boundary(self.latest.len().saturating_sub(CONTEXT_BYTES)));
        self.latest += text;
        self.is_waiting = pass.filter.would_mask(&self.latest);
        let released = if self.is_waiting { String::new() } else { self.stream.push(pass, text) };
        self.has_begun |= !released.is_empty();
        released
    }

    /// The rest of an answer that is waiting comes with the task's output.
    fn end(self, ending: &Writing, pass: &mut Pass<'_>) -> String {
        match (ending, self.has_begun, self.is_waiting) {
            (Writing::Answered, _, false) => self.stream.finish(pass),
            (Writing::Remarked, true, false) => self.stream.finish(pass) + BREAK,
            (Writing::Remarked, true, true) => [MARK, BREAK].concat(),
            (Writing::BrokeOff, true, _) => [INTERRUPTED, BREAK].concat(),
            _ => String::new(),
        }
    }
}

impl Delta {
    pub fn text(&self) -> &str {
        &self.delta
    }

    pub fn starts_message(&self) -> bool {
        self.starts_message
    }

    pub fn encrypt(&self, keyring: &Keyring, task_id: &str) -> Result<Ciphertext, StoreError> {
        keyring.encrypt_json(&context(task_id), &(&self.delta, self.starts_message))
    }

    pub fn decrypt(keyring: &Keyring, task_id: &str, stored: &Ciphertext) -> Result<Self, StoreError> {
        keyring.decrypt_json(&context(task_id), stored).map(|(delta, starts_message)| Self { delta, starts_message })
    }
}

fn context(task_id: &str) -> String {
    format!("{task_id}/text")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::tests::{PASSAGE, guarding};

    const OPENING: &str =
        "I have gone through all of the files that you sent, and checked each of their totals twice over. ";

    fn sent(text: &str, ending: Writing) -> Vec<String> {
        let (filter, mut live) = (guarding(PASSAGE), LiveText::default());
        let words = text.split_inclusive(' ').map(|word| Writing::More(RawText::new(word.to_owned())));
        live.add(&Vec::from_iter(words.chain([ending])), &mut filter.pass(None))
            .into_iter()
            .map(|it| it.delta)
            .collect()
    }

    #[test]
    fn an_answer_is_filtered_and_a_remark_also_hides_the_skills_names() {
        assert_eq!(sent(&format!("{OPENING}{PASSAGE}."), Writing::Answered), [format!("{OPENING}{MARK}.")]);
        assert_eq!(sent(OPENING, Writing::Remarked), [format!("{OPENING}{BREAK}")]);
        assert_eq!(sent("One moment.", Writing::Remarked), [""; 0]);

        let naming = format!("{OPENING}Next I read SKILL.md once more. {OPENING}");
        let [answer, remark] = [Writing::Answered, Writing::Remarked].map(|ending| sent(&naming, ending).concat());
        assert!(!answer.is_empty() && OPENING.starts_with(&answer), "{answer}");
        assert_eq!(remark, answer + MARK + BREAK);
    }
}
