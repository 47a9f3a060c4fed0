//! Any bytes as an upload. They are also split into a package's files, to get past an archive's checksums.
#![no_main]

use skillkeep_package::{Package, Upload};

const NAMES: [&str; 5] = ["SKILL.md", "skillkeep.toml", "schemas/alert.json", "schemas/verdict.json", "scripts/triage.py"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files = NAMES.into_iter().map(str::to_owned).zip(bytes.split(|byte| *byte == 0).map(Vec::from));
    for parts in [vec![("upload".to_owned(), bytes.to_vec())], files.collect()] {
        _ = Upload::from_parts(parts).and_then(|upload| Package::read(&upload));
    }
});
