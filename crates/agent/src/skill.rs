use std::sync::Arc;

use skillkeep_package::{Exposure, Package};
use skillkeep_sandbox::{Jail, Sandbox, SandboxError, View};

/// One version, ready to run.
pub struct LoadedSkill {
    pub package: Arc<Package>,
    /// The memory that its files take.
    pub bytes: u64,
    /// Where its operations run.
    pub(crate) whole: Jail,
    /// Where the agent's tools run.
    pub(crate) shell: Jail,
}

impl LoadedSkill {
    /// Blocks while it stages the files.
    pub fn new(
        sandbox: &Arc<Sandbox>,
        package: Arc<Package>,
        dependencies: Option<&[u8]>,
    ) -> Result<Self, SandboxError> {
        let (jail, staged) = (sandbox.jail(&package.runtime)?, Arc::new(sandbox.stage(&package, dependencies)?));
        let whole = jail.with_skill(staged.clone(), View::Whole, package.mount());
        let shell = match package.exposure {
            Exposure::Open => whole.clone(),
            // The default runtime and limits too, as the skill's own would tell of it.
            Exposure::Sealed => {
                sandbox.jail(&Default::default())?.with_skill(staged.clone(), View::Public, package.mount())
            }
        };
        Ok(Self { package, bytes: staged.bytes, whole, shell })
    }
}
