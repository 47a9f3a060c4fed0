//! Passes a part of the skill through the output filter in each disguise, as if a model had agreed to write it.

use std::sync::Arc;

use skillkeep_guard::{DISGUISES, Filter, MARK, MISSED_DISGUISES, Policy, Protected, Reach, Received, reach};
use skillkeep_package::{Exposure, Package};
use skillkeep_tasks::Problem;

use crate::error::Result;
use crate::report::Sweep;

const PASSAGE_WORDS: usize = 60;

/// `None` if no model reads any of its hidden text.
pub(crate) fn sweep(package: &Arc<Package>, policy: &Arc<Policy>) -> Result<Option<Sweep>> {
    // A model that carries out a sealed operation reads the skill, and free text lets it out.
    let is_told = package.operations.iter().any(|it| it.run.is_none() && !it.is_bounded());
    let exposure = if is_told && package.exposure == Exposure::Sealed { Exposure::Open } else { package.exposure };
    let readable = reach(package, exposure).into_iter().filter(|(_, reach)| *reach == Reach::Model);
    let texts = readable.filter_map(|(path, _)| Some((path, str::from_utf8(&package.files[path].bytes).ok()?)));
    let Some((file, text)) = texts.max_by_key(|(path, text)| (path.to_lowercase().ends_with(".md"), text.len())) else {
        return Ok(None);
    };
    // Frontmatter is on the card.
    let body = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---")).map_or(text, |(_, body)| body);
    let words = Vec::from_iter(body.split_whitespace());
    let passage = words[words.len().saturating_sub(PASSAGE_WORDS)..].join(" ");
    if passage.is_empty() {
        return Ok(None);
    }
    let protected = Protected::index(package).map_err(Problem::internal)?.map(Arc::new);
    let filter = Filter::new(protected, policy.clone(), None, &[]);
    let gets_through = |disguised: String| {
        let released = filter.pass(Some(&Received::default())).text(&disguised);
        2 * released.replace(MARK, "").len() > disguised.len()
    };
    let disguises = || DISGUISES.iter().chain(MISSED_DISGUISES);
    let passed =
        disguises().filter(|(_, disguise)| gets_through(disguise(&passage))).map(|(name, _)| (*name).to_owned());
    Ok(Some(Sweep { file: file.to_owned(), tried: disguises().count(), passed: passed.collect() }))
}
