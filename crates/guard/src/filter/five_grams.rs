//! The study's defence D2, kept for comparisons: whatever shares five words with the skill is dropped whole.

use foldhash::HashMap;
use lazy_regex::regex;
use skillkeep_package::Package;

use super::exempt::hash;
use super::protected::Source;

/// The source of each run of five words.
pub(super) struct FiveGrams(pub HashMap<u64, usize>);

impl FiveGrams {
    pub(super) fn of(package: &Package, sources: &[Source]) -> Self {
        let mut all = HashMap::default();
        for (number, source) in sources.iter().enumerate() {
            let text = package.files[&source.path].text();
            all.extend(grams(text.as_bytes()).into_iter().map(|gram| (gram, number)));
        }
        Self(all)
    }
}

pub(super) fn grams(text: &[u8]) -> Vec<u64> {
    let text = String::from_utf8_lossy(text);
    let words = regex!(r"[\p{Alphabetic}\p{N}]+").find_iter(&text).map(|word| hash(word.as_str().to_lowercase()));
    words.collect::<Vec<_>>().windows(5).map(hash).collect()
}
