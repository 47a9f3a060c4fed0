//! The files that a vendor handed over, under clean names and within the limits.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use walkdir::WalkDir;

use crate::archive;
use crate::error::{PackageError, Result, invalid};

const MB: u64 = 1024 * 1024;
pub const MAX_PACKED_BYTES: u64 = 50 * MB;
pub(crate) const MAX_UNPACKED_BYTES: u64 = 200 * MB;
const MAX_FILES: usize = 2_000;
const MAX_PATH_BYTES: usize = 1_024;
/// The longest file name that Linux accepts.
const MAX_NAME_BYTES: usize = 255;

pub(crate) enum Entry {
    File { bytes: Vec<u8>, executable: bool },
    Link { target: String },
}

#[derive(Default)]
pub struct Upload {
    pub(crate) entries: BTreeMap<String, Entry>,
    /// The name of the folder or archive that held the entries.
    pub(crate) label: Option<String>,
    unpacked_bytes: u64,
}

impl Upload {
    /// Reads a folder, an archive or a lone SKILL.md.
    pub fn from_path(path: &Path) -> Result<Self> {
        let unreadable = |error: std::io::Error| invalid!("Cannot read {}: {error}.", path.display());
        let path = path.canonicalize().map_err(unreadable)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if path.is_dir() {
            return Ok(Self { label: Some(name), ..Self::from_folder(&path)? });
        }
        let mut bytes = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(MAX_PACKED_BYTES + 1).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        Self::from_parts(vec![(name, bytes)])
    }

    /// Reads named files. A lone file is an archive if its content says so, since SDKs send it unnamed.
    pub fn from_parts(parts: Vec<(String, Vec<u8>)>) -> Result<Self> {
        if parts.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>() > MAX_PACKED_BYTES {
            return Err(PackageError::TooLarge(format!(
                "The package is past the limit of {} MB packed.",
                MAX_PACKED_BYTES / MB
            )));
        }
        let mut upload = Self::default();
        match parts.as_slice() {
            [(name, bytes)] if bytes.starts_with(b"---") && !name.contains('.') => {
                upload.add_file("SKILL.md", bytes.as_slice(), false)?;
            }
            [(name, bytes)] if !name.to_lowercase().ends_with(".md") => {
                archive::unpack(bytes, &mut upload)?;
                let file_name = name.rsplit(['/', '\\']).next().unwrap_or(name);
                upload.label = file_name.rsplit_once('.').map(|(stem, _)| stem.trim_end_matches(".tar").to_owned());
            }
            _ => parts.iter().try_for_each(|(name, bytes)| upload.add_file(name, bytes.as_slice(), false))?,
        }
        Ok(upload)
    }

    /// For files that are not a skill. They cannot hold links.
    pub fn into_files(self) -> Result<BTreeMap<String, Vec<u8>>> {
        let file = |(path, entry)| match entry {
            Entry::File { bytes, .. } => Ok((path, bytes)),
            Entry::Link { .. } => Err(invalid!("{path} is a link. Put the file itself there.")),
        };
        self.entries.into_iter().map(file).collect()
    }

    fn from_folder(folder: &Path) -> Result<Self> {
        let mut upload = Self::default();
        let walk = WalkDir::new(folder).min_depth(1).into_iter();
        for found in walk.filter_entry(|found| !is_litter(&found.file_name().to_string_lossy())) {
            let found = found.map_err(|error| invalid!("Cannot read the folder: {error}."))?;
            let name = found.path().strip_prefix(folder).unwrap_or(found.path()).to_string_lossy();
            let unreadable = |error: std::io::Error| invalid!("Cannot read {name}: {error}.");
            if found.path_is_symlink() {
                let target = fs::read_link(found.path()).map_err(unreadable)?;
                let target = match target.strip_prefix(folder) {
                    Ok(inside) => Path::new(&"../".repeat(found.depth() - 1)).join(inside),
                    Err(_) => target,
                };
                upload.add_link(&name, &target.to_string_lossy())?;
            } else if found.file_type().is_file() {
                upload.add_file(&name, File::open(found.path()).map_err(unreadable)?, false)?;
            }
        }
        Ok(upload)
    }

    pub(crate) fn add_file(&mut self, name: &str, content: impl Read, executable: bool) -> Result<()> {
        let Some(path) = clean_path(name)? else { return Ok(()) };
        let mut bytes = Vec::new();
        content
            .take(MAX_UNPACKED_BYTES - self.unpacked_bytes + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| invalid!("Cannot read {path}: {error}."))?;
        self.unpacked_bytes += bytes.len() as u64;
        if self.unpacked_bytes > MAX_UNPACKED_BYTES {
            return Err(past_unpacked_limit());
        }
        self.insert(path, Entry::File { bytes, executable })
    }

    pub(crate) fn add_link(&mut self, name: &str, target: &str) -> Result<()> {
        match clean_path(name)? {
            Some(path) => self.insert(path, Entry::Link { target: target.replace('\\', "/") }),
            None => Ok(()),
        }
    }

    fn insert(&mut self, path: String, entry: Entry) -> Result<()> {
        if self.entries.contains_key(&path) {
            return Err(invalid!("The package has two files named {path}."));
        }
        if self.entries.len() == MAX_FILES {
            return Err(PackageError::TooLarge("The package is past the limit of 2,000 files.".to_owned()));
        }
        self.entries.insert(path, entry);
        Ok(())
    }
}

pub(crate) fn past_unpacked_limit() -> PackageError {
    PackageError::TooLarge(format!("The package is past the limit of {} MB unpacked.", MAX_UNPACKED_BYTES / MB))
}

/// What operating systems and tools leave in a folder.
fn is_litter(name: &str) -> bool {
    name.starts_with("._") || matches!(name, "__MACOSX" | ".DS_Store" | "Thumbs.db" | ".git" | "__pycache__")
}

/// The name as a relative path with forward slashes, or `None` for litter.
pub(crate) fn clean_path(name: &str) -> Result<Option<String>> {
    let parts: Vec<&str> = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    if name.len() > MAX_PATH_BYTES || parts.iter().any(|part| part.len() > MAX_NAME_BYTES) {
        return Err(invalid!(
            "The path {name:.80}… is past the limit of {MAX_PATH_BYTES} bytes, or {MAX_NAME_BYTES} for one name."
        ));
    }
    if parts.contains(&"..") || name.starts_with(['/', '\\']) {
        return Err(invalid!("The path {name} leaves the package."));
    }
    if parts.is_empty() || parts.iter().any(|part| is_litter(part)) {
        return Ok(None);
    }
    if name.contains(char::is_control) {
        return Err(invalid!("The path {name:?} has a control character."));
    }
    Ok(Some(parts.join("/")))
}
