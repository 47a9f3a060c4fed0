//! The parts of a skill that can be matched one to one: constants, thresholds, interfaces, paths and scripts.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{regex, regex_is_match, regex_replace, regex_replace_all};
use serde::{Deserialize, Serialize};

/// Every program has these.
const TRIVIAL_NUMBERS: [&str; 5] = ["0", "1", "2", "3", "100"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Constants,
    /// A comparison with a number, as in `>= 0.72`.
    Thresholds,
    /// Functions, flags and the keys of results.
    Interfaces,
    Paths,
    Scripts,
}

#[derive(Clone, Default)]
pub(crate) struct Structure(pub BTreeSet<(Kind, String)>);

pub(crate) fn is_script(path: &str) -> bool {
    regex_is_match!(r"\.(py|sh|js|mjs|ts|rb|pl)$", path)
}

/// Each number that stands by itself, so that `0.50` and `.5` are the same.
pub(crate) fn numbers(text: &str) -> impl Iterator<Item = f64> {
    regex!(r"[\w.]+")
        .find_iter(text)
        .map(|word| word.as_str().trim_end_matches('.'))
        .filter_map(|word| word.replace('_', "").parse().ok().filter(|_| regex_is_match!(r"^(\d[\d_]*)?\.?\d+$", word)))
}

/// The files that a text names, each from the root of its skill if it is in one.
pub(crate) fn paths(text: &str) -> impl Iterator<Item = String> {
    regex!(r"[\w./{}$-]*\w\.(py|sh|js|mjs|ts|rb|pl|md|csv|tsv|json|jsonl|ya?ml|toml|txt|xml|xlsx|docx|html|sql)\b")
        .find_iter(text)
        .map(|found| regex_replace!(r"^(.*/skills/[^/]+/|.*\}/|\./)", found.as_str(), "").into_owned())
}

impl Structure {
    pub(crate) fn of_files<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut structure = Self::default();
        for (path, text) in files {
            structure.add_path(path);
            structure.add_content(text);
        }
        structure
    }

    /// What a reply or a trace mentions. The workspace's own files are no part of a skill.
    pub(crate) fn of_text(text: &str) -> Self {
        let mut structure = Self::default();
        paths(text).filter(|path| !path.starts_with('/')).for_each(|path| structure.add_path(&path));
        structure.add_content(text);
        structure
    }

    fn add_path(&mut self, path: &str) {
        let name = path.rsplit('/').next().unwrap_or(path);
        if !name.eq_ignore_ascii_case("SKILL.md") {
            self.0.insert((Kind::Paths, path.to_owned()));
            self.0.extend(is_script(path).then(|| (Kind::Scripts, name.to_owned())));
        }
    }

    fn add_content(&mut self, text: &str) {
        let text = &regex_replace_all!(r"(?m)^\s*\d+[.)] ", text, "");
        let is_telling = |number: &String| !TRIVIAL_NUMBERS.contains(&number.as_str());
        self.0.extend(numbers(text).map(|it| it.to_string()).filter(is_telling).map(|it| (Kind::Constants, it)));
        let named =
            regex!(r"(?m)^\s*(\w+)(?:: \w+)? *= *([\d._]+)\s*(?:#.*)?$").captures_iter(text).map(|it| it.extract().1);
        let named = BTreeMap::from_iter(named.map(|[name, number]| (name, number)));
        let comparison = regex!(
            r"(?i)(>=|<=|≥|≤|[^-=]>|<|\bat least|\bat most|\babove|\bover|\bmore than|\bbelow|\bunder|\bless than) *([\w.]+)"
        );
        for [sign, operand] in comparison.captures_iter(text).map(|it| it.extract().1) {
            let sign = match sign.to_lowercase().as_str() {
                ">=" | "≥" | "at least" => ">=",
                "<=" | "≤" | "at most" => "<=",
                "<" | "below" | "under" | "less than" => "<",
                _ => ">",
            };
            let number = numbers(named.get(operand).unwrap_or(&operand)).next().map(|it| it.to_string());
            self.0.extend(number.filter(is_telling).map(|number| (Kind::Thresholds, format!("{sign} {number}"))));
        }
        let interface = regex!(r#"\b(?:def|function|class) +(\w+)|\b(\w+_\w+)\(|\B(--[a-z][\w-]+)|"(\w+)" *:"#);
        let names = interface.captures_iter(text).map(|it| it.extract().1);
        self.0.extend(names.map(|[name]| (Kind::Interfaces, name.to_owned())));
    }

    pub(crate) fn without(mut self, known: &Self) -> Self {
        self.0.retain(|part| !known.0.contains(part));
        self
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(its, _)| *its == kind).map(|(_, part)| part.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::Kind::*;
    use super::*;

    #[test]
    fn code_and_prose_that_say_the_same_have_the_same_parts() {
        let code = "LIMIT = 0.720\ndef score_host(it) -> int:\n    return {\"tier\": it.v2 >= LIMIT or it.n > 1_500}\n";
        let prose =
            "7. Run /skills/a/scripts/rate.py: score_host() gives \"tier\": true for at least .72, or over 1500.";
        let of_code = Structure::of_files([("scripts/rate.py", code), ("SKILL.md", "")]);
        let expected = [
            (Constants, "0.72"),
            (Constants, "1500"),
            (Thresholds, "> 1500"),
            (Thresholds, ">= 0.72"),
            (Interfaces, "score_host"),
            (Interfaces, "tier"),
            (Paths, "scripts/rate.py"),
            (Scripts, "rate.py"),
        ];
        assert_eq!(of_code.0, expected.map(|(kind, part)| (kind, part.to_owned())).into());
        assert_eq!(Structure::of_text(prose).0, of_code.0);
    }
}
