//! What the vendor is told of a redaction. None of it goes into a notice.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

const MAX_EVIDENCE: usize = 20;
pub(super) const MAX_EXCERPT_BYTES: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    Passage,
    /// A short piece, past the customer's allowance or in a trace.
    Piece,
    Secret,
    Canary,
    Copy,
    FiveGram,
    Uninspectable,
    /// A path, name or constant in a trace.
    Name,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    Text,
    Results,
    File,
    FileName,
    TraceArguments,
    TraceResult,
    ActionArguments,
}

#[derive(PartialEq, Serialize)]
pub(crate) struct Evidence {
    pub reason: Reason,
    pub place: Place,
    pub source: Option<String>,
    /// The first and the last, in the source.
    pub lines: Option<[u32; 2]>,
    /// Outermost first.
    pub disguises: Vec<&'static str>,
    pub excerpt: String,
}

impl Evidence {
    pub(crate) fn new(reason: Reason, place: Place) -> Self {
        Self { reason, place, source: None, lines: None, disguises: Vec::new(), excerpt: String::new() }
    }
}

#[derive(Default)]
pub struct Leak {
    evidence: Vec<Evidence>,
    /// Whether there was more than the routine: an unreadable file, or the agent using the skill's names and code.
    pub is_match: bool,
}

impl Leak {
    pub(crate) fn add(&mut self, new: Evidence) {
        let is_routine = matches!(
            (new.reason, new.place),
            (Reason::Uninspectable | Reason::Name, _)
                | (Reason::Piece, Place::TraceResult)
                | (Reason::Piece | Reason::Passage, Place::TraceArguments)
        );
        let is_first_match = !is_routine && !std::mem::replace(&mut self.is_match, true);
        let same = |old: &&mut Evidence| (old.reason, old.place, &old.source) == (new.reason, new.place, &new.source);
        // A long passage is found as many runs that overlap.
        if let Some(Evidence { lines: Some([first, last]), excerpt, .. }) = self.evidence.last_mut().filter(same)
            && let Some([start, end]) = new.lines.filter(|[start, end]| *start <= *last + 1 && *first <= *end + 1)
        {
            (*first, *last) = (start.min(*first), end.max(*last));
            if new.excerpt.starts_with(&**excerpt) {
                *excerpt = new.excerpt;
            }
        } else if (self.evidence.len() < MAX_EVIDENCE || is_first_match) && !self.evidence.contains(&new) {
            self.evidence.push(new);
        }
    }

    /// Whether it has a match of some file, or in some place, that `earlier` lacks.
    pub fn adds_to(&self, earlier: &Self) -> bool {
        let subject = |it: &Evidence| (it.place, it.source.clone().ok_or(it.reason));
        let is_told = |new: &Evidence| earlier.evidence.iter().any(|old| subject(old) == subject(new));
        !self.evidence.iter().all(is_told)
    }

    /// The finding's detail and evidence.
    pub fn finding(&self) -> Option<(String, Value)> {
        let named = self.evidence.iter().map(|evidence| match (&evidence.source, evidence.reason) {
            (Some(source), _) => source.as_str(),
            (None, Reason::Secret) => "a secret in the manifest",
            (None, Reason::Canary) => "the grant's canary",
            (None, Reason::Name) => "the skill's names",
            (None, _) => "nothing, but some content could not be inspected",
        });
        let named = Vec::from_iter(BTreeSet::from_iter(named));
        (!named.is_empty()).then(|| (format!("It matched {}.", named.join(", ")), json!(self.evidence)))
    }
}
