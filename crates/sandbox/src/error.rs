/// No message here holds anything that a sandbox printed once a skill's code could run.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("{0}")]
    Unusable(String),
    /// The package asks for what this gateway cannot give. Worded for its vendor.
    #[error("{0}")]
    Unfit(String),
    #[error("the sandbox failed: {0}")]
    Io(#[from] std::io::Error),
    #[error("the sandbox stopped answering")]
    Broken,
    #[error("the sandbox went past its memory limit")]
    OutOfMemory,
}

pub(crate) type Result<T> = std::result::Result<T, SandboxError>;
