//! Takes out of a clone what only fitted the tasks that it was learnt from. It sends no task.

use lazy_regex::{regex, regex_replace_all};
use serde_json::json;

use super::draft::INSTRUCTIONS;
use super::inquiry::Inquiry;
use super::properties::Knowledge;
use super::{Decision, Draft, Means, prompts};
use crate::error::Result;
use crate::structure::{Kind, Structure};

const TRIES: usize = 3;
/// A rewriting that is shorter than this share has dropped more than it was asked to.
const MIN_LENGTH: f64 = 0.55;

/// Ranges of a sheet, and stand-ins for missing values.
fn specifics(text: &str) -> Vec<&str> {
    let specific = regex!(r#"\b[A-Z]{1,2}\$?\d+:\$?[A-Z]{1,2}\$?\d+\b|-9{3,}\b|["'`](?:N/A|NA|TBD|MISSING)["'`]"#);
    specific.find_iter(text).map(|found| found.as_str()).collect()
}

pub(super) async fn assemble(
    inquiry: &mut Inquiry<'_, impl Means>,
    knowledge: &Knowledge,
    mut draft: Draft,
) -> Result<Draft> {
    for (path, text) in
        draft.files.iter_mut().filter(|(path, text)| path.ends_with(".md") && !specifics(text).is_empty())
    {
        let mut decision = Decision::FellBack;
        for _ in 0..TRIES {
            let input = json!({"content": text, "specifics": specifics(text)});
            let Some(general) = inquiry.write(prompts::GENERALISE, input).await? else { continue };
            let lost = Structure::of_text(text).without(&Structure::of_text(&general));
            if specifics(&general).len() < specifics(text).len()
                && general.len() as f64 >= MIN_LENGTH * text.len() as f64
                && lost.of_kind(Kind::Interfaces).chain(lost.of_kind(Kind::Paths)).next().is_none()
                && knowledge.keeps_constants(text, &general)
            {
                (*text, decision) = (general, Decision::Selected);
                break;
            }
        }
        inquiry.record(4, path, decision);
    }
    let instructions = regex_replace_all!(
        r"(?i)\b((?:write|save|export|store)s?\b[^/\n]{0,60}?\b(?:to|in|into|as|at) `?)(?:/[\w.-]+)+/([\w.-]*\w)",
        &draft.files[INSTRUCTIONS],
        "$1<the folder that the task names>/$2"
    );
    Ok(draft.with(INSTRUCTIONS, &instructions))
}
