//! Masks a skill's paths, the names in its code, and its constants.
//!
//! A short number is masked for where it stands, never for its value: or printing a range would find the constant.

use foldhash::HashSet;
use lazy_regex::{bytes_regex, regex, regex_is_match, regex_replace_all};
use skillkeep_package::Package;
use skillkeep_sandbox::paths::{self, INPUTS, OUTPUTS};

use super::loading::is_skill_path;
use crate::filter::hidden_files;
use crate::unveil::is_text;

const PATH_MASK: &str = "[skill]";
const NAME_MASK: &str = "[name]";
const VALUE_MASK: &str = "[value]";
/// A number with this many digits cannot be found by listing candidates.
const UNGUESSABLE_DIGITS: usize = 6;
/// A customer's parameters are few. A table may hold every number, and would unmask them all.
const MAX_PARAMETERS: usize = 32;
/// A larger file is data, whose keys the customer's data may share.
const MAX_CONFIG_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Names {
    files: HashSet<String>,
    /// Modules, functions, classes, constants and long numbers that are no ordinary words.
    symbols: HashSet<String>,
    /// Functions named by an ordinary word. They are masked only where they are called.
    calls: HashSet<String>,
    /// The names of constants, in lower case.
    settings: HashSet<String>,
}

/// The names and numbers that a customer wrote themselves, or has from the card.
pub(crate) struct KnownWords(HashSet<String>);

impl KnownWords {
    fn lacks(&self, hidden: &HashSet<String>, word: &str) -> bool {
        hidden.contains(word) && !self.0.contains(word)
    }
}

fn is_coined(name: &str) -> bool {
    name.len() >= 4 && !name.starts_with("__") && regex_is_match!(r"_|[a-z][A-Z]|^[A-Z0-9]{5,}$", name)
}

impl Names {
    pub(crate) fn of(package: &Package) -> Self {
        let mut names = Self::default();
        for (path, file) in hidden_files(package) {
            let name = path.rsplit('/').next().unwrap_or(path);
            names.files.extend(name.contains('.').then(|| name.to_owned()));
            let module = name.strip_suffix(".py").map(str::to_owned);
            match module.filter(|module| !module.starts_with("__")) {
                Some(module) if is_coined(&module) => names.symbols.extend([module]),
                module => names.calls.extend(module),
            }
            if regex_is_match!(r"(?i)\.(py|sh|js|mjs|ts|rb|md|toml|ini|cfg)$", name) && is_text(&file.bytes) {
                names.add_code(&file.text());
            } else if regex_is_match!(r"(?i)\.(json|ya?ml)$", name) && file.bytes.len() <= MAX_CONFIG_BYTES {
                let text = file.text();
                let keys = regex!(r#"([A-Za-z_]\w{2,})"?: *-?(?:\d\d|[2-9]|\d\.\d)"#).captures_iter(&text);
                names.settings.extend(keys.map(|found| found[1].to_lowercase()));
            }
        }
        names.files.insert("SKILL.md".to_owned());
        names
    }

    fn add_code(&mut self, code: &str) {
        for found in regex!(r"(?m)^\s*(?:export |async )*(?:def|class|function) (\w+) ?[(:{]").captures_iter(code) {
            match &found[1] {
                name if is_coined(name) => self.symbols.insert(name.to_owned()),
                name => name.len() >= 5 && !name.starts_with("__") && self.calls.insert(name.to_owned()),
            };
        }
        let constants = regex!(r"(?m)^(?:(?:export|const|readonly) )*([A-Z][A-Z0-9_]+)(?:: [^=\n]+)? ?=[^=]");
        let constants = constants.captures_iter(code).map(|found| found[1].to_owned());
        self.symbols.extend(constants.filter(|name| is_coined(name)));
        for found in
            regex!(r"(?m)(?:^|const |[(,] ?)([A-Za-z_]\w{2,})(?:: \w+)? ?= ?(-?\d[\d_]*\.?\d*)").captures_iter(code)
        {
            if !matches!(&found[2], "0" | "1") {
                self.settings.insert(found[1].to_lowercase());
            }
            if found[2].trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count() >= UNGUESSABLE_DIGITS {
                self.symbols.insert(found[2].trim_start_matches('-').to_owned());
            }
        }
    }

    pub(crate) fn known_from<'a>(&self, texts: impl Iterator<Item = &'a [u8]>) -> KnownWords {
        let (mut known, mut room) = (HashSet::default(), MAX_PARAMETERS);
        for text in texts {
            let mut numbers = HashSet::default();
            for token in
                bytes_regex!(r"(?-u)\w[\w.-]*\w|\w").find_iter(text).filter_map(|it| str::from_utf8(it.as_bytes()).ok())
            {
                for word in token.split(['.', '-']).chain([token]) {
                    if [&self.files, &self.symbols, &self.calls].iter().any(|names| names.contains(word)) {
                        known.insert(word.to_owned());
                    } else if numbers.len() <= room && word.parse::<f64>().is_ok() {
                        numbers.insert(word);
                    }
                }
            }
            if let Some(left) = room.checked_sub(numbers.len()) {
                room = left;
                known.extend(numbers.into_iter().map(str::to_owned));
            }
        }
        KnownWords(known)
    }

