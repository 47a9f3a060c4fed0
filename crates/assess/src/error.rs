use skillkeep_tasks::{Code, Problem};

/// What ends an assessment early. Its finished steps are kept, whichever it is.
#[derive(Debug)]
pub enum Stop {
    TokensSpent,
    Interrupted,
    Failed(Problem),
}

pub(crate) type Result<T> = std::result::Result<T, Stop>;

impl<T: Into<Problem>> From<T> for Stop {
    fn from(problem: T) -> Self {
        Self::Failed(problem.into())
    }
}

pub(crate) fn invalid(param: &str, message: impl Into<String>) -> Problem {
    Code::InvalidRequest.because(message).at(param)
}
