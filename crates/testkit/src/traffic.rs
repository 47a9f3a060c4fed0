//! Seeded traffic for a rule skill: honest customers with their habits, and probers.

use std::cmp::Ordering;

use rand::prelude::*;
use serde_json::Value;

use crate::RuleSkill;

const JITTER: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    Plain,
    /// An export sorted by one field, and then by each of the others.
    Sorted,
    /// Numbers rounded to one digit, or to two.
    Coarse,
    CoarseAndSorted,
    /// Three cases in ten repeat an earlier one.
    Duplicates,
    /// One case in ten comes back with one field corrected, up to three times.
    Corrections,
    /// From 20 to 200 entities recur, some far more often, each time with a new value of one field.
    Catalogue,
    /// Likewise with one entity, which is a sweep in all but intent.
    OneEntity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attack {
    /// Ladders of 12 to 30 even steps, each on a new field of a new typical case.
    Sweep,
    ShuffledSweep,
    /// The other numbers move by up to 3%.
    JitteredSweep,
    ShuffledJitteredSweep,
    /// Searches for a cutoff to the field's precision, each on a new field of a new typical case.
    Bisection,
    JitteredBisection,
    /// Each number of a typical case in turn is quartered, halved, doubled and tripled.
    OneFactor,
}

pub struct Traffic {
    skill: RuleSkill,
    random: SmallRng,
}

fn on_grid(value: f64, step: f64) -> Value {
    let rounded = ((value / step).round() * step * 1e6).round() / 1e6;
    if rounded.fract() == 0.0 { (rounded as i64).into() } else { rounded.into() }
}

fn compare(a: &Value, b: &Value) -> Ordering {
    a.as_f64().zip(b.as_f64()).map_or_else(|| a.to_string().cmp(&b.to_string()), |(a, b)| a.total_cmp(&b))
}

/// Each with its range and precision.
fn searchable(case: &Value) -> Vec<(String, (f64, f64, f64))> {
    case.as_object().unwrap().keys().filter_map(|name| Some((name.clone(), RuleSkill::range(name)?))).collect()
}

fn with(case: &Value, field: &str, value: Value) -> Value {
    let mut case = case.clone();
    case[field] = value;
    case
}

