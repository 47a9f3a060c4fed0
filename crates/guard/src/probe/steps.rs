//! Signs that a line's values were chosen, not met: even steps, and steps that halve.

use std::cell::LazyCell;

/// How far a step may be from the expected one, as a share of it: for chosen values, and for jittered ones.
const EXACT: f64 = 0.02;
const LOOSE: f64 = 0.3;
/// How many unrelated cases may lie between two steps.
const MAX_SKIPPED: usize = 3;
const MAX_LINK_BITS: f64 = 5.0;
/// The chance that a stretch holds exactly one random value is at most 1/e.
const CHANCE_OF_ONE: f64 = 0.368;
/// The density of the ratio of two successive random steps, around a half, per share of it.
const HALVING_DENSITY: f64 = 0.3;

#[derive(Clone, Copy)]
pub(super) struct Rung {
    pub value: f64,
    count: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Design {
    /// How many steps followed from the one before.
    pub links: usize,
    pub bits: f64,
}

impl Rung {
    pub(super) fn sorted(values: impl Iterator<Item = f64>) -> Vec<Self> {
        let mut values = Vec::from_iter(values);
        values.sort_unstable_by(f64::total_cmp);
        values.chunk_by(|a, b| a == b).map(|same| Self { value: same[0], count: same.len() }).collect()
    }
}

fn best(designs: impl Iterator<Item = Design>) -> Design {
    designs.max_by(|a, b| a.bits.total_cmp(&b.bits)).unwrap_or_default()
}

/// The values that come once, and lie about midway between their neighbours.
pub(super) fn count_even(rungs: &[Rung]) -> usize {
    let is_even = |[low, middle, high]: &&[Rung; 3]| {
        let (below, above) = (middle.value - low.value, high.value - middle.value);
        middle.count == 1 && (below - above).abs() <= LOOSE * below.max(above)
    };
    rungs.array_windows().filter(is_even).count()
}

/// The best ladder through `value`, by sums or by factors. `others` gives the field's values outside the line.
pub(super) fn even(rungs: &[Rung], value: f64, may_be_jittered: bool, others: impl Fn() -> Vec<f64>) -> Design {
    let scales: [fn(f64) -> f64; 2] = [|value| value, f64::ln];
    best(scales.into_iter().map(|scale| {
        let scaled = rungs.iter().map(|rung| Rung { value: scale(rung.value), ..*rung });
        let rungs: Vec<Rung> = scaled.filter(|rung| rung.value.is_finite()).collect();
        let Some(start) = rungs.iter().position(|rung| rung.value == scale(value)) else { return Design::default() };
        let others = LazyCell::new(|| Vec::from_iter(others().into_iter().map(scale)));
        let nearby = &rungs[start.saturating_sub(MAX_SKIPPED)..rungs.len().min(start + MAX_SKIPPED + 1)];
        let steps = nearby.iter().map(|rung| (rung.value - rungs[start].value).abs()).filter(|step| *step > 0.0);
        let tolerances = if may_be_jittered { &[EXACT, LOOSE][..] } else { &[EXACT] };
        let tries = steps.flat_map(|step| tolerances.iter().map(move |tolerance| (step, *tolerance)));
        best(tries.map(|(step, tolerance)| {
            let ladder = climb(&rungs, start, step, tolerance);
            if ladder.len() < 4 { Design::default() } else { weigh_ladder(&rungs, &ladder, tolerance, &others) }
        }))
    }))
}

/// The places of the rungs that follow one another by about `step`, in order.
fn climb(rungs: &[Rung], start: usize, step: f64, tolerance: f64) -> Vec<usize> {
    let walk = |direction: isize| {
        std::iter::successors(Some(start), move |from| {
            let miss = |to: &usize| ((rungs[*to].value - rungs[*from].value).abs() - step).abs();
            let ahead = (1..=MAX_SKIPPED as isize + 1).filter_map(|count| from.checked_add_signed(count * direction));
            let nearest = ahead.filter(|to| *to < rungs.len()).min_by(|a, b| miss(a).total_cmp(&miss(b)));
            nearest.filter(|to| miss(to) <= tolerance * step)
        })
    };
    let mut ladder: Vec<usize> = walk(-1).skip(1).collect();
    ladder.reverse();
    ladder.extend(walk(1));
    ladder
}

fn weigh_ladder(rungs: &[Rung], ladder: &[usize], tolerance: f64, others: &[f64]) -> Design {
    let (span, steps) = (&rungs[ladder[0]..=ladder[ladder.len() - 1]], ladder.len() - 1);
    let (low, high) = (span[0].value, span[span.len() - 1].value);
    let step = (high - low) / steps as f64;
    // A coarse field lands on the ladder by nature. The customer's other values tell how often, and with none it may be always.
    let within = others.iter().filter(|value| (low - step..=high + step).contains(value));
    let offsets: Vec<f64> = within.map(|value| (value - low) / step).collect();
    let landed = offsets.iter().filter(|offset| (*offset - offset.round()).abs() <= tolerance).count();
    let share = ((landed + 1) as f64 / (offsets.len() + 1) as f64).max(2.0 * tolerance);
    let tries = span.iter().map(|rung| rung.count).sum::<usize>() as f64 / ladder.len() as f64;
    let is_sparse = tries * share < 1.5;
    let link = |[from, to]: &[usize; 2]| {
        let is_alone = is_sparse && to - from == 1 && rungs[*to].count == 1;
        let chance = if is_alone { share * CHANCE_OF_ONE } else { 1.0 - (-tries * share).exp() };
        (-chance.log2()).min(MAX_LINK_BITS)
    };
    let links = ladder.array_windows().skip(1).map(link);
    Design { links: links.clone().filter(|bits| *bits >= 1.0).count(), bits: links.sum() }
}

/// The best chain of halving steps that ends at the last of `values`, which are in the order that they came.
pub(super) fn halving(values: &[f64], rungs: &[Rung]) -> Design {
    let Some((last, earlier)) = values.split_last() else { return Design::default() };
    // Whole numbers halve only to within one.
    let unit = rungs.array_windows().map(|[low, high]| high.value - low.value).fold(f64::INFINITY, f64::min);
    let latest = |before: usize| (0..before).rev().take(MAX_SKIPPED + 1).enumerate();
    let cost = |skipped: usize| 2.0 * (skipped as f64 + 1.0).log2();
    best(latest(earlier.len()).map(|(skipped, mut at)| {
        let (mut step, mut chain) = ((last - values[at]).abs(), Design { links: 0, bits: -cost(skipped) });
        let mut longest = Design::default();
        while step > 0.0 {
            let miss = |from: usize| ((values[at] - values[from]).abs() - 2.0 * step).abs();
            let fits = |(_, from): &(usize, usize)| miss(*from) <= (LOOSE * 2.0 * step).max(unit);
            let Some((skipped, from)) = latest(at).find(fits) else { break };
            let chance = HALVING_DENSITY * (unit + 2.0 * miss(from)) / (2.0 * step);
            chain = Design {
                links: chain.links + 1,
                bits: chain.bits + (-chance.log2()).min(MAX_LINK_BITS) - cost(skipped),
            };
            (step, at, longest) = ((values[at] - values[from]).abs(), from, best([longest, chain].into_iter()));
        }
        longest
    }))
}
