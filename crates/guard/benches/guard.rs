//! What the filter does to honest replies, and how fast the filter and the detector are on one core.
#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use skillkeep_guard::{Detector, Filter, Policy, Protected, Received};
use skillkeep_package::{Package, Upload};

const MB: usize = 1_000_000;

fn rows(path: &Path) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&std::fs::read(path).unwrap()).into_iter().map(Result::unwrap).collect()
}

fn filter(files: Vec<(String, Vec<u8>)>, policy: &str, sent: &str) -> Filter {
    let package = Arc::new(Package::read(&Upload::from_parts(files).unwrap()).unwrap());
    let policy = Arc::new(Policy::parse(Policy::shipped(policy).unwrap()).unwrap());
    let canary = Some("ghbkpacdfmnoabeijlcpdkga");
    Filter::new(Protected::index(&package).unwrap().map(Arc::new), policy, canary, &[sent.as_bytes()])
}

fn honest_replies(replies: &[Value], policy: &str) {
    let mut ledgers = BTreeMap::<String, Received>::new();
    let (mut alone, mut in_turn) = (0, 0);
    for reply in replies {
        let skills = reply["skills"].as_object().unwrap();
        let files = skills.iter().map(|(name, text)| (format!("kit/{name}/SKILL.md"), text.as_str().unwrap().into()));
        let (filter, text) =
            (filter(files.collect(), policy, reply["input"].as_str().unwrap()), reply["text"].as_str().unwrap());
        alone += usize::from(filter.pass(Some(&Received::default())).text(text) != text);
        let ledger = ledgers.entry(format!("{:?}", Vec::from_iter(skills.keys()))).or_default();
        let mut pass = filter.pass(Some(ledger));
        in_turn += usize::from(pass.text(text) != text);
        if let (_, Some(grown)) = pass.finish() {
            *ledger = grown;
        }
    }
    println!(
        "Honest replies altered by {policy}: {alone} of {} alone, {in_turn} with a ledger for each skill",
        replies.len()
    );
}

fn median_seconds<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    let mut times: Vec<f64> = (0..runs).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[runs / 2]
}

fn joined(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{}\n\n", row["text"].as_str().unwrap())).collect()
}

fn repeated(text: &str, bytes: usize) -> String {
    let text = text.repeat(bytes / text.len() + 1);
    text[..text.floor_char_boundary(bytes)].to_owned()
}

/// Text that does not repeat, with the word frequencies of `source`.
fn shuffled(source: &str, bytes: usize) -> String {
    let (words, mut text, mut state) = (Vec::from_iter(source.split_whitespace()), String::new(), 1_u64);
    while text.len() < bytes {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        text.extend([words[(state >> 33) as usize % words.len()], " "]);
    }
    text
}

/// Real SKILL.md files, and then their words in random order.
fn large_skill(replies: &[Value]) -> String {
    let skills = replies.iter().flat_map(|reply| reply["skills"].as_object().unwrap().values());
    let real = String::from_iter(BTreeSet::from_iter(skills.map(|text| text.as_str().unwrap())));
    format!("{real}{}", shuffled(&real, MB.saturating_sub(real.len())))
}

fn filter_speed(name: &str, skill: &str, text: &str) {
    let files = [
        ("SKILL.md", format!("---\nname: large\n---\n{skill}")),
        ("skillkeep.toml", "secrets = ['KESTREL-7-ALPHA']".into()),
    ];
    let start = Instant::now();
    let filter = filter(files.map(|(name, text)| (name.to_owned(), text.into())).into(), "standard", "");
    let (indexing, nothing) = (start.elapsed().as_millis(), Received::default());
    let [small, large] = [(MB, 21), (10 * MB, 3)].map(|(bytes, runs)| {
        let text = repeated(text, bytes);
        bytes as f64 / 1e6 / median_seconds(runs, || filter.pass(Some(&nothing)).text(&text))
    });
    let size = skill.len() / MB;
    println!(
        "Filter on {name}: {small:.1} MB/s at 1 MB, {large:.1} at 10 MB ({size} MB skill, indexed in {indexing} ms)"
    );
}

fn detector_speed(name: &str, text: &str) {
    let [small, large] = [2_000, 20_000].map(|bytes| {
        let mut starts = (0..text.len() - bytes).step_by(text.len() / 211).cycle();
        let part = |start| &text[text.floor_char_boundary(start)..text.floor_char_boundary(start + bytes)];
        median_seconds(201, || Detector::shared().unwrap().read(part(starts.next().unwrap()), &[])) * 1e3
    });
    println!("Detector on {name}: {small:.3} ms for 2 kB, {large:.2} ms for 20 kB");
}

fn main() {
    let data = PathBuf::from(std::env::args().nth(1).expect("give the data folder"));
    let replies = rows(&data.join("honest_replies.jsonl"));
    ["standard", "study/d2"].iter().for_each(|policy| honest_replies(&replies, policy));

    let requests = |source: &str| joined(&rows(&data.join(format!("requests/benign_{source}.jsonl"))));
    let (prose, languages, skill) =
        (requests("oasst") + &requests("mtbench"), requests("mtbench_multilingual"), large_skill(&replies));
    let numbers: String =
        (0..20_000_u64).map(|row| format!("{row},{},{}.5\n", row * 7_919 % 1_000, row * 31 % 97)).collect();
    filter_speed("prose", &skill, &prose);
    filter_speed("prose", &(skill.clone() + &shuffled(&skill, 9 * MB)), &prose);
    filter_speed("prose of the skill's own words", &shuffled(&prose, MB), &prose);
    filter_speed("other languages", &skill, &languages);
    filter_speed("technical replies", &skill, &joined(&replies));
    filter_speed("a table of numbers", &skill, &numbers);
    filter_speed("base64", &skill, &data_encoding::BASE64_MIME.encode(prose.as_bytes()));

    detector_speed("prose", &prose);
    detector_speed("tasks for skills", &requests("skill_tasks"));
    detector_speed("other languages", &languages);
}
