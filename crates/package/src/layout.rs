//! Finds the package inside an upload: its root, its members and its manifest.

use lazy_regex::regex_is_match;

use crate::error::{Result, invalid};
use crate::upload::Upload;

pub(crate) const MANIFEST: &str = "skillkeep.toml";

/// `root` is a prefix of the upload's paths: empty, or ending in a slash. The rest are relative to it.
pub(crate) struct Layout {
    pub root: String,
    pub instruction_files: Vec<String>,
    pub manifest: Option<String>,
}

/// Splits a path after its last slash.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub(crate) fn find(upload: &Upload) -> Result<Layout> {
    let paths: Vec<&str> = upload.entries.keys().map(String::as_str).collect();
    let members = instruction_files(&paths)?;
    let mut root = common_folder(&members);
    let mut manifest = None;
    for path in paths.iter().filter(|path| resembles_manifest(split(path).1)) {
        let (folder, name) = split(path);
        let well_placed = if members.len() > 1 { root.starts_with(folder) } else { folder == root };
        if !name.eq_ignore_ascii_case(MANIFEST) {
            return Err(invalid!("{path} looks like a manifest, but would be ignored. Name it {MANIFEST}."));
        }
        if !well_placed || manifest.is_some() {
            return Err(invalid!(
                "{path} is misplaced. A package has one manifest, at its root: beside SKILL.md, or above a bundle's \
                 members."
            ));
        }
        (root, manifest) = (folder, Some(name.to_owned()));
    }
    let instruction_files = members.iter().map(|path| path[root.len()..].to_owned()).collect();
    Ok(Layout { root: root.to_owned(), instruction_files, manifest })
}

/// A misnamed manifest would leave a sealed skill open.
fn resembles_manifest(name: &str) -> bool {
    regex_is_match!(r"(?i)^\.?skill[-_ ]?keep(er)?\.(toml(\.txt)?|tml|ya?ml|json)$", name)
}

/// Each SKILL.md that is not below another.
fn instruction_files<'a>(paths: &[&'a str]) -> Result<Vec<&'a str>> {
    let mut candidates: Vec<&str> =
        paths.iter().copied().filter(|path| split(path).1.eq_ignore_ascii_case("SKILL.md")).collect();
    // Sorted by folder, a skill comes directly before all that is below it.
    candidates.sort_by_key(|path| split(path));
    candidates.dedup_by(|later, kept| later.starts_with(split(kept).0));
    if candidates.is_empty() {
        return Err(invalid!("The package has no SKILL.md."));
    }
    Ok(candidates)
}

fn common_folder<'a>(paths: &[&'a str]) -> &'a str {
    let mut folder = paths.first().map_or("", |path| split(path).0);
    while !paths.iter().all(|path| path.starts_with(folder)) {
        folder = split(folder.trim_end_matches('/')).0;
    }
    folder
}
