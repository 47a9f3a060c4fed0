//! Replaces a package's links with copies, so that no link is ever stored or mounted.

use std::collections::BTreeMap;

use crate::error::{Result, invalid};
use crate::layout::split;
use crate::package::PackageFile;
use crate::upload::{Entry, Upload};

/// Ends a cycle of links.
const MAX_LINK_DEPTH: usize = 16;

type Entries = BTreeMap<String, Entry>;

/// The files below `root`, under names relative to it.
pub(crate) fn files_below(root: &str, upload: &Upload) -> Result<BTreeMap<String, PackageFile>> {
    let mut copier = Copier { root, entries: &upload.entries, copies: Upload::default(), visits: 0 };
    copier.copy_folder(root, "", 0)?;
    let files: BTreeMap<String, PackageFile> = (copier.copies.entries.into_iter())
        .filter_map(|(path, entry)| match entry {
            Entry::File { bytes, executable } => Some((path, PackageFile::new(bytes, executable))),
            Entry::Link { .. } => None,
        })
        .collect();
    match files.keys().find(|path| below(&files, &format!("{path}/")).next().is_some()) {
        Some(path) => Err(invalid!("{path} is both a file and a folder.")),
        None => Ok(files),
    }
}

fn below<'a, T>(map: &'a BTreeMap<String, T>, folder: &str) -> impl Iterator<Item = (&'a String, &'a T)> {
    map.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder))
}

struct Copier<'a> {
    root: &'a str,
    entries: &'a Entries,
    /// An upload of its own, so that the copies count against the limits.
    copies: Upload,
    visits: usize,
}

impl Copier<'_> {
    fn copy_folder(&mut self, from: &str, to: &str, depth: usize) -> Result<()> {
        for (path, entry) in below(self.entries, from) {
            self.copy(path, entry, &format!("{to}{}", &path[from.len()..]), depth)?;
        }
        Ok(())
    }

    fn copy(&mut self, path: &str, entry: &Entry, to: &str, depth: usize) -> Result<()> {
        let target = match entry {
            Entry::File { bytes, executable } => return self.copies.add_file(to, bytes.as_slice(), *executable),
            Entry::Link { target } => self.follow(path, path, target, depth)?,
        };
        let folder = if target.is_empty() { String::new() } else { format!("{target}/") };
        if !folder.starts_with(self.root) {
            return Err(invalid!("The link {path} leaves the package."));
        }
        match self.entries.get(&target) {
            Some(entry) => self.copy(&target, entry, to, depth + 1),
            None if path.starts_with(&folder) => Err(invalid!("The link {path} goes round in a circle.")),
            None if below(self.entries, &folder).next().is_none() => Err(invalid!("The link {path} leads nowhere.")),
            None => self.copy_folder(&folder, &format!("{to}/"), depth + 1),
        }
    }

    /// Where the link at `path` ends up, through any links on the way. Errors name `origin`.
    fn follow(&mut self, origin: &str, path: &str, target: &str, depth: usize) -> Result<String> {
        // Links that each name several others would otherwise cost exponential time.
        self.visits += 1;
        if depth > MAX_LINK_DEPTH || self.visits > MAX_LINK_DEPTH * self.entries.len() {
            return Err(invalid!("The link {origin} goes round in a circle, or through too many links."));
        }
        let mut at = split(path).0.trim_end_matches('/').to_owned();
        for part in target.split('/') {
            if target.starts_with('/') || (part == ".." && at.is_empty()) {
                return Err(invalid!("The link {origin} leaves the package."));
            }
            at = match part {
                "" | "." => continue,
                ".." => split(&at).0.trim_end_matches('/').to_owned(),
                _ if at.is_empty() => part.to_owned(),
                _ => format!("{at}/{part}"),
            };
            if let Some(Entry::Link { target }) = self.entries.get(&at) {
                at = self.follow(origin, &at, target, depth + 1)?;
            }
        }
        Ok(at)
    }
}
