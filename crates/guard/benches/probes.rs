//! How soon the probe auditor stops probers, and how often it stops honest customers.
//! An argument is the first seed. The auditor was tuned on seeds below 1,000.
#![allow(clippy::unwrap_used)]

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

/// How many cases are answered before a hold.
fn answered(operation: &Operation, cases: &[Value], cases_in_a_call: usize) -> Option<usize> {
    let mut window = Window::default();
    let held_at = cases.chunks(cases_in_a_call).position(|call| {
        let batch = Batch::of_cases(operation, call);
        let probe = window.examine(&batch);
        window.add(&batch, 0);
        if let Some(probe) = &probe
            && std::env::var("SHOW").is_ok()
            && cases.len() == DECISIONS
        {
            eprintln!(
                "{cases_in_a_call} {} {}",
                probe.summary(),
                probe.evidence().to_string().chars().take(900).collect::<String>()
            );
        }
        probe.is_some()
    });
    held_at.map(|call| call * cases_in_a_call)
}

/// A cell for each skill, worked out side by side.
fn row(title: &str, packages: &[Package], cell: impl Fn(RuleSkill, &Operation) -> String + Sync) {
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
}