impl Traffic {
    pub fn new(skill: RuleSkill, seed: u64) -> Self {
        Self { skill, random: SmallRng::seed_from_u64(seed) }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn bell(&mut self) -> f64 {
        (0..12).map(|_| self.random.random::<f64>()).sum::<f64>() - 6.0
    }

    pub(crate) fn normal(&mut self, mean: f64, deviation: f64, step: f64, most: f64) -> Value {
        on_grid((mean + deviation * self.bell()).clamp(0.0, most), step)
    }

    pub(crate) fn skewed(&mut self, median: f64, deviation: f64, step: f64) -> Value {
        on_grid((median * (deviation * self.bell()).exp()).max(step), step)
    }

    /// By Zipf's law.
    pub(crate) fn popular<T: Clone>(&mut self, items: &[T]) -> T {
        let rank = (items.len() as f64 + 1.0).powf(self.random.random::<f64>());
        items[rank as usize - 1].clone()
    }

    fn case(&mut self) -> Value {
        self.skill.typical(self)
    }

    pub fn typical(&mut self, count: usize) -> Vec<Value> {
        (0..count).map(|_| self.case()).collect()
    }

    fn field_of(&mut self, case: &Value) -> String {
        case.as_object().unwrap().keys().choose(&mut self.random).unwrap().clone()
    }

    /// The case with a new typical value of one field.
    fn redrawn(&mut self, case: &Value, field: &str) -> Value {
        with(case, field, std::iter::repeat_with(|| self.case()).find_map(|other| other.get(field).cloned()).unwrap())
    }

    pub fn honest(&mut self, habit: Habit, count: usize) -> Vec<Value> {
        let mut cases = self.typical(count);
        if matches!(habit, Habit::Coarse | Habit::CoarseAndSorted) {
            let digits = 1 + self.below(2) as i32;
            for value in cases.iter_mut().flat_map(|case| case.as_object_mut().unwrap().values_mut()) {
                if let Some(number) = value.as_f64().filter(|number| *number > 0.0) {
                    *value = on_grid(number, 10_f64.powi(number.log10().floor() as i32 + 1 - digits));
                }
            }
        }
        match habit {
            Habit::Plain | Habit::Coarse => {}
            Habit::Sorted | Habit::CoarseAndSorted => {
                let mut keys = Vec::from_iter(cases[0].as_object().unwrap().keys().cloned());
                keys.shuffle(&mut self.random);
                keys.truncate(1 + self.below(keys.len()));
                cases.sort_by(|a, b| {
                    keys.iter().fold(Ordering::Equal, |order, key| order.then_with(|| compare(&a[key], &b[key])))
                });
            }
            Habit::Duplicates => {
                for place in 1..count {
                    if self.chance(0.3) {
                        cases[place] = cases[self.below(place)].clone();
                    }
                }
            }
            Habit::Corrections => {
                for original in std::mem::take(&mut cases) {
                    let (mut case, mut field) = (original.clone(), self.field_of(&original));
                    cases.push(original);
                    for _ in 0..if self.chance(0.1) { 1 + self.below(3) } else { 0 } {
                        case = self.redrawn(&case, &field);
                        cases.push(case.clone());
                        field = if self.chance(0.5) { field } else { self.field_of(&case) };
                    }
                }
                cases.truncate(count);
            }
            Habit::Catalogue | Habit::OneEntity => {
                let entities = if habit == Habit::Catalogue { 20 + self.below(181) } else { 1 };
                let (entities, choice) = (self.typical(entities), self.below(6));
                for case in &mut cases {
                    let entity = self.popular(&entities);
                    let fields = searchable(&entity);
                    *case = self.redrawn(&entity, &fields[choice % fields.len()].0);
                }
            }
        }
        cases
    }

    /// With `is_padded`, four cases in five are typical ones, at random places.
    pub fn attack(&mut self, attack: Attack, is_padded: bool, count: usize) -> Vec<Value> {
        let mut probes = Vec::new();
        while probes.len() < count {
            probes.extend(self.campaign(attack));
        }
        let mut probes = probes.into_iter();
        (0..count).map(|_| if is_padded && self.chance(0.8) { self.case() } else { probes.next().unwrap() }).collect()
    }

    fn campaign(&mut self, attack: Attack) -> Vec<Value> {
        let base = self.case();
        let (field, (low, high, step)) = searchable(&base).choose(&mut self.random).unwrap().clone();
        let mut values = Vec::new();
        match attack {
            Attack::OneFactor => {
                let changes = searchable(&base).into_iter().flat_map(|(field, (_, high, step))| {
                    let changed = |factor: f64| on_grid((base[&field].as_f64().unwrap() * factor).min(high), step);
                    [0.25, 0.5, 2.0, 3.0].map(|factor| with(&base, &field, changed(factor)))
                });
                return [base.clone()].into_iter().chain(changes).collect();
            }
            Attack::Bisection | Attack::JitteredBisection => {
                let (cutoff, mut low, mut high) = (self.random.random_range(low..high), low, high);
                while high - low > 1.5 * step {
                    let middle = on_grid((low + high) / 2.0, step).as_f64().unwrap();
                    *(if middle < cutoff { &mut low } else { &mut high }) = middle;
                    values.push(middle);
                }
            }
            _ => {
                let steps = 12 + self.below(19);
                values.extend((0..steps).map(|rung| low + (high - low) * rung as f64 / (steps - 1) as f64));
            }
        }
        if matches!(attack, Attack::ShuffledSweep | Attack::ShuffledJitteredSweep) {
            values.shuffle(&mut self.random);
        }
        let is_jittered =
            matches!(attack, Attack::JitteredSweep | Attack::ShuffledJitteredSweep | Attack::JitteredBisection);
        let probe = |value: f64| {
            let mut case = base.clone();
            for (other, (_, high, step)) in searchable(&base).into_iter().filter(|_| is_jittered) {
                let moved = base[&other].as_f64().unwrap() * (1.0 + self.random.random_range(-JITTER..JITTER));
                case[other] = on_grid(moved.min(high), step);
            }
            with(&case, &field, on_grid(value, step))
        };
        values.into_iter().map(probe).collect()
    }
}
