use std::sync::Arc;

use skillkeep_package::{Exposure, Package, SKILLS_ROOT};
use skillkeep_sandbox::{Jail, Sandbox, SandboxError, View};

/// One version, ready to run.
pub struct LoadedSkill {
    pub package: Arc<Package>,
    /// The memory that its files take.
    pub bytes: u64,
    /// Where its operations run.
    pub(crate) whole: Jail,
    /// Where the agent's tools run.
    pub shell: Jail,
    pub(crate) shielded: Option<ShieldedJails>,
}

pub(crate) struct ShieldedJails {
    pub prose: Jail,
    pub scripts: Jail,
}

impl LoadedSkill {
    /// Blocks while it stages the files.
    pub fn new(
        sandbox: &Arc<Sandbox>,
        package: Arc<Package>,
        dependencies: Option<&[u8]>,
    ) -> Result<Self, SandboxError> {
        let (jail, staged) = (sandbox.jail(&package.runtime)?, Arc::new(sandbox.stage(&package, dependencies)?));
        let viewing = |view| jail.clone().with_skill(staged.clone(), view, package.mount());
        let whole = viewing(View::Whole);
        let shell = match package.exposure {
            Exposure::Open => whole.clone(),
            Exposure::Shielded => viewing(View::Public),
            // The default runtime and limits too, as the skill's own would tell of it.
            Exposure::Sealed => {
                let root = format!("{SKILLS_ROOT}/{}", package.card.name);
                sandbox.jail(&Default::default())?.with_skill(staged.clone(), View::Public, root)
            }
        };
        let shielded = (package.exposure == Exposure::Shielded)
            .then(|| ShieldedJails { prose: viewing(View::Prose), scripts: viewing(View::Script) });
        Ok(Self { package, bytes: staged.bytes, whole, shell, shielded })
    }
}
