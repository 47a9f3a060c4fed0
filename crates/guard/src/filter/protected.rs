//! The index of what one version must not give away. It is built once, and shared by its tasks.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::BuildError;
use fixedbitset::FixedBitSet;
use lazy_regex::{regex, regex_is_match};
use skillkeep_package::{Exposure, Package, PackageFile};

use super::assets::Assets;
use super::corpus::{Corpus, CorpusBuilder, PASSAGE};
use super::exempt::Exempt;
use super::five_grams::FiveGrams;
use super::secrets::Secrets;
use crate::trace::Names;
use crate::unveil::{self, zones::Zones};

/// Wording and boilerplate that belong to nobody.
const COMMON: &str = include_str!("common.txt");
/// A number says more than a letter does, so a shorter run of digits is a copy.
const PASSAGE_OF_DIGITS: usize = 24;
const SMALL_PACKAGE_BYTES: usize = 64 << 10;
const FEW_SECRETS: usize = 4;

pub struct Protected {
    /// Whether making a task's filter, and each pass of it, costs little beyond reading the task's own text.
    pub is_quick: bool,
    pub(crate) package: Arc<Package>,
    pub(super) sources: Vec<Source>,
    pub(super) corpus: Corpus,
    parts: Vec<Part>,
    /// The first letter of each line, and that line's number.
    lines: Vec<(u32, u32)>,
    /// Text that scripts print. Every customer gets it, so its pieces are no drip.
    pub(super) spoken: FixedBitSet,
    pub(super) assets: Assets,
    pub(super) secrets: Secrets,
    /// What every customer may have, besides the card.
    pub(super) exempt: Exempt,
    pub(crate) names: Names,
    five_grams: OnceLock<FiveGrams>,
}

/// A protected file.
pub(super) struct Source {
    pub path: String,
    pub ids: Range<usize>,
}

/// One text of a source, or one of its runs of numbers.
pub(super) struct Part {
    start: usize,
    pub source: usize,
    /// How long a shared run must be to count as a copy.
    pub passage: usize,
}

#[derive(Default)]
struct Builder {
    corpus: CorpusBuilder,
    parts: Vec<Part>,
    lines: Vec<(u32, u32)>,
    spoken: FixedBitSet,
    end: usize,
}

fn is_licence(path: &str) -> bool {
    regex_is_match!(r"(?i)(^|/)(licen[sc]e|copying)(\.txt|\.md)?$", path)
}

pub(crate) fn hidden_files(package: &Package) -> impl Iterator<Item = (&String, &PackageFile)> {
    package.files.iter().filter(|(path, file)| file.mounted && !file.public && !is_licence(path))
}

impl Protected {
    /// `None` for a sealed skill whose outputs are all bounded: no text of it can leave, so a filter could only reveal.
    pub fn index(package: &Arc<Package>) -> Result<Option<Self>, BuildError> {
        if package.exposure == Exposure::Sealed && package.operations.iter().all(|it| it.is_bounded()) {
            return Ok(None);
        }
        Self::whatever_the_exposure(package).map(Some)
    }

