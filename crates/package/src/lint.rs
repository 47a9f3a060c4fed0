//! Warnings: things that are odd in a package, but do not stop it from being hosted.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{regex, regex_is_match};

use crate::frontmatter::Fields;
use crate::manifest::Exposure;
use crate::{Operation, Package, Shielding};

/// The Agent Skills specification's keys and its longest description.
const STANDARD_KEYS: [&str; 6] = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
const STANDARD_DESCRIPTION_CHARS: usize = 1_024;
/// A model that is talked into it can spell four letters of the skill in a result of this size.
const MAX_QUIET_AGENT_BITS: f64 = 32.0;

pub(crate) fn frontmatter(path: &str, fields: &Fields, folder: Option<&str>) -> Vec<String> {
    let field = |key: &str| fields.get(key).map_or("", String::as_str);
    let (name, description) = (field("name"), field("description"));
    let mut oddities = Vec::new();
    if name.is_empty() {
        oddities.push("has no name, so its folder's is used".to_owned());
    } else if name.len() > 64 || !regex_is_match!("^[a-z0-9]+(-[a-z0-9]+)*$", name) {
        oddities
            .push(format!("has the name {name:?}; a standard one is up to 64 lower-case letters, digits and hyphens"));
    } else if let Some(folder) = folder.filter(|folder| *folder != name) {
        oddities.push(format!("has the name {name:?}, unlike its folder {folder:?}"));
    }
    if description.is_empty() {
        oddities.push("has no description, so the model cannot tell when to use it".to_owned());
    } else if description.chars().count() > STANDARD_DESCRIPTION_CHARS {
        oddities.push("has a description of over 1,024 characters, which other hosts may refuse".to_owned());
    }
    let extra: Vec<&str> = fields.keys().map(String::as_str).filter(|key| !STANDARD_KEYS.contains(key)).collect();
    if !extra.is_empty() {
        oddities.push(format!("has keys outside the specification, which are ignored: {}", extra.join(", ")));
    }
    oddities.iter().map(|oddity| format!("{path} {oddity}.")).collect()
}

fn capacity_warning(operation: &Operation) -> Option<String> {
    let problem = match operation.bits() {
        _ if operation.allow_unbounded => return None,
        None => "is unbounded, and leaves room for free text. Only the filter guards it".to_owned(),
        Some(_) if !operation.is_bounded() => "leaves room for free text. Only the filter guards it".to_owned(),
        Some(bits) if operation.run.is_none() && bits > MAX_QUIET_AGENT_BITS => {
            format!("lets the model put {bits:.0} bits in each result, and no filter reads numbers")
        }
        Some(_) => return None,
    };
    Some(format!(
        "The output schema of {:?} {problem}. Use enums, ranges, maxItems and \"additionalProperties\": false.",
        operation.name
    ))
}

impl Package {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        warnings.extend(self.miscased_references());
        let giveaways = self.card.giveaways();
        if !giveaways.is_empty() {
            warnings.push(format!(
                "The card may give away constants or mechanisms to every customer: {giveaways:?}. \
                 Set a plainer description under [card] in skillkeep.toml."
            ));
        }
        warnings.extend(self.operations.iter().filter_map(capacity_warning));
        if self.exposure == Exposure::Shielded {
            let Shielding { obstacles, repeated_constants, .. } = self.shielding();
            warnings.extend(obstacles.into_iter().chain(repeated_constants));
        }
        warnings
    }

    /// Names that work on a Mac or on Windows, and fail in the sandbox.
    fn miscased_references(&self) -> BTreeSet<String> {
        let by_lower_case: BTreeMap<String, &String> =
            self.files.keys().map(|path| (path.to_lowercase(), path)).collect();
        let mut warnings = BTreeSet::new();
        for member in &self.members {
            let Some(text) = self.files.get(&member.instructions).map(|file| file.text()) else { continue };
            for mention in regex!(r"[\w-][\w./-]*\.\w+").find_iter(&text).map(|found| found.as_str()) {
                let path = format!("{}{mention}", member.folder());
                let actual = by_lower_case.get(&path.to_lowercase()).filter(|actual| ***actual != member.instructions);
                if let Some(actual) = actual.filter(|_| !self.files.contains_key(&path)) {
                    warnings.insert(format!("{} says {mention}, but the file is {actual}.", member.instructions));
                }
            }
        }
        warnings
    }
}
