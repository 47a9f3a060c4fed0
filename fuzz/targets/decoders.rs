//! Any bytes as an attachment and as a reply. A stream must give what the whole text gives.
#![no_main]

use std::path::Path;
use std::sync::{Arc, LazyLock};

use skillkeep_guard::{Detector, Filter, Protected};
use skillkeep_package::{Package, Upload};

static FILTER: LazyLock<Filter> = LazyLock::new(|| {
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/csv-report"));
    let package = Arc::new(Package::read(&Upload::from_path(folder).unwrap()).unwrap());
    Filter::new(Protected::index(&package).unwrap().map(Arc::new), Arc::default(), Some("ghijklmnopqrstuvghij"), &[])
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Detector::shared().unwrap().read("", &[bytes]);

    let text = String::from_utf8_lossy(bytes);
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let mut pass = FILTER.pass(None);
    let mut stream = pass.stream();
    let streamed = stream.push(first) + &stream.push(second) + &stream.finish();
    assert_eq!(streamed, FILTER.pass(None).text(&text));
});
