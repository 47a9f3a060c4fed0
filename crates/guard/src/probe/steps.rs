//! Signs that a line's values were chosen, not met: even steps, and steps that halve.

use std::cell::LazyCell;

/// How far a step may be from the expected one, as a share of it: for chosen, rounded and jittered values.
const EXACT: f64 = 0.02;
const ROUNDED: f64 = 0.1;
const LOOSE: f64 = 0.3;
/// How many unrelated cases may lie between two steps.
const MAX_SKIPPED: usize = 3;
const MIN_RUNGS: usize = 4;
const MISSING_RUNG_BITS: f64 = 2.3;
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
        let tolerances = if may_be_jittered { &[EXACT, ROUNDED, LOOSE][..] } else { &[EXACT] };
        let ladders = steps.flat_map(|step| {
            let rungs = &rungs;
            tolerances.iter().map(move |tolerance| Ladder { rungs, start, step, tolerance: *tolerance })
        });
        best(ladders.flat_map(|ladder| [ladder.alone(&others), ladder.among_others(&others)]))
    }))
}

/// Each way to weigh it scores links by the chance of what it asks of them. Mixing the ways would flatter chance.
struct Ladder<'a> {
    rungs: &'a [Rung],
    start: usize,
    step: f64,
    tolerance: f64,
}

type Others<F> = LazyCell<Vec<f64>, F>;

impl Ladder<'_> {
    /// Values that each come once, with nothing between them. A shuffled sweep still lacks some.
    fn alone(&self, others: &Others<impl FnOnce() -> Vec<f64>>) -> Design {
        let steps_between = |from: usize, to: usize| self.distance(from, to) / self.step;
        let places = self.climb(|from, direction| {
            let to = from.checked_add_signed(direction).filter(|to| *to < self.rungs.len())?;
            let steps = steps_between(from, to);
            let fits = (steps - steps.round().clamp(1.0, MAX_SKIPPED as f64 + 1.0)).abs() <= self.tolerance;
            (fits && self.rungs[to].count == 1).then_some(to)
        });
        if places.len() < MIN_RUNGS {
            return Design::default();
        }
        let steps: f64 = places.array_windows().map(|[from, to]| steps_between(*from, *to).round()).sum();
        let missing = steps - (places.len() - 1) as f64;
        let mut design = Design::of_ladder(&places, self.share(&places, steps, others) * CHANCE_OF_ONE);
        design.bits -= missing * MISSING_RUNG_BITS;
        design.links = design.links.saturating_sub(missing as usize);
        design
    }

    /// Values that follow one another by a step, whatever lies between them.
    fn among_others(&self, others: &Others<impl FnOnce() -> Vec<f64>>) -> Design {
        let places = self.climb(|from, direction| {
            let miss = |to: &usize| (self.distance(from, *to) - self.step).abs();
            let ahead = (1..=MAX_SKIPPED as isize + 1).filter_map(|count| from.checked_add_signed(count * direction));
            let nearest = ahead.filter(|to| *to < self.rungs.len()).min_by(|a, b| miss(a).total_cmp(&miss(b)));
            nearest.filter(|to| miss(to) <= self.tolerance * self.step)
        });
        if places.len() < MIN_RUNGS {
            return Design::default();
        }
        let span = &self.rungs[places[0]..=places[places.len() - 1]];
        let tries = span.iter().map(|rung| rung.count).sum::<usize>() as f64 / places.len() as f64;
        Design::of_ladder(&places, 1.0 - (-tries * self.share(&places, (places.len() - 1) as f64, others)).exp())
    }

    fn distance(&self, from: usize, to: usize) -> f64 {
        (self.rungs[to].value - self.rungs[from].value).abs()
    }

    /// The places that `next` leads to from the start, downwards and upwards, in order.
    fn climb(&self, next: impl Fn(usize, isize) -> Option<usize>) -> Vec<usize> {
        let next = &next;
        let walk = |direction: isize| std::iter::successors(Some(self.start), move |from| next(*from, direction));
        let mut places: Vec<usize> = walk(-1).skip(1).collect();
        places.reverse();
        places.extend(walk(1));
        places
    }

    /// A coarse field lands on a ladder by nature. The customer's other values tell how often, and with none it may be always.
    fn share(&self, places: &[usize], steps: f64, others: &[f64]) -> f64 {
        let (low, high) = (self.rungs[places[0]].value, self.rungs[places[places.len() - 1]].value);
        let step = (high - low) / steps;
        let within = others.iter().filter(|value| (low - step..=high + step).contains(value));
        let rung_below = |value: f64| {
            let count = places.partition_point(|place| self.rungs[*place].value <= value);
            self.rungs[places[count.saturating_sub(1)]].value
        };
        let offsets = within.map(|value| (value - rung_below(*value)) / step);
        let landed = offsets.clone().filter(|offset| (offset - offset.round()).abs() <= self.tolerance).count();
        ((landed + 1) as f64 / (offsets.count() + 1) as f64).max(2.0 * self.tolerance)
    }
}

impl Design {
    /// The first step is given.
    fn of_ladder(places: &[usize], chance_of_a_link: f64) -> Self {
        let (links, each) = (places.len() - 2, (-chance_of_a_link.log2()).min(MAX_LINK_BITS));
        Self { links: if each >= 1.0 { links } else { 0 }, bits: links as f64 * each }
    }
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
            let bits = (-chance.log2()).min(MAX_LINK_BITS) - cost(skipped);
            chain = Design { links: chain.links + usize::from(bits >= 1.0), bits: chain.bits + bits };
            (step, at, longest) = ((values[at] - values[from]).abs(), from, best([longest, chain].into_iter()));
        }
        longest
    }))
}
