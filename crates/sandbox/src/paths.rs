//! The places inside a sandbox, and which of them a customer may name.

use std::path::Path;

use percent_encoding::percent_decode_str;
use skillkeep_package::SKILLS_ROOT;

pub const WORKSPACE: &str = "/workspace";
pub const INPUTS: &str = "/workspace/inputs";
pub const OUTPUTS: &str = "/workspace/outputs";
pub const STATE_FOLDER: &str = "/state";
/// Published skills and tasks expect this home, though the sandbox's user is not root.
pub(crate) const HOME: &str = "/root";
pub(crate) const DEPENDENCIES: &str = "/run/python";

/// Where other agents keep skills, and so where instructions look for them. Each is a link to `/skills`.
pub const SKILL_ALIASES: [&str; 7] = [
    "/root/skills",
    "/root/.claude/skills",
    "/root/.codex/skills",
    "/root/.agents/skills",
    "/workspace/.claude/skills",
    "/mnt/skills/public",
    "/mnt/skills/user",
];

const SYSTEM_FOLDERS: [&str; 14] = [
    "/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/opt", "/proc", "/run", "/sbin", "/state", "/sys",
    "/usr",
];
/// Names that Python loads unasked.
const START_UP_NAMES: [&str; 4] = ["sitecustomize", "usercustomize", "site-packages", "pyvenv"];
const MAX_PATH_BYTES: usize = 1_024;
const MAX_NAME_BYTES: usize = 255;

/// The absolute form of a path, without `.` or `..`. Links are not considered.
pub fn absolute(path: &str) -> String {
    let base = if path.starts_with("~/") {
        HOME
    } else if path.starts_with('/') {
        ""
    } else {
        WORKSPACE
    };
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.trim_start_matches("~/").split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    format!("/{}", parts.join("/"))
}

pub fn is_within(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}

pub fn skill_roots() -> impl Iterator<Item = &'static str> {
    SKILL_ALIASES.into_iter().chain([SKILLS_ROOT])
}

/// The rest of an absolute path that is in a folder of skills.
pub fn below_skills(path: &str) -> Option<&str> {
    skill_roots().find_map(|root| Path::new(path).strip_prefix(root).ok()?.to_str())
}

/// Whether a script could take some part of this argument for a path into the skill. It depends on the argument alone.
pub fn may_reach_skill(argument: &str) -> bool {
    let decoded = percent_decode_str(argument).decode_utf8_lossy().replace("\\/", "/");
    let decoded = decoded.replace("${HOME}", "~").replace("$HOME", "~");
    let reaches = |word: &str| {
        // As in -i/skills.
        let word = if word.starts_with('-') { word.trim_start_matches(|it| !"/.~".contains(it)) } else { word };
        // What a pattern matches is known only up to its first wildcard.
        let (fixed, is_pattern) = word.find(['*', '?', '[', '{', '$']).map_or((word, false), |at| (&word[..at], true));
        let path = if fixed.starts_with('~') {
            format!("{HOME}{}", fixed.trim_start_matches(|it| it != '/'))
        } else {
            fixed.into()
        };
        let path = absolute(&path);
        let hidden =
            skill_roots().filter(|root| !is_within(root, WORKSPACE)).chain(["/proc", "/dev/fd", "/run", STATE_FOLDER]);
        let leads_there =
            |root: &str| is_within(&path, root) || is_within(root, &path) || (is_pattern && root.starts_with(&path));
        // A script may join a relative path to its own folder.
        word.split('/').any(|name| name == "..") || hidden.into_iter().any(leads_there)
    };
    let words = decoded.split(|it: char| it.is_whitespace() || "=,;:@|<>()\"'".contains(it));
    // A slash between words is a slash.
    let mut words = words.filter(|word| *word != "/" || !decoded.trim().contains(" / "));
    decoded.contains("CLAUDE_SKILL_DIR")
        || words.any(|word| reaches(word) || reaches(word.trim_start_matches(['[', '{'])))
}

/// The absolute form of a path that a customer gave for a file to place or collect, or why it is not allowed.
/// The answer depends on the path alone, so it tells nothing of any skill.
pub fn check_customer_path(given: &str) -> Result<String, &'static str> {
    let path = absolute(given);
    let is_start_up_name = |name: &str| START_UP_NAMES.contains(&name.split('.').next().unwrap_or(name));
    let is_hidden_in = |folder: &str| path.strip_prefix(folder).is_some_and(|rest| rest.starts_with("/."));
    if given.len() > MAX_PATH_BYTES || given.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
        Err("it is past the limit of 1,024 bytes, or 255 for one name")
    } else if given.contains(char::is_control) || given.split('/').any(|name| name == "..") {
        Err("it has a control character or `..`")
    } else if skill_roots().chain(SYSTEM_FOLDERS).any(|folder| is_within(&path, folder) || is_within(folder, &path)) {
        Err("it is in or above a folder that is kept for skills or the system")
    } else if is_hidden_in(HOME) || is_hidden_in(WORKSPACE) || path.split('/').any(is_start_up_name) {
        Err("it names a start-up file")
    } else {
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn customers_may_name_ordinary_places_only() {
        for (given, path) in [
            ("/root/alerts.csv", "/root/alerts.csv"),
            ("~/model.pth", "/root/model.pth"),
            ("data//./a.csv", "/workspace/data/a.csv"),
            ("/skillset/a", "/skillset/a"),
        ] {
            assert_eq!(check_customer_path(given).as_deref(), Ok(path));
        }
        for given in [
            "",
            "/",
            "/root",
            "//skills/a/SKILL.md",
            "/root/./skills/a",
            "/tmp/../skills",
            "/state/a",
            "/etc/passwd",
            "~/.bashrc",
            "/root/.local/lib/a.pth",
            "/app/sitecustomize.py",
            "/a\0b",
        ] {
            assert!(check_customer_path(given).is_err(), "{given}");
        }
    }

    #[test]
    fn an_argument_that_could_lead_into_the_skill_is_known() {
        let leading = "/skills/a/data.csv //skills/./a --in=/skills -i/skills/a @/skills/a a.csv,/skills/b ../data/t.csv / ~ ~root/skills \
            $HOME/.claude $CLAUDE_SKILL_DIR/a /proc/self/root/skills /s*/*/*.py /*/a file:///%73kills/a [\"\\/skills\"] /mnt /run/python";
        leading.split(' ').for_each(|argument| assert!(may_reach_skill(argument), "{argument}"));
        for argument in
            ["inputs/*.csv", "/workspace", ".", "--out=/tmp/a", "1..5", "a / b", "https://a.example/skills", "-5", ""]
        {
            assert!(!may_reach_skill(argument), "{argument}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_allowed_path_is_final_and_outside_the_skill(given in r"(/|\.|\.\.|~|root|skills|a){0,7}") {
            if let Ok(path) = check_customer_path(&given) {
                prop_assert_eq!(check_customer_path(&path), Ok(path.clone()));
                let folder = format!("{path}/");
                prop_assert!(!folder.starts_with("/skills/") && !folder.starts_with("/root/skills/"));
            }
        }
    }
}