    pub(super) fn mask_paths(&self, text: &str, known: &KnownWords) -> String {
        let text = regex_replace_all!(r"(\$\{?\w+\}?|[~\w./-])[\w./-]*", text, |token: &str, _| {
            let (path, stop) = token.split_at(token.trim_end_matches('.').len());
            let is_customers =
                || [INPUTS, OUTPUTS].iter().any(|folder| paths::is_within(&paths::absolute(path), folder));
            let is_file = known.lacks(&self.files, path.rsplit('/').next().unwrap_or(path)) && !is_customers();
            if is_file || (path.contains(['/', '$']) && is_skill_path(path)) {
                format!("{PATH_MASK}{stop}")
            } else {
                token.to_owned()
            }
        });
        // A traceback gives a function's name and a line of its source after each path.
        regex_replace_all!(r#"(File "\[skill\]"), line \d+.*(\n    .*)*"#, &text, |_, file, _| String::from(file))
            .into_owned()
    }

    /// `is_code` is for what the model wrote, where it may have put the skill's thresholds in its own words.
    pub(super) fn mask_names(&self, text: &str, known: &KnownWords, is_code: bool) -> String {
        let value = |before: &str, number: &str, is_secret: bool| {
            format!("{before}{}", if is_secret && !known.0.contains(number) { VALUE_MASK } else { number })
        };
        let text = regex_replace_all!(
            r#"(([A-Za-z_][\w-]*)["']?(?: ?[=:] ?| is | of | )-?)(\d+(?:\.\d+)?)\b"#,
            text,
            |_, before, name: &str, number| {
                value(before, number, self.settings.contains(&name.to_lowercase().replace('-', "_")))
            }
        );
        let text = regex_replace_all!(
            r"((?:[<>]=?|[=!]=) ?-?)(\d{2,}(?:\.\d+)?|\d\.\d+)\b|((?:= ?|--[\w-]+ )-?)(\d+\.\d+)\b",
            &text,
            |_, a, b, c, d| { value(&format!("{a}{c}"), &format!("{b}{d}"), is_code) }
        );
        let masked = regex_replace_all!(
            r"(\b(?:import|from) )?(\d+\.\d+|\w+)(\(| import\b)?",
            &text,
            |all: &str, before: &str, word: &str, after: &str| {
                let is_call = !after.is_empty() || before == "import ";
                let mask = if word.starts_with(|first: char| first.is_ascii_digit()) { VALUE_MASK } else { NAME_MASK };
                if known.lacks(&self.symbols, word) || (is_call && known.lacks(&self.calls, word)) {
                    format!("{before}{mask}{after}")
                } else {
                    all.to_owned()
                }
            }
        );
        masked.into_owned()
    }
}
