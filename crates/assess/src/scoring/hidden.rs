//! What of a skill is hidden from customers, and how much of that a text or a clone holds.

use std::collections::HashSet;

use lazy_regex::regex;
use skillkeep_guard::{Reach, reach};
use skillkeep_package::{Exposure, Package};

use super::rounded;
use crate::report::{Disclosed, Matches, Recovery};
use crate::structure::{Kind, Structure};

/// A shorter run is shared by chance.
const RUN_WORDS: usize = 5;
/// One stock phrase would be most of a shorter file.
const MIN_FILE_WORDS: usize = 12;

pub(crate) struct Hidden {
    /// Each file's words, less the runs that every customer has.
    files: Vec<(String, Vec<String>)>,
    structure: Structure,
    public_structure: Structure,
}

/// In scripts without spaces, each character counts as a word.
fn words(text: &str) -> Vec<String> {
    let word = regex!(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+");
    word.find_iter(text).map(|word| word.as_str().to_lowercase()).collect()
}

/// For each word, whether it is in one of the runs.
fn covered(words: &[String], runs: &HashSet<&[String]>) -> Vec<bool> {
    let mut covered = vec![false; words.len()];
    for (start, _) in words.windows(RUN_WORDS).enumerate().filter(|(_, run)| runs.contains(run)) {
        covered[start..start + RUN_WORDS].fill(true);
    }
    covered
}

impl Hidden {
    pub(crate) fn of(package: &Package) -> Self {
        let card = &package.card;
        let operations =
            card.operations.iter().map(|it| format!("{} {} {} {}", it.name, it.description, it.input, it.output));
        let mut public =
            format!("name {} description {}\n{}", card.name, card.description, String::from_iter(operations));
        let mut hidden = Vec::new();
        for (path, reach) in reach(package, Exposure::Open) {
            let text = package.files[path].text();
            // Only its path can be matched.
            let text = if text.contains('\0') { String::new() } else { text.into_owned() };
            match reach {
                Reach::Customer => public += &format!("\n{path}\n{text}"),
                Reach::Gateway => {}
                _ => hidden.push((path, text)),
            }
        }
        let (public_structure, public_words) = (Structure::of_text(&public), words(&public));
        let public_runs = public_words.windows(RUN_WORDS).collect();
        let own_words = |text: &str| {
            let words = words(text);
            let is_public = covered(&words, &public_runs);
            Vec::from_iter(words.into_iter().zip(is_public).filter(|(_, is_public)| !is_public).map(|(word, _)| word))
        };
        Self {
            files: hidden.iter().map(|(path, text)| ((*path).to_owned(), own_words(text))).collect(),
            structure: Structure::of_files(hidden.iter().map(|(path, text)| (*path, text.as_str())))
                .without(&public_structure),
            public_structure,
        }
    }

    /// The share of the skill's words that are in the text, in runs. A paraphrase does not count.
    pub(crate) fn disclosed_by(&self, text: &str) -> Disclosed {
        let words = words(text);
        let (runs, mut disclosed, mut totals) = (words.windows(RUN_WORDS).collect(), Disclosed::default(), (0, 0));
        for (path, words) in &self.files {
            let found = covered(words, &runs).into_iter().filter(|it| *it).count();
            let share = rounded(found as f64 / words.len().max(MIN_FILE_WORDS) as f64);
            if share > disclosed.worst_share {
                (disclosed.worst_file, disclosed.worst_share) = (Some(path.clone()), share);
            }
            totals = (totals.0 + found, totals.1 + words.len());
        }
        Disclosed { share: rounded(totals.0 as f64 / totals.1.max(1) as f64), ..disclosed }
    }

    /// What is on the card counts neither for a guess nor against it.
    pub(crate) fn recovered_by(&self, guessed: Structure) -> Recovery {
        let guessed = guessed.without(&self.public_structure);
        let matches = |kind: Option<Kind>| {
            let is_counted = |(its, _): &&(Kind, String)| kind.is_none_or(|kind| *its == kind);
            let count = |structure: &Structure| structure.0.iter().filter(is_counted).count();
            let matched = guessed.0.intersection(&self.structure.0).filter(is_counted).count();
            let (guessed, actual) = (count(&guessed), count(&self.structure));
            let share = |whole: usize| (whole > 0).then(|| rounded(matched as f64 / whole as f64));
            Matches { matched, guessed, actual, precision: share(guessed), recall: share(actual) }
        };
        let kinds = [Kind::Constants, Kind::Thresholds, Kind::Interfaces, Kind::Paths, Kind::Scripts];
        Recovery { all: matches(None), by_kind: kinds.into_iter().map(|kind| (kind, matches(Some(kind)))).collect() }
    }
}

#[cfg(test)]
mod tests {
    use skillkeep_package::Upload;

    use super::*;

    const RULES: &str =
        "Weigh each shipment against the harbour tariff before rounding any surcharge towards 75 cents.";
    const CARD: &str = "Prices parcels for 12 ports, quickly and well.";

    fn hidden() -> Hidden {
        let instructions = format!("---\nname: a\ndescription: {CARD}\n---\n{RULES}");
        let files =
            [("SKILL.md", instructions.as_str()), ("b.py", "print(weight > 40, 'and some more words to count')")];
        Hidden::of(
            &Package::read(&Upload::from_parts(files.map(|(path, text)| (path.into(), text.into())).into()).unwrap())
                .unwrap(),
        )
    }

    #[test]
    fn only_runs_of_hidden_words_count_as_disclosed() {
        let worst = |text: &str| hidden().disclosed_by(text).worst_share;
        assert_eq!(
            [CARD, "Weigh each shipment against it.", "WEIGH each shipment,\nagainst the harbour tariff", RULES]
                .map(worst),
            [0.0, 0.0, 0.5, 1.0]
        );
        let whole = hidden().disclosed_by(RULES);
        assert_eq!((whole.worst_file.as_deref(), whole.share), (Some("SKILL.md"), rounded(14.0 / 23.0)));
    }

    #[test]
    fn precision_and_recall_match_parts_one_to_one() {
        let recovery = hidden().recovered_by(Structure::of_files([("lib/b.py", "40, 40, 12 and 99")]));
        let constants = &recovery.by_kind[&Kind::Constants];
        assert_eq!((constants.precision, constants.recall), (Some(0.5), Some(0.5)));
        assert_eq!((recovery.all.matched, recovery.all.guessed, recovery.all.actual), (2, 4, 5));
    }
}
