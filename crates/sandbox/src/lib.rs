//! Runs untrusted code under bubblewrap. Off Linux the crate builds, and [`Sandbox::start`] explains itself.

mod dependencies;
mod error;
mod jail;
mod limits;
mod once;
pub mod paths;
mod probe;
mod runtime;
mod sandbox;
mod session;
mod shielded;
mod spare;
mod stage;
mod state;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;

pub use error::SandboxError;
pub use jail::{Jail, View};
pub use limits::Limits;
pub use once::{Command, Ending, Outcome};
pub use probe::Fitness;
pub use sandbox::{Sandbox, SandboxSettings};
pub use session::{Attempt, Collected, FileRead, Progress, Session};
pub use shielded::Apart;
pub use stage::StagedSkill;
pub use state::{MAX_STATE_BYTES, MAX_STATE_FILES, StateFiles};
