//! Tells the calls that load the skill from those that work on the customer's data.

use lazy_regex::{regex, regex_is_match, regex_replace_all};
use skillkeep_sandbox::paths;

use crate::RawStep;

/// Programs that only show files.
const READERS: [&str; 36] = [
    "awk", "base32", "base64", "cat", "cd", "cut", "done", "du", "echo", "file", "find", "for", "grep", "head",
    "hexdump", "jq", "less", "ls", "more", "nl", "od", "printf", "pwd", "rev", "rg", "sed", "sort", "stat", "strings",
    "tac", "tail", "tr", "tree", "true", "wc", "xxd",
];

#[derive(PartialEq, Eq)]
pub(super) enum Reading {
    OnlySkill,
    /// It shows the skill, but also touches other files, so the customer must see that it happened.
    SkillAndMore,
    Other,
}

pub(super) fn is_skill_path(word: &str) -> bool {
    let path = paths::absolute(&word.trim_matches(['"', '\'']).replace("${HOME}", "~").replace("$HOME", "~"));
    word.contains("CLAUDE_SKILL_DIR") || paths::skill_roots().any(|root| paths::is_within(&path, root))
}

impl Reading {
    pub(super) fn of(step: &RawStep) -> Self {
        match (step.tool.as_str(), step.arguments["path"].as_str(), step.arguments["command"].as_str()) {
            ("read_file", Some(path), _) if is_skill_path(path) => Self::OnlySkill,
            ("bash", _, Some(command)) => Self::of_command(command),
            _ => Self::Other,
        }
    }

    fn of_command(command: &str) -> Self {
        let command = regex_replace_all!(r"\d?>&\d|[\d&]?> ?/dev/null", command, "");
        let unquoted = regex_replace_all!(r#"'[^']*'|"[^"]*""#, &command, "");
        let unquoted = regex_replace_all!(r"\bpython3? -m json\.tool\b", &unquoted, "jq");
        // A program follows each of these.
        let unquoted = regex_replace_all!(r"(?:^|\s)(?:do|xargs(?: -\S+)*|-exec|-execdir)\s", &unquoted, ";");
        let mut programs = regex!(r"[;|&\n`]|\$\(").split(&unquoted).filter_map(|part| part.split_whitespace().next());
        let words = || command.split([' ', '\t', '\n', ';', '<', '|', '&']);
        if !words().any(is_skill_path) || !programs.all(|name| READERS.contains(&name)) {
            return Self::Other;
        }
        let has_moved = words().any(|word| word == "cd");
        let is_elsewhere = |word: &str| {
            let is_relative =
                !has_moved && regex_is_match!(r"^[\w.][\w./-]*\.[a-z]\w{0,4}$", word) && word != "json.tool";
            (is_relative || regex_is_match!(r#"^["']?((\./)?(in|out)puts\b|/(workspace|root|tmp|app)\b|~/)"#, word))
                && !is_skill_path(word)
        };
        let may_write = unquoted.contains('>')
            || regex_is_match!(
                r#"(?sx) \bsed\b.*\s-(\w*i|-in-place) | \bsort\b.*\s-(\w*o|-output) | \s-(delete|fprint) | \bawk\b.*(>|system)
                | "[^"]*(\$\(|`)"#,
                &command
            );
        if may_write || words().any(is_elsewhere) { Self::SkillAndMore } else { Self::OnlySkill }
    }
}
