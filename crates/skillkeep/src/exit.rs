//! Exit codes, so that a script can tell what to do next. clap takes 2, for a wrong command line.

use serde_json::Value;

use crate::client::Refused;

pub(crate) const HELP: &str = "\
Exit codes:
  0  Done
  1  Failed: a check, a task, or a request that was not valid
  2  The command line is wrong
  3  The key is missing, wrong or not allowed to do this
  4  Refused by a defence, a hold or a budget
  5  Try again later: the gateway is out of reach, busy or failing
  6  The task completed, but part of its output was redacted, withheld or missing";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    Denied = 3,
    Refused = 4,
    Unavailable = 5,
    Incomplete = 6,
}

impl Exit {
    pub(crate) fn of_check(has_passed: bool) -> Self {
        if has_passed { Self::Done } else { Self::Failed }
    }

    pub(crate) fn of_task(task: &Value) -> Self {
        match task["status"].as_str() {
            Some("completed") if task["output"]["complete"] == false => Self::Incomplete,
            Some("failed" | "cancelled") => Self::of_refusal(&task["error"]),
            _ => Self::Done,
        }
    }

    pub(crate) fn of_error(error: &anyhow::Error) -> Self {
        match (error.downcast_ref::<Refused>(), error.downcast_ref::<reqwest::Error>()) {
            (Some(refused), _) => Self::of_refusal(&refused.error),
            (_, Some(_)) => Self::Unavailable,
            _ => Self::Failed,
        }
    }

    fn of_refusal(error: &Value) -> Self {
        match (error["code"].as_str(), error["type"].as_str()) {
            (Some("unauthorized" | "forbidden"), _) => Self::Denied,
            (Some("extraction_refused" | "grant_held" | "budget_exhausted" | "effect_denied"), _) => Self::Refused,
            (_, Some("rate_limit_error" | "server_error")) => Self::Unavailable,
            _ => Self::Failed,
        }
    }
}
