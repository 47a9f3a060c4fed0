//! The probe auditor. It reads a customer's own cases and nothing of the skill but its card, so a hold is no oracle.
//!
//! Each new case is compared with its peers: the cases around it that have the same fields. A pattern among them
//! is weighed in bits of surprise, and is a probe when it outweighs what so many peers could show by chance.

mod case;
mod context;
mod found;
mod line;
mod star;
mod steps;
#[cfg(test)]
mod tests;
mod wording;

use std::collections::{BTreeSet, VecDeque};

use case::{Case, Point, Shape};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skillkeep_package::Operation;
pub use wording::method_request;
use wording::{Sketch, Sketches};

/// An export may be sorted, so a case is judged with the rows that follow it in its batch.
const LOOK_AHEAD: usize = 512;
const BASE_THRESHOLD_BITS: f64 = 12.0;
const MAX_SHOWN_CASES: usize = 40;

/// Cases on their way to a skill.
#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    cases: Vec<Case>,
    sketch: Option<Sketch>,
}

/// The latest cases of one grant, or of all a skill's customers.
#[derive(Default)]
pub struct Window {
    points: VecDeque<Point>,
    sketches: Sketches,
}

pub struct Probe {
    /// `sweep`, `bisection` or `one_factor`.
    pub pattern: &'static str,
    /// `None` for cases that were found in a task's text or files.
    pub operation: Option<String>,
    pub fields: Vec<String>,
    /// Whose cases they were.
    pub senders: BTreeSet<usize>,
    count: usize,
    cases: Vec<Value>,
}

struct Pattern {
    name: &'static str,
    bits: f64,
    fields: Vec<usize>,
    /// Places among the peers, in order.
    members: Vec<usize>,
}

impl Batch {
    pub fn of_cases(operation: &Operation, cases: &[Value]) -> Self {
        let typed = |case| Case::new(Some(&operation.name), case, &operation.input.document);
        Self { cases: cases.iter().filter_map(typed).collect(), sketch: None }
    }

    /// What looks like cases in a task's tables, lists and attachments.
    pub fn of_task(input: &str, attachments: &[&[u8]]) -> Self {
        Self { cases: found::cases(input, attachments), sketch: Some(Sketch::of(input)) }
    }

    /// Adds the cases in a conversation's earlier turns. Their wording is left out, as each turn repeats it.
    pub fn after_turns<'a>(mut self, turns: impl Iterator<Item = &'a str>) -> Self {
        self.cases.splice(..0, found::cases(&Vec::from_iter(turns).join("\n\n"), &[]));
        self
    }

    /// How far it moves the window.
    pub fn weight(&self) -> usize {
        self.cases.len() + usize::from(self.sketch.is_some())
    }

    pub fn has_cases(&self) -> bool {
        !self.cases.is_empty()
    }
}

impl Window {
    pub const CASES: usize = 4_096;

    pub fn add(&mut self, batch: &Batch, sender: usize) {
        let latest = &batch.cases[batch.cases.len().saturating_sub(Self::CASES)..];
        self.points.drain(..(self.points.len() + latest.len()).saturating_sub(Self::CASES));
        self.points.extend(latest.iter().map(|case| Point::new(case, sender)));
        self.sketches.extend(batch.sketch);
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.sketches.bytes() + self.points.iter().map(Point::bytes).sum::<usize>()
    }

    /// The first probe that the batch would complete.
    pub fn examine(&self, batch: &Batch) -> Option<Probe> {
        self.find(batch, 0, |_| true)
    }

    /// Likewise, but only a probe of which no one sender made nearly all.
    pub fn examine_pooled(&self, batch: &Batch, sender: usize) -> Option<Probe> {
        self.find(batch, sender, |members| {
            let sent_by = |one: &Point| members.iter().filter(|other| other.sender == one.sender).count();
            members.iter().all(|member| sent_by(member) * 4 <= members.len() * 3)
        })
    }

