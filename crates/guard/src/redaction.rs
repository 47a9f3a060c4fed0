//! Trace redaction: the loading of the skill vanishes, and what is left is masked and filtered.

use lazy_regex::{regex, regex_replace_all};
use serde::Serialize;
use serde_json::{Value, json};
use skillkeep_package::Exposure;
use skillkeep_sandbox::paths;
use skillkeep_store::{Ciphertext, Keyring, StoreError};

use crate::filter::for_each_string;
use crate::{Filter, Leak, RawStep};

const MASK: &str = "[skill]";
/// Programs that only show files. A command made of these, with the skill among its words, is the loading of the skill.
const READERS: [&str; 20] = [
    "cat", "cd", "echo", "file", "find", "grep", "head", "less", "ls", "more", "nl", "pwd", "rg", "sed", "sort",
    "stat", "tail", "tree", "true", "wc",
];

/// One tool call, fit for a customer.
#[derive(Clone, Serialize)]
pub struct Step(Value);

#[derive(Default)]
pub struct Trace {
    pub(crate) steps: Vec<Step>,
    pub(crate) was_filtered: bool,
    pub leak: Leak,
}

impl Trace {
    /// Adds the step as the customer may see it, if they may.
    pub fn add(&mut self, raw: &RawStep, filter: &Filter) -> Option<&Step> {
        let mut step = json!([raw.tool, raw.arguments, raw.result]);
        // A sealed skill's agent never has its files.
        let has_skill = filter.protected.as_ref().is_some_and(|protected| protected.exposure != Exposure::Sealed);
        if has_skill && only_reads_skill(raw) {
            return None;
        }
        // The filter goes first, as masks would cut the runs of words that it looks for.
        self.was_filtered |= filter.json(&mut step, &mut self.leak);
        if has_skill {
            for_each_string(&mut step, &mut |text| *text = mask_paths(text, filter));
        }
        self.steps.push(Step(json!({"tool": step[0].take(), "arguments": step[1].take(), "result": step[2].take()})));
        self.steps.last()
    }
}

impl Step {
    pub fn encrypt(&self, keyring: &Keyring, task_id: &str) -> Result<Ciphertext, StoreError> {
        keyring.encrypt_json(&context(task_id), self)
    }

    pub fn decrypt(keyring: &Keyring, task_id: &str, step: &Ciphertext) -> Result<Self, StoreError> {
        keyring.decrypt_json(&context(task_id), step).map(Self)
    }
}

fn context(task_id: &str) -> String {
    format!("{task_id}/step")
}

fn is_skill_path(word: &str) -> bool {
    let path = paths::absolute(word.trim_matches(['"', '\'']));
    word.contains("CLAUDE_SKILL_DIR") || paths::skill_roots().any(|root| paths::is_within(&path, root))
}

fn only_reads_skill(step: &RawStep) -> bool {
    match (step.tool.as_str(), step.arguments["path"].as_str(), step.arguments["command"].as_str()) {
        ("read_file", Some(path), _) => is_skill_path(path),
        ("bash", _, Some(command)) => {
            let command = regex_replace_all!(r"\d?>&\d", command, "");
            let unquoted = regex_replace_all!(r#"'[^']*'|"[^"]*""#, &command, "");
            let mut programs = regex!(r"[;|&\n]").split(&unquoted).filter_map(|part| part.split_whitespace().next());
            command.split([' ', '\t', '\n', ';', '<']).any(is_skill_path)
                && programs.all(|name| READERS.contains(&name))
        }
        _ => false,
    }
}

fn mask_paths(text: &str, filter: &Filter) -> String {
    let masked = regex_replace_all!(r"[~\w./-]*/[\w./-]*", text, |path: &str| {
        if is_skill_path(path) || filter.names_skill_file(path) { MASK.to_owned() } else { path.to_owned() }
    });
    masked.into_owned()
}
