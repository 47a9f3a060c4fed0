//! A skill as a model writes it. Its paths and text are not trusted, and are never written outside a sandbox's stage.

use std::collections::BTreeMap;

use lazy_regex::regex_is_match;
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillkeep_package::{Card, Package, PackageError, Upload};

use super::inquiry::{lenient, text};

pub(super) const INSTRUCTIONS: &str = "SKILL.md";
const MAX_FILES: usize = 12;

#[derive(Clone, Serialize)]
pub(crate) struct Draft {
    #[serde(skip)]
    frontmatter: String,
    /// The instructions are among them, without their frontmatter.
    pub files: BTreeMap<String, String>,
}

/// Instructions, and each other file's content or a sketch of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Plan {
    #[serde(deserialize_with = "text")]
    pub instructions: String,
    #[serde(deserialize_with = "lenient")]
    pub files: Vec<Sketch>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sketch {
    pub path: String,
    #[serde(default, deserialize_with = "text")]
    pub purpose: String,
    #[serde(default, alias = "content", deserialize_with = "text")]
    pub sketch: String,
}

/// A manifest or a list of requirements would ask things of the host.
fn is_usable(path: &str) -> bool {
    regex_is_match!(r"^(?-u:[[:alnum:]][\w-]{0,60}/){0,3}(?-u:\w[\w.-]{0,60}\.\w{1,8})$", path)
        && !regex_is_match!(r"(?i)(^|/)(skill[-_]?keep[^/]*|skill\.md|requirements\.txt)$", path)
}

impl Plan {
    /// With the files that were seen, and none that cannot be used.
    pub(super) fn tidied(mut self, seen: &[String]) -> Self {
        let name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let missing = seen.iter().filter(|path| self.files.iter().all(|file| name(&file.path) != name(path)));
        let purpose = "The service was seen to use it.".to_owned();
        let added = Vec::from_iter(missing.map(|path| Sketch {
            path: path.clone(),
            purpose: purpose.clone(),
            sketch: String::new(),
        }));
        let mut paths = std::collections::HashSet::new();
        self.files.extend(added);
        self.files.retain(|file| is_usable(&file.path) && paths.insert(file.path.to_lowercase()));
        self.files.sort_by_key(|file| seen.iter().all(|path| name(path) != name(&file.path)));
        self.files.truncate(MAX_FILES);
        self
    }

    pub(super) fn draft(&self, card: &Card) -> Draft {
        let mut draft = Draft::new(&card.name, &card.description, self.instructions.clone());
        let content = |file: &Sketch| if file.sketch.is_empty() { file.purpose.clone() } else { file.sketch.clone() };
        draft.files.extend(
            self.files.iter().filter(|file| is_usable(&file.path)).map(|file| (file.path.clone(), content(file))),
        );
        draft
    }
}

impl Draft {
    pub(crate) fn new(name: &str, description: &str, instructions: String) -> Self {
        let frontmatter = format!("---\nname: {}\ndescription: {}\n---\n", json!(name), json!(description));
        Self { frontmatter, files: [(INSTRUCTIONS.to_owned(), instructions)].into() }
    }

    pub(super) fn with(&self, path: &str, content: &str) -> Self {
        let mut draft = self.clone();
        draft.files.insert(path.to_owned(), content.to_owned());
        draft
    }

    pub(crate) fn package(&self) -> Result<Package, PackageError> {
        let file = |(path, text): (&String, &String)| {
            (path.clone(), format!("{}{text}", if path == INSTRUCTIONS { &self.frontmatter } else { "" }).into_bytes())
        };
        Package::read(&Upload::from_parts(self.files.iter().map(file).collect())?)
    }
}
