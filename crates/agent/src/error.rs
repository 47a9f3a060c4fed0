use skillkeep_guard::RawStderr;
use skillkeep_sandbox::SandboxError;
use skillkeep_store::{Refusal, StoreError};

/// What ends a run. A tool's ordinary failure is not one of these: the model is told, and goes on.
pub enum RunError {
    /// The provider's own words are left out, since they may quote the prompt.
    Model,
    /// The provider stopped the final answer before its end.
    CutOff,
    /// Which limit: `steps`, `tokens`, `time`, `memory`, `actions` or `state`.
    Limit(&'static str),
    /// The customer's files could not be put in the sandbox.
    Inputs(String),
    /// An operation failed. Both fields are for the vendor alone.
    Script {
        reason: String,
        stderr: RawStderr,
    },
    Refused(Refusal),
    /// The task waits for approval, and will be run again.
    Suspended,
    /// A change to the state folder was denied.
    Denied,
    Sandbox(SandboxError),
    Store(StoreError),
}

impl From<SandboxError> for RunError {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::OutOfMemory => Self::Limit("memory"),
            other => Self::Sandbox(other),
        }
    }
}

impl From<StoreError> for RunError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

pub(crate) type Result<T> = std::result::Result<T, RunError>;
