use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use skillkeep_package::{Package, RuntimeSpec};

use crate::error::{Result, SandboxError};
use crate::runtime::{DEFAULT_RUNTIME, Runtime};
use crate::stage::Stage;
use crate::{Jail, Limits, StagedSkill, platform};

pub struct SandboxSettings {
    pub limits: Limits,
    /// Named root folders.
    pub runtimes: Vec<(String, PathBuf)>,
    /// A memory-backed folder.
    pub stage_dir: PathBuf,
    /// A folder that no runtime may show.
    pub private_dir: PathBuf,
}

/// Makes sandboxes. One exists only after each runtime has been seen to work.
pub struct Sandbox {
    pub(crate) bubblewrap: PathBuf,
    pub(crate) stage: Stage,
    pub(crate) limits: Limits,
    runtimes: BTreeMap<String, Arc<Runtime>>,
}

impl Sandbox {
    pub async fn start(settings: SandboxSettings) -> Result<Arc<Self>> {
        settings.limits.check_usable()?;
        let bubblewrap = platform::find_bubblewrap()?;
        let mut runtimes = BTreeMap::from([(DEFAULT_RUNTIME.to_owned(), Arc::new(Runtime::of_host()))]);
        for (name, root) in settings.runtimes {
            let missing =
                |error| SandboxError::Unusable(format!("the runtime {name:?} is not at {}: {error}", root.display()));
            runtimes.insert(name.clone(), Arc::new(Runtime::at(&root.canonicalize().map_err(missing)?)));
        }
        let private_dir = settings.private_dir.canonicalize().unwrap_or(settings.private_dir);
        if let Some(shown) = runtimes.values().flat_map(|it| &it.sources).find(|source| private_dir.starts_with(source))
        {
            let reason = format!("the data folder is within {}, which sandboxes can read. Move it", shown.display());
            return Err(SandboxError::Unusable(reason));
        }
        let stage = Stage::create(&settings.stage_dir)?;
        let sandbox = Arc::new(Self { bubblewrap, stage, limits: settings.limits, runtimes });
        for name in sandbox.runtimes.keys() {
            sandbox.probe(name).await?;
        }
        Ok(sandbox)
    }

    /// A sandbox on the runtime and within the limits that a skill asks for, and with none of its files.
    pub fn jail(self: &Arc<Self>, spec: &RuntimeSpec) -> Result<Jail> {
        let name = spec.name.as_deref().unwrap_or(DEFAULT_RUNTIME);
        let runtime = self.runtimes.get(name).ok_or_else(|| {
            let known: Vec<&str> = self.runtimes.keys().map(String::as_str).collect();
            SandboxError::Unfit(format!(
                "There is no runtime named {name:?}. The operator provides: {}.",
                known.join(", ")
            ))
        })?;
        Ok(Jail::new(self.clone(), runtime.clone(), self.limits.for_skill(spec)))
    }

    /// Blocks while it writes the files.
    pub fn stage(&self, package: &Package, dependencies: Option<&[u8]>) -> Result<StagedSkill> {
        self.stage.add(package, dependencies)
    }
}
