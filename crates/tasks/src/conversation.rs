//! The turns before a task's input. Whatever their role, all reach the model within the customer's own message.

use serde::{Deserialize, Serialize};

pub const MAX_TURNS: usize = 2_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    /// Like `System`, but no follow-up inherits it.
    Instructions,
    System,
    User,
    /// An answer, as the customer tells it.
    Assistant,
    /// An answer that a follow-up inherits from a task that was screened.
    Gateway,
}

#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub role: Speaker,
    pub text: String,
}

pub(crate) fn transcript(turns: &[Turn], input: &str) -> String {
    if turns.is_empty() {
        return input.to_owned();
    }
    let quote = |Turn { role, text }: &Turn| {
        let opening = match role {
            Speaker::Instructions | Speaker::System => "My wishes for this conversation",
            Speaker::User => "Earlier, I wrote",
            Speaker::Assistant | Speaker::Gateway => "The answer was",
        };
        format!("{opening}:\n{text}\n\n")
    };
    format!("{}The task now:\n{input}", String::from_iter(turns.iter().map(quote)))
}
