//! A star: cases that each change one field of the same case, which itself need not be sent.

use std::collections::BTreeSet;

use super::case::Point;
use super::line::FREE_MEMBERS;
use super::{Pattern, context};

const MIN_MEMBERS: usize = 6;
const MAX_MEMBERS: usize = 128;
/// A smaller change may be a cluster's own noise.
const MIN_CHANGE: f64 = 0.25;

pub(super) fn weigh(peers: &[&Point], at: usize, neighbours: &[(usize, u64)]) -> Option<Pattern> {
    let point = peers[at];
    let latest = neighbours.get(neighbours.len().saturating_sub(MAX_MEMBERS)..).filter(|it| it.len() >= MIN_MEMBERS)?;
    let median = |field: usize| {
        let mut values: Vec<f64> = latest.iter().map(|(place, _)| peers[*place].values[field]).collect();
        *values.select_nth_unstable_by(latest.len() / 2, f64::total_cmp).1
    };
    let centre: Vec<f64> = (0..point.values.len()).map(median).collect();
    point.far_fields(&centre, 1)?;
    let (mut members, mut changes, mut strays) = (Vec::new(), BTreeSet::new(), 0);
    for (place, peer) in peers.iter().enumerate() {
        let Some(far) = peer.far_fields(&centre, 2) else { continue };
        match sole_change(peer, &centre, far) {
            Some(field) => members.extend(changes.insert((field, peer.values[field].to_bits())).then_some(place)),
            // Around a merely typical case, two fields differ as often as one.
            None => strays += usize::from(far.count_ones() == 2),
        }
    }
    let fields = Vec::from_iter(BTreeSet::from_iter(changes.iter().map(|(field, _)| *field)));
    let arm = |field: &usize| changes.range((*field, 0)..=(*field, u64::MAX)).count();
    // One long arm is a line, and is weighed as one.
    let (longest, arms) = (fields.iter().map(arm).max()?, fields.len());
    let counted = members.len().min(2 * (members.len() - longest) + 1);
    let is_exact =
        |field: usize| members.iter().filter(|it| peers[**it].values[field] == centre[field]).nth(2).is_some();
    let bits = context::field_bits(point, &centre, is_exact);
    let each = context::beyond_ordinary(bits.iter().sum::<f64>() - bits.iter().copied().fold(0.0, f64::max));
    let excess = (counted + 2 * (arms - 1)) as f64 - FREE_MEMBERS - 2.0 * strays as f64;
    members.drain(..members.len().saturating_sub(MAX_MEMBERS));
    Some(Pattern { name: "one_factor", bits: each * excess, fields, members })
}

/// The one field that a case changes: by much, or by any amount if the rest are untouched.
fn sole_change(case: &Point, centre: &[f64], far: u64) -> Option<usize> {
    let mut changed = (0..centre.len()).filter(|field| case.values[*field] != centre[*field]);
    if let (first, None) = (changed.next(), changed.next()) {
        return first;
    }
    let field = far.is_power_of_two().then(|| far.trailing_zeros() as usize)?;
    let (own, base) = (case.values[field], centre[field]);
    (!case.is_number(field) || (own - base).abs() > MIN_CHANGE * own.abs().max(base.abs())).then_some(field)
}
