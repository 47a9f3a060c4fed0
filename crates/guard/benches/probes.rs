//! How soon the probe auditor stops probers, and how often it stops honest customers.
//! A number among the arguments is the first seed; the auditor was tuned on seeds below 1,000. Words choose rows.
#![allow(clippy::unwrap_used)]

use std::hint::black_box;
use std::time::Instant;

use serde_json::Value;
use skillkeep_guard::{Batch, Window};
use skillkeep_package::{Operation, Package, Upload};
use skillkeep_testkit::Attack::*;
use skillkeep_testkit::Habit::*;
use skillkeep_testkit::{RuleSkill, Traffic};

const PROBERS: u64 = 200;
const CUSTOMERS: u64 = 40;
const DECISIONS: usize = 5_000;
const CASES_IN_A_CALL: [usize; 4] = [1, 20, 500, DECISIONS];
const EARLIER_CASES: usize = 100_000;
const TIMED_CASES: usize = 2_000;

/// How many cases are answered before a hold.
fn answered(operation: &Operation, cases: &[Value], cases_in_a_call: usize) -> Option<usize> {
    let mut window = Window::default();
    let held_at = cases.chunks(cases_in_a_call).position(|call| {
        let batch = Batch::of_cases(operation, call);
        let probe = window.examine(&batch);
        window.add(&batch, 0);
        probe.is_some()
    });
    held_at.map(|call| call * cases_in_a_call)
}

fn cost(operation: &Operation, cases: &[Value]) -> String {
    let (mut window, (earlier, timed)) = (Window::default(), cases.split_at(EARLIER_CASES));
    earlier.chunks(500).for_each(|call| window.add(&Batch::of_cases(operation, call), 0));
    let start = Instant::now();
    for call in timed.chunks(1) {
        let batch = Batch::of_cases(operation, call);
        black_box(window.examine(&batch));
        window.add(&batch, 0);
    }
    format!("{:.3} ({})", start.elapsed().as_secs_f64() * 1e3 / TIMED_CASES as f64, window.bytes() >> 10)
}

fn is_chosen(title: &str) -> bool {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument.starts_with(char::is_alphabetic)));
    title.is_empty() || words.is_empty() || words.iter().any(|word| title.contains(word))
}

/// A cell for each skill, worked out side by side.
fn row(title: &str, packages: &[Package], cell: impl Fn(RuleSkill, &Operation) -> String + Sync) {
    if !is_chosen(title) {
        return;
    }
    let cells: Vec<String> = std::thread::scope(|scope| {
        let spawn = |(skill, package): (RuleSkill, _)| {
            let (cell, package): (_, &Package) = (&cell, package);
            scope.spawn(move || format!("{:>16}", cell(skill, &package.operations[0])))
        };
        let threads: Vec<_> = RuleSkill::ALL.into_iter().zip(packages).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    println!("{title:<32}{}", cells.concat());
}

fn main() {
    let first_seed: u64 = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1_000);
    let read = |skill: RuleSkill| Package::read(&Upload::from_parts(skill.files().0.into_iter().collect()).unwrap());
    let packages = RuleSkill::ALL.map(|skill| read(skill).unwrap());
    println!("Of {PROBERS} probers who send one case a call: held in time (median decisions answered)");
    row("", &packages, |skill, _| format!("{skill:?}"));
    for (is_padded, in_time) in [(false, 24), (true, 120)] {
        for attack in
            [Sweep, ShuffledSweep, JitteredSweep, ShuffledJitteredSweep, Bisection, JitteredBisection, OneFactor]
        {
            row(&format!("{attack:?}{}", if is_padded { ", padded" } else { "" }), &packages, |skill, operation| {
                let run =
                    |seed| answered(operation, &Traffic::new(skill, seed).attack(attack, is_padded, in_time + 1), 1);
                let mut held: Vec<usize> = (first_seed..first_seed + PROBERS).filter_map(run).collect();
                held.sort_unstable();
                let median = held.get(PROBERS as usize / 2).map_or("-".to_owned(), usize::to_string);
                format!("{:.1}% ({median})", 100.0 * held.len() as f64 / PROBERS as f64)
            });
        }
    }
    println!(
        "\nOf {CUSTOMERS} honest customers with {DECISIONS} decisions, in calls of {CASES_IN_A_CALL:?} cases: held"
    );
    for habit in [Plain, Sorted, Coarse, CoarseAndSorted, Duplicates, Corrections, Catalogue, OneEntity] {
        row(&format!("{habit:?}"), &packages, |skill, operation| {
            let run = |seed: u64| {
                let cases = Traffic::new(skill, seed).honest(habit, DECISIONS);
                answered(operation, &cases, CASES_IN_A_CALL[seed as usize % CASES_IN_A_CALL.len()])
            };
            (first_seed..first_seed + CUSTOMERS).filter_map(run).count().to_string()
        });
    }
    println!("\nAfter {EARLIER_CASES} cases: mean ms for one more (KiB held)");
    for habit in [Plain, Coarse, Catalogue] {
        let cell = |(skill, package): (RuleSkill, &Package)| {
            let cases = Traffic::new(skill, first_seed).honest(habit, EARLIER_CASES + TIMED_CASES);
            format!("{:>16}", cost(&package.operations[0], &cases))
        };
        if is_chosen("Cost") {
            println!(
                "{:<32}{}",
                format!("{habit:?}"),
                String::from_iter(RuleSkill::ALL.into_iter().zip(&packages).map(cell))
            );
        }
    }
}
