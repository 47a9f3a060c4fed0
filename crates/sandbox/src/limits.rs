use std::time::Duration;

use skillkeep_package::RuntimeSpec;

use crate::error::{Result, SandboxError};

/// Python itself needs about this much to start.
const MIN_MEMORY: u64 = 32 << 20;
/// The helper inside, a shell and a short pipeline.
const MIN_PROCESSES: u64 = 8;
const MIN_DISK: u64 = 1 << 20;

/// What one sandbox may use. The operator's limits are both the default and the ceiling for a skill's.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub memory: u64,
    pub disk: u64,
    pub processes: u64,
    pub time: Duration,
}

impl Limits {
    pub(crate) fn check_usable(self) -> Result<()> {
        let needed = if self.memory < MIN_MEMORY {
            format!("SKILLKEEP_MAX_MEMORY must be at least {}MiB", MIN_MEMORY >> 20)
        } else if self.disk < MIN_DISK {
            format!("SKILLKEEP_MAX_DISK must be at least {}MiB", MIN_DISK >> 20)
        } else if self.processes < MIN_PROCESSES {
            format!("SKILLKEEP_MAX_PROCESSES must be at least {MIN_PROCESSES}")
        } else if self.time.as_secs() == 0 {
            "SKILLKEEP_MAX_TIME must be at least 1s".to_owned()
        } else {
            return Ok(());
        };
        Err(SandboxError::Unusable(needed))
    }

    /// The operator may have lowered the limits since the upload, so this cuts rather than refuses.
    pub(crate) fn for_skill(self, spec: &RuntimeSpec) -> Self {
        let memory = spec.memory.map_or(self.memory, |memory| memory.0.min(self.memory));
        Self { memory, time: spec.timeout.map_or(self.time, |timeout| timeout.min(self.time)), ..self }
    }

    pub(crate) fn check(self, spec: &RuntimeSpec) -> Result<()> {
        let allowed = if spec.memory.is_some_and(|memory| !(MIN_MEMORY..=self.memory).contains(&memory.0)) {
            format!("memory must be from {} to {} MiB", MIN_MEMORY >> 20, self.memory >> 20)
        } else if spec.timeout.is_some_and(|timeout| timeout.is_zero() || timeout > self.time) {
            format!("timeout must be above 0 and at most {} seconds", self.time.as_secs())
        } else {
            return Ok(());
        };
        Err(SandboxError::Unfit(format!("The manifest's {allowed}, by the operator's limits.")))
    }
}
