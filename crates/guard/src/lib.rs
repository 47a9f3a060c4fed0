//! The defences, and the only code that can turn what a run produced into what a customer is sent. It does no I/O.

mod detector;
mod filter;
mod fold;
mod limits;
mod policy;
mod raw;
mod release;
mod trace;
mod unveil;

pub use detector::{Detector, Mention, Screening, Suspicion};
pub use filter::{Filter, Leak, Pass, Protected, Received, Stream};
pub use limits::{GrantLimits, Limits};
pub use policy::{Mode, Policy, PolicyError, PromptPolicy};
pub use raw::{FileContent, OwnersView, RawFile, RawOutput, RawRecord, RawStderr, RawStep};
pub use release::{Output, Release, Released, ReleasedFile, Stack, Twin};
pub use trace::{Step, Trace};
