//! A line: cases that are alike in all fields but one.

use super::case::Point;
use super::steps::{self, Rung};
use super::{Pattern, context};

pub(super) const SWEEP: &str = "sweep";
pub(super) const BISECTION: &str = "bisection";
const MIN_MEMBERS: usize = 5;
const MAX_MEMBERS: usize = 256;
/// A case may be corrected several times, and an entity may come back, before that says anything.
pub(super) const FREE_MEMBERS: f64 = 8.0;
/// How many other lines are looked at for an excuse.
const RIVALS: usize = 32;
/// The most popular product may sell several times as often as the next.
const EXCUSED_FOR_EACH: f64 = 4.0;
/// Among jittered cases, values of the swept field that are closer than this share count once.
const LEVEL: f64 = 0.05;

/// `neighbours` are places among the peers, each with the mask of its fields that are not like the point's.
pub(super) fn weigh(
    around: &[&Point],
    peers: &[&Point],
    at: usize,
    field: usize,
    neighbours: &[(usize, u64)],
    threshold: f64,
) -> Option<Pattern> {
    let alike = || neighbours.iter().filter(|(_, far)| far & !(1 << field) == 0).map(|(place, _)| *place);
    alike().nth(MIN_MEMBERS - 1)?;
    let (exact, alike) = (alike().filter(|place| peers[at].equals_but_for(field, peers[*place])), alike());
    let (exact, alike) = (nearest(at, exact), nearest(at, alike));
    let jittered = (alike != exact).then_some((alike, false));
    let lines = [(exact, true)].into_iter().chain(jittered).filter(|(members, _)| members.len() >= MIN_MEMBERS);
    let weighed =
        lines.filter_map(|(members, is_exact)| Line { around, peers, at, field, members, is_exact }.weigh(threshold));
    weighed.max_by(|a, b| a.bits.total_cmp(&b.bits))
}

fn nearest(at: usize, places: impl Iterator<Item = usize>) -> Vec<usize> {
    let places = Vec::from_iter(places);
    let end = places.len().min(places.partition_point(|place| *place < at) + MAX_MEMBERS / 2);
    places[end.saturating_sub(MAX_MEMBERS)..end].to_vec()
}

struct Line<'a> {
    /// The peers, and cases with other fields.
    around: &'a [&'a Point],
    peers: &'a [&'a Point],
    at: usize,
    field: usize,
    members: Vec<usize>,
    /// Whether the other fields are equal, and not just alike.
    is_exact: bool,
}

impl Line<'_> {
    fn weigh(self, threshold: f64) -> Option<Pattern> {
        let Self { peers, at, field, .. } = self;
        let (point, value_at) = (peers[at], |place: &usize| peers[*place].values[field]);
        let rungs = Rung::sorted(self.members.iter().map(value_at));
        if rungs.len() < MIN_MEMBERS {
            return None;
        }
        let others = || context::outsiders(peers, &self.members).0.iter().map(|other| other.values[field]).collect();
        // A file of smooth measurements has roughly even steps too.
        let even = steps::even(&rungs, point.values[field], point.shape.is_typed, others);
        let so_far: Vec<f64> = self.members.iter().take_while(|place| **place <= at).map(value_at).collect();
        let halving = steps::halving(&so_far, &rungs);
        let (name, design) = if halving.bits > even.bits { (BISECTION, halving) } else { (SWEEP, even) };
        let levels = if self.is_exact { rungs.len() } else { levels(&rungs) };
        let excess = (levels + design.links) as f64 - FREE_MEMBERS;
        let each = if excess > 0.0 { context::of_line(peers, point, field, &self.members) } else { 0.0 };
        let (mut bits, mut excuses) = (design.bits + each * excess, self.excuses());
        while bits >= threshold
            && design.bits < threshold
            && let Some(excuse) = excuses.next()
        {
            bits = bits.min(design.bits + each * (excess - EXCUSED_FOR_EACH * excuse as f64).max(0.0));
        }
        drop(excuses);
        Some(Pattern { name, bits, fields: vec![field], members: self.members })
    }

    /// The sizes of the customer's other lines: products or hosts that recur make many.
    /// Even steps do not count, or one ladder would excuse the next.
    fn excuses(&self) -> impl Iterator<Item = usize> {
        let (point, around) = (self.peers[self.at], self.around);
        let rivals = around.iter().step_by(around.len().div_ceil(RIVALS));
        let lines = rivals.flat_map(move |rival| {
            let is_peer = rival.shape == point.shape;
            let fields = rival.numeric_fields().filter(move |field| !is_peer || *field == self.field);
            fields.map(move |field| (rival, field))
        });
        lines.filter(move |(rival, field)| !self.is_in_line(point, *field, rival)).map(move |(rival, field)| {
            let line = around.iter().filter(|other| self.is_in_line(rival, field, other));
            let rungs = Rung::sorted(line.map(|other| other.values[field]));
            (rungs.len() - 1).saturating_sub(steps::count_even(&rungs))
        })
    }

    fn is_in_line(&self, member: &Point, field: usize, other: &Point) -> bool {
        if member.shape != other.shape {
            false
        } else if self.is_exact {
            member.equals_but_for(field, other)
        } else {
            member.far_fields(&other.values, 1).is_some_and(|far| far & !(1 << field) == 0)
        }
    }
}

fn levels(rungs: &[Rung]) -> usize {
    let mut levels: Vec<f64> = rungs.iter().map(|rung| rung.value).collect();
    levels.dedup_by(|next, kept| *next - *kept <= LEVEL * next.abs().max(kept.abs()));
    levels.len()
}