    /// For the arguments of actions, which no schema of results bounds.
    pub fn whatever_the_exposure(package: &Arc<Package>) -> Result<Self, BuildError> {
        let mut files: Vec<_> = hidden_files(package).collect();
        // Only so much is mirrored, and large data files matter least.
        files.sort_by_key(|(_, file)| file.bytes.len());
        let (mut builder, mut sources, mut assets) = (Builder::default(), Vec::new(), Vec::new());
        for (source, (path, file)) in files.into_iter().enumerate() {
            let (start, text) = (builder.end, file.text());
            let is_text = unveil::is_text(text.as_bytes());
            if is_text {
                builder.add(source, text.as_bytes(), &printed_literals(path, &text));
            } else {
                unveil::texts_within(&file.bytes).iter().for_each(|text| builder.add(source, text, &[]));
            }
            assets.extend((!is_text || builder.end - start < 2 * PASSAGE).then_some((source, file.bytes.as_slice())));
            sources.push(Source { path: path.clone(), ids: start..builder.end });
        }
        let Builder { corpus, parts, lines, spoken, .. } = builder;
        let corpus = corpus.build();
        let mut protected = Self {
            is_quick: corpus.len().max(package.files.values().map(|file| file.bytes.len()).sum())
                <= SMALL_PACKAGE_BYTES
                && package.secrets.len() <= FEW_SECRETS
                && unveil::is_quick_to_read(&super::text_of(&package.card)),
            exempt: Exempt::nothing(corpus.len()),
            assets: Assets::new(assets.into_iter())?,
            secrets: Secrets::new(package.secrets.iter().map(String::as_str)),
            names: Names::of(package),
            five_grams: OnceLock::new(),
            package: package.clone(),
            sources,
            corpus,
            parts,
            lines,
            spoken,
        };
        let mut exempt = protected.exempt.clone();
        let counting: String = (0..200).map(|number| format!("{number} ")).collect();
        [COMMON, &counting].iter().for_each(|text| exempt.add_phrases(&protected, text.as_bytes()));
        for (_, file) in package.files.iter().filter(|(path, file)| file.public || is_licence(path)) {
            exempt.add(&protected, &file.bytes);
        }
        protected.exempt = exempt;
        Ok(protected)
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> u64 {
        (self.corpus.bytes() + 8 * self.lines.len()) as u64
    }

    /// Documents from one program share most of their bytes, so only a whole one is a copy. Its words are guarded anyway.
    pub(super) fn confirms_copy(&self, source: usize, bytes: &[u8]) -> bool {
        let file = &self.package.files[&self.sources[source].path].bytes;
        !unveil::is_document(file) || memchr::memmem::find(bytes, file).is_some()
    }

    pub(super) fn part_of(&self, id: usize) -> &Part {
        &self.parts[self.parts.partition_point(|part| part.start <= id) - 1]
    }

    pub(super) fn line_of(&self, id: usize) -> u32 {
        self.lines[self.lines.partition_point(|(start, _)| *start as usize <= id) - 1].1
    }

    /// Few policies need these.
    pub(super) fn five_grams(&self) -> &FiveGrams {
        self.five_grams.get_or_init(|| FiveGrams::of(&self.package, &self.sources))
    }
}

impl Builder {
    fn add(&mut self, source: usize, text: &[u8], literals: &[Range<usize>]) {
        let breaks: Vec<usize> = memchr::memchr_iter(b'\n', text).collect();
        let (mut line, mut literals) = (0, literals.iter().peekable());
        let ids = self.corpus.add(text, |id, bytes| {
            if line == 0 || breaks.get(line - 1).is_some_and(|end| *end < bytes.start) {
                line = breaks.partition_point(|end| *end < bytes.start) + 1;
                self.lines.push((id as u32, line as u32));
            }
            while literals.next_if(|literal| literal.end <= bytes.start).is_some() {}
            if literals.peek().is_some_and(|literal| literal.contains(&bytes.start)) {
                self.spoken.grow_and_insert(id);
            }
        });
        self.add_part(ids, source, PASSAGE);
        for chain in Zones::of(text).chains.into_iter().filter(|chain| chain.is_dense).map(|chain| chain.bytes) {
            let mut digits = chain.clone().filter(|place| text[*place].is_ascii_digit());
            let ids = self.corpus.add(&unveil::digits_as_letters(&text[chain]), |id, _| {
                let place = digits.next().unwrap_or_default();
                let line = breaks.partition_point(|end| *end < place) as u32 + 1;
                self.lines.extend(self.lines.last().is_none_or(|last| last.1 != line).then_some((id as u32, line)));
            });
            self.add_part(ids, source, PASSAGE_OF_DIGITS);
        }
    }

    fn add_part(&mut self, ids: Range<usize>, source: usize, passage: usize) {
        self.parts.push(Part { start: ids.start, source, passage });
        self.end = ids.end;
    }
}

/// The quoted strings on a script's lines that print, raise or format something.
fn printed_literals(path: &str, text: &str) -> Vec<Range<usize>> {
    if !regex_is_match!(r"\.(py|sh|js|mjs|ts|rb)$", path) {
        return Vec::new();
    }
    let printing = regex!(r#"(?m)^.*(print|echo|write|append|raise|throw|exit|log|\bf["']).*$"#).find_iter(text);
    let literals = printing.flat_map(|line| {
        let quoted = regex!(r#""[^"]*"|'[^']*'|`[^`]*`"#).find_iter(line.as_str());
        quoted.map(move |literal| line.start() + literal.start()..line.start() + literal.end())
    });
    literals.collect()
}
