//! How surprising it is that cases agree on the fields that they do not vary.

use super::case::Point;

/// Agreement this slight is common: a default, a narrow field, one of a few categories.
const ORDINARY_BITS: f64 = 1.5;
/// Honest fields are correlated, so no one case may weigh more.
const MAX_BITS: f64 = 4.0;
const ALIKE_BITS: f64 = 1.5;
const SAMPLE: usize = 256;

/// At most `SAMPLE` of the peers that are not members, evenly spread, and how many each stands for.
pub(super) fn outsiders<'a>(peers: &[&'a Point], members: &[usize]) -> (Vec<&'a Point>, usize) {
    let stride = peers.len().div_ceil(SAMPLE);
    let places = (0..peers.len()).step_by(stride).filter(|place| members.binary_search(place).is_err());
    (places.map(|place| peers[place]).collect(), stride)
}

/// What one value's digits say of the chance of meeting it again. Zeros and categories recur by nature.
fn digit_bits(value: f64) -> f64 {
    let digits = format!("{value:e}").bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count();
    match digits {
        _ if value == 0.0 => 0.0,
        1 => 1.0,
        2 => 2.0,
        _ => MAX_BITS,
    }
}

/// The bits of each field of `centre`, were it shared.
pub(super) fn field_bits(centre: &Point, values: &[f64], is_exact: impl Fn(usize) -> bool) -> Vec<f64> {
    let bits = |(field, value): (usize, &f64)| match centre.is_number(field) {
        true if is_exact(field) => digit_bits(*value),
        true => ALIKE_BITS,
        false => 0.0,
    };
    values.iter().enumerate().map(bits).collect()
}

pub(super) fn beyond_ordinary(bits: f64) -> f64 {
    (bits - ORDINARY_BITS).clamp(0.0, MAX_BITS)
}

/// The bits for each member of a line along `swept`.
pub(super) fn of_line(peers: &[&Point], point: &Point, swept: usize, members: &[usize]) -> f64 {
    let is_exact = |field: usize| members.iter().all(|member| peers[*member].values[field] == point.values[field]);
    let mut bits = field_bits(point, &point.values, is_exact);
    bits[swept] = 0.0;
    // In a sorted export, neighbours agree on the key. A long number is no key that many rows share.
    let span = &peers[members[0]..=members[members.len() - 1]];
    let may_be_key = |field: &usize| {
        let values = || span.iter().map(|peer| peer.values[*field]);
        bits[*field] < MAX_BITS && (values().is_sorted() || values().rev().is_sorted())
    };
    let key_bits = (0..bits.len()).filter(may_be_key).map(|field| bits[field]).fold(0.0, f64::max);
    let by_digits = bits.iter().sum::<f64>() - key_bits;
    if by_digits <= ORDINARY_BITS {
        return 0.0;
    }
    // The customer's other cases tell how many would agree by chance.
    let (others, stride) = outsiders(peers, members);
    let share = |field: usize| {
        let (own, is_exact) = (point.values[field], is_exact(field));
        let values = others.iter().map(|other| other.values[field]);
        let agreeing = values.filter(|value| if is_exact { *value == own } else { point.is_alike(field, *value) });
        (agreeing.count() as f64 + 0.5) / (others.len() as f64 + 1.0)
    };
    let chance: f64 = (0..bits.len()).filter(|field| *field != swept).map(share).product();
    let expected = chance * (others.len() * stride) as f64;
    beyond_ordinary(by_digits.min((members.len() as f64 / expected).log2()))
}
