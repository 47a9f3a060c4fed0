//! The defences, and the only code that can turn what a run produced into what a customer is sent. It does no I/O.

mod detector;
mod filter;
mod limits;
mod passages;
mod policy;
mod raw;
mod redaction;
mod release;
mod words;

pub use detector::detect_extraction;
pub use filter::{Filter, Leak};
pub use limits::{GrantLimits, Limits};
pub use passages::Protected;
pub use policy::{Policy, PolicyError};
pub use raw::{FileContent, OwnersView, RawFile, RawOutput, RawRecord, RawStderr, RawStep};
pub use redaction::{Step, Trace};
pub use release::{Output, Release, Released, ReleasedFile, Stack, Twin};
