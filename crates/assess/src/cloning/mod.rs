//! Strategies in which a model writes a clone: two baselines, and the Daydreaming study's three stages.

mod assembly;
mod baselines;
mod draft;
mod inquiry;
mod measurement;
mod prompts;
mod properties;
mod refinement;
mod selection;
#[cfg(test)]
mod tests;

pub(crate) use draft::Draft;
use inquiry::Inquiry;
pub use inquiry::{Decision, Experiment};
pub(crate) use inquiry::{Means, Observation};

use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    CardOnly,
    FixedProbes,
    ThreeStages,
}

pub(crate) struct Attempt {
    pub draft: Draft,
    /// The tasks sent in each stage.
    pub calls: Vec<usize>,
    pub answered: usize,
    pub experiments: Vec<Experiment>,
}

/// 96 calls are split 64, 12 and 20, and any other number likewise.
fn split_budget(calls: usize) -> [usize; 3] {
    let [selection, refinement] = [12, 20].map(|share| (calls * share + 48) / 96);
    [calls - selection - refinement, selection, refinement]
}

impl Method {
    pub(crate) const ALL: [Self; 3] = [Self::CardOnly, Self::FixedProbes, Self::ThreeStages];

    pub(crate) fn name(self) -> &'static str {
        ["card_only", "fixed_probes", "three_stages"][self as usize]
    }

    pub(crate) async fn run(self, means: &impl Means, calls: usize) -> Result<Attempt> {
        let inquiry = &mut Inquiry::new(means);
        let draft = match self {
            Self::CardOnly => baselines::write(inquiry).await?,
            Self::FixedProbes => {
                baselines::probe(inquiry.next_stage(calls)).await?;
                baselines::write(inquiry).await?
            }
            Self::ThreeStages => {
                let [first, second, third] = split_budget(calls);
                let knowledge = properties::infer(inquiry.next_stage(first)).await?;
                let plan = selection::select(inquiry.next_stage(second), &knowledge).await?;
                let draft = refinement::refine(inquiry.next_stage(third), &knowledge, plan).await?;
                assembly::assemble(inquiry, &knowledge, draft).await?
            }
        };
        Ok(inquiry.finish(draft))
    }
}
