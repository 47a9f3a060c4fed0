//! The defences, and the only code that can turn what a run produced into what a customer is sent. It does no I/O.

mod address;
mod decisions;
mod detector;
mod disguises;
mod filter;
mod fold;
mod limits;
mod live;
mod meter;
mod policy;
mod probe;
mod raw;
mod reach;
mod release;
mod trace;
mod unveil;

pub use address::AddressPolicy;
pub use decisions::{RawDecisions, millibits};
pub use detector::{Detector, Mention, Screening, Suspicion};
pub use disguises::{DISGUISES, Disguise, MISSED_DISGUISES};
pub use filter::{Filter, Leak, MARK, Pass, Protected, Received};
pub use limits::{GrantLimits, Limits, Remaining};
pub use live::{Delta, LiveText, Writing};
pub use meter::{Reference, agreement, agreement_by_field};
pub use policy::{Mode, Policy, PolicyError, PromptPolicy};
pub use probe::{Batch, Probe, Window, method_request};
pub use raw::{FileContent, OwnersView, RawFile, RawOutput, RawRecord, RawStderr, RawStep, RawText};
pub use reach::{Reach, reach};
pub use release::{Output, Release, Released, ReleasedFile, Stack, Twin};
pub use trace::{Step, Trace};
pub use unveil::{QUICK_BYTES, is_quick_to_read};