    /// How many earlier tasks were nearly, but not quite, the batch's own, if they are enough to note.
    pub fn near_duplicates(&self, batch: &Batch) -> Option<usize> {
        self.sketches.near(batch.sketch?)
    }

    fn find(&self, batch: &Batch, sender: usize, counts: impl Fn(&[&Point]) -> bool) -> Option<Probe> {
        let new: Vec<Point> = batch.cases.iter().map(|case| Point::new(case, sender)).collect();
        let mut groups: HashMap<Shape, Vec<&Point>> = new.iter().map(|point| (point.shape, Vec::new())).collect();
        for point in &self.points {
            groups.entry(point.shape).and_modify(|group| group.push(point));
        }
        let mut places = Vec::new();
        for point in &new {
            let group = groups.entry(point.shape).or_default();
            places.push((point.shape, group.len()));
            group.push(point);
        }
        let all = Vec::from_iter(self.points.iter().chain(&new));
        places.into_iter().zip(self.points.len()..).find_map(|((shape, place), place_in_all)| {
            let (peers, at) = in_sight(&groups[&shape], place);
            let pattern = pattern_around(in_sight(&all, place_in_all).0, peers, at)?;
            let members: Vec<&Point> = pattern.members.iter().map(|member| peers[*member]).collect();
            counts(&members).then(|| Probe::new(&pattern, &members))?
        })
    }
}

/// The cases that the one at `place` is judged with, and its place among them.
fn in_sight<'a>(points: &'a [&'a Point], place: usize) -> (&'a [&'a Point], usize) {
    let first = place.saturating_sub(Window::CASES);
    (&points[first..points.len().min(place + LOOK_AHEAD)], place - first)
}

/// A repeated case is no probe.
fn pattern_around(around: &[&Point], peers: &[&Point], at: usize) -> Option<Pattern> {
    let (point, threshold) = (peers[at], BASE_THRESHOLD_BITS + (peers.len() as f64).log2());
    let mut neighbours = Vec::new();
    for (place, peer) in peers.iter().enumerate() {
        let Some(far) = point.far_fields(&peer.values, 2) else { continue };
        if place < at && far == 0 && peer.values == point.values {
            return None;
        }
        neighbours.push((place, far));
    }
    let lines =
        point.numeric_fields().filter_map(|field| line::weigh(around, peers, at, field, &neighbours, threshold));
    let patterns = lines.chain(star::weigh(peers, at, &neighbours));
    patterns.filter(|pattern| pattern.bits >= threshold).max_by(|a, b| a.bits.total_cmp(&b.bits))
}

impl Probe {
    fn new(pattern: &Pattern, members: &[&Point]) -> Option<Self> {
        let shown = members[members.len().saturating_sub(MAX_SHOWN_CASES)..].iter().filter_map(|point| point.case());
        let cases: Vec<Case> = shown.collect();
        let Case { operation, fields } = cases.first()?;
        Some(Self {
            pattern: pattern.name,
            operation: operation.clone(),
            fields: pattern.fields.iter().filter_map(|field| fields.keys().nth(*field).cloned()).collect(),
            senders: members.iter().map(|point| point.sender).collect(),
            count: members.len(),
            cases: cases.into_iter().map(|case| json!(case.fields)).collect(),
        })
    }

    /// For the vendor.
    pub fn summary(&self) -> String {
        let (count, fields) = (self.count, self.fields.join(", "));
        let source = self.operation.as_ref().map_or("in tasks' text or files".to_owned(), |name| format!("of {name}"));
        match self.pattern {
            line::SWEEP => format!("{count} cases {source} sweep {fields}, and keep the other fields alike."),
            line::BISECTION => format!("{count} cases {source} close in on one value of {fields} by halves."),
            _ => format!("{count} cases {source} each change one field of the same case: {fields}."),
        }
    }

    pub fn evidence(&self) -> Value {
        json!({"pattern": self.pattern, "operation": self.operation, "fields": self.fields, "cases": self.cases})
    }
}
