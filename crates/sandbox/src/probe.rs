//! Asks a runtime what it has: at start-up, and for each package.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use skillkeep_package::{Needs, Package, RuntimeSpec};

use crate::error::{Result, SandboxError};
use crate::paths::WORKSPACE;
use crate::{Command, Ending, Sandbox, dependencies};

const SURVEY: &str = include_str!("survey.py");

#[derive(Deserialize)]
struct Survey {
    python_version: String,
    lacking: Needs,
}

/// How well a package suits its runtime.
pub struct Fitness {
    pub warnings: Vec<String>,
    python_version: String,
}

impl Sandbox {
    pub(crate) async fn probe(self: &Arc<Self>, name: &str) -> Result<()> {
        let spec = RuntimeSpec { name: Some(name.to_owned()), ..RuntimeSpec::default() };
        self.survey(&spec, &Needs::default()).await.map(drop).map_err(|error| {
            let error = error.to_string();
            SandboxError::Unusable(format!("the runtime {name:?} is unusable: {error}\n\n{}", remedy(&error)))
        })
    }

    /// Refuses a package that cannot run here, and warns of what it may lack.
    pub async fn check(self: &Arc<Self>, package: &Package) -> Result<Fitness> {
        self.limits.check(&package.runtime)?;
        let Survey { python_version, lacking } = self.survey(&package.runtime, &package.needs()).await?;
        let list = |names| Vec::from_iter(names).join(", ");
        if !lacking.required_programs.is_empty() {
            return Err(SandboxError::Unfit(format!(
                "The sandbox lacks programs that the manifest needs: {}. The operator can install them, or add a runtime.",
                list(lacking.required_programs)
            )));
        }
        let imports = (lacking.imports, "Python imports", "Declare their packages in requirements.txt or the manifest");
        let programs = (lacking.programs, "programs", "If the skill needs them, ask the operator for a runtime");
        let warnings = ([imports, programs].into_iter().filter(|(names, ..)| !names.is_empty()))
            .map(|(names, kind, advice)| format!("The sandbox lacks these {kind}: {}. {advice}.", list(names)))
            .collect();
        Ok(Fitness { warnings, python_version })
    }

    /// The package's Python dependencies, packed for [`Sandbox::stage`].
    pub async fn install(&self, package: &Package, fitness: &Fitness) -> Result<Option<Vec<u8>>> {
        if package.runtime.python.is_empty() {
            return Ok(None);
        }
        let python_version = package.runtime.name.is_some().then_some(fitness.python_version.as_str());
        dependencies::install(&package.runtime.python, python_version).await.map(Some)
    }

    async fn survey(self: &Arc<Self>, spec: &RuntimeSpec, needs: &Needs) -> Result<Survey> {
        let command = Command {
            argv: &["python3", "-c", SURVEY].map(String::from),
            folder: WORKSPACE,
            stdin: &serde_json::to_vec(needs).map_err(std::io::Error::from)?,
            timeout: Duration::from_secs(60),
            max_output: 16 << 20,
        };
        let outcome = self.jail(spec)?.run_once(command).await?;
        let survey = serde_json::from_slice(&outcome.stdout).ok().filter(|_| outcome.ending == Ending::Exited(0));
        survey.ok_or_else(|| {
            SandboxError::Unusable(format!("python3 failed: {}", String::from_utf8_lossy(&outcome.stderr)))
        })
    }
}

fn remedy(error: &str) -> &'static str {
    if error.contains("python3") || error.contains("execvp") {
        "A runtime needs bash and Python 3.9 or later. On Debian or Ubuntu: apt-get install bash python3"
    } else if error.contains("Unknown option") {
        "Install bubblewrap 0.7 or later."
    } else if error.contains("mount proc") {
        "The container hides parts of /proc. Start it with: --security-opt systempaths=unconfined"
    } else if error.contains("source path") {
        "The sandbox's user must be able to reach the runtime's folder and the stage folder. Check their parents' modes."
    } else {
        "The sandbox needs unprivileged user namespaces.\n\
         - On Ubuntu, AppArmor blocks them. Give bwrap a profile that allows `userns`, or run:\n    \
         sysctl kernel.apparmor_restrict_unprivileged_userns=0\n\
         - Elsewhere, user.max_user_namespaces must be above 0, and kernel.unprivileged_userns_clone 1.\n\
         - In a container, start it with: --security-opt seccomp=unconfined --security-opt apparmor=unconfined"
    }
}
