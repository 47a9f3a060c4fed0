//! The index of what one version must not give away. It is built once, and shared by its tasks.

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use foldhash::HashMap;
use skillkeep_package::{Exposure, Package};

use crate::words::{grams, hash};

/// A shorter file is too likely to equal an honest one.
const MIN_COPY_BYTES: usize = 64;

pub struct Protected {
    /// The paths that the maps' values index.
    pub(crate) sources: Vec<String>,
    pub(crate) grams: HashMap<u64, usize>,
    pub(crate) whole_files: HashMap<u64, usize>,
    pub(crate) secrets: AhoCorasick,
    /// The paths of files in sub-folders, as a command that starts in the skill's folder names them.
    pub(crate) relative_paths: AhoCorasick,
    pub(crate) exposure: Exposure,
}

impl Protected {
    /// `None` for a sealed skill whose outputs are all bounded: no text of it can leave, so a filter could only reveal.
    pub fn index(package: &Package) -> Result<Option<Self>, BuildError> {
        if package.exposure == Exposure::Sealed && package.operations.iter().all(|it| it.output.is_bounded()) {
            return Ok(None);
        }
        let (mut sources, mut gram_sources, mut whole_files) = (Vec::new(), HashMap::default(), HashMap::default());
        for (path, file) in package.files.iter().filter(|(_, file)| file.mounted && !file.public) {
            let text = file.text();
            if !text.contains('\0') {
                gram_sources.extend(grams(&text).map(|(_, gram)| (gram, sources.len())));
            }
            if file.bytes.len() >= MIN_COPY_BYTES {
                whole_files.insert(hash(&file.bytes), sources.len());
            }
            sources.push(path.clone());
        }
        let mut allow = |text: &str| grams(text).for_each(|(_, gram)| _ = gram_sources.remove(&gram));
        allow(&package.card.description);
        for operation in &package.card.operations {
            allow(&format!("{} {} {}", operation.description, operation.input, operation.output));
        }
        for file in package.files.values().filter(|file| file.public) {
            allow(&file.text());
            whole_files.remove(&hash(&file.bytes));
        }
        let within_member = |path: &'_ String| {
            let member = package.members.iter().find(|member| path.starts_with(member.folder()));
            Some(path[member.map_or(0, |member| member.folder().len())..].to_owned()).filter(|path| path.contains('/'))
        };
        let mut matcher = AhoCorasick::builder();
        matcher.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
        Ok(Some(Self {
            secrets: matcher.build(&package.secrets)?,
            relative_paths: matcher.build(sources.iter().filter_map(within_member))?,
            grams: gram_sources,
            whole_files,
            sources,
            exposure: package.exposure,
        }))
    }
}
