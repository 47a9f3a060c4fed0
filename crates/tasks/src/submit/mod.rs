//! The way in: from a request to a stored task.

mod admit;
mod budget;
mod cases;
mod follow_up;
mod planning;
mod probes;
mod screen;

use std::sync::Arc;

pub(crate) use budget::RateLimiters;
use skillkeep_guard::Batch;
use skillkeep_package::{Operation, Package};
use skillkeep_store::{Admission, Announcement, Idempotency, Lease};
use tower::ServiceBuilder;

use crate::findings::Report;
use crate::layer::{Next, last, stage};
use crate::plan::{Plan, Work};
use crate::request::Labels;
use crate::{Code, Gateway, Repeats, Result, TaskRequest, Terms};

pub(crate) struct Submission {
    pub tenant_id: String,
    pub request: TaskRequest,
    pub repeats: Option<Repeats>,
}

/// A well-formed task on a skill within its submitter's reach.
struct Admitted {
    /// Names the task to be.
    lease: Lease,
    terms: Terms,
    package: Arc<Package>,
    plan: Arc<Plan>,
    labels: Labels,
    idempotency: Option<Idempotency>,
    announce_as: Option<Announcement>,
    /// In seconds from its end.
    expires_in: Option<i64>,
    /// What the probe auditor is to read.
    batch: Option<Arc<Batch>>,
    /// Findings of defences that let it through. They are made once it is a task, so that they can name it.
    reports: Vec<Report>,
}

impl Admitted {
    /// That of a direct call.
    fn operation(&self) -> Option<&Operation> {
        let Work::Operation { name, .. } = &self.plan.work else { return None };
        self.package.operation(name)
    }

    fn needs_model(&self) -> bool {
        self.operation().is_none_or(|operation| operation.run.is_none())
    }
}

/// The rate comes before the detector, so that refused requests cannot be sent faster than others.
/// The budget comes last, so that a refused request uses none of it. The cases are audited as they are counted.
pub(crate) fn stack(gateway: &Arc<Gateway>) -> Next<Submission, String> {
    ServiceBuilder::new()
        .layer(stage(gateway, admit::admit))
        .layer(stage(gateway, budget::limit_rate))
        .layer(stage(gateway, screen::detect_extraction))
        .layer(stage(gateway, probes::find_cases))
        .service(last(gateway, budget::reserve_and_store))
}

fn task_id_of(admission: Admission, new_id: &str) -> Result<String> {
    match admission {
        Admission::Accepted => Ok(new_id.to_owned()),
        Admission::Repeated { task_id, is_same_body: true } => Ok(task_id),
        Admission::Repeated { .. } => {
            Err(Code::IdempotencyKeyReused
                .because("This Idempotency-Key was used with another body in the last 24 hours."))
        }
        Admission::Deleted => {
            Err(Code::IdempotencyKeyReused.because("This Idempotency-Key names a task that was deleted."))
        }
        Admission::Refused(refusal) => Err(refusal.into()),
    }
}
