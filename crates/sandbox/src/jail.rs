//! What one sandbox holds, as bubblewrap's arguments.

use std::ffi::OsString;
use std::sync::Arc;

use skillkeep_package::SKILLS_ROOT;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::error::{Result, SandboxError};
use crate::paths::{DEPENDENCIES, HOME, INPUTS, OUTPUTS, SKILL_ALIASES, WORKSPACE, is_within};
use crate::platform::{self, Process};
use crate::runtime::Runtime;
use crate::spare::Spare;
use crate::{Limits, Sandbox, StagedSkill};

const SHARED_MEMORY_BYTES: u64 = 64 << 20;
const MAX_OPEN_FILES: u64 = 1_024;
/// Where programs look for code and settings. A script that is told to write there must fail.
const START_UP_FOLDERS: [&str; 4] = ["/etc", "/run", "/usr", HOME];
const SHIELD: &str = "/run/shield";
const ENVIRONMENT: [(&str, &str); 8] = [
    ("HOME", HOME),
    ("LANG", "C.UTF-8"),
    ("PATH", "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/run/python/bin:/run/bin"),
    ("PYTHONPATH", DEPENDENCIES),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONNOUSERSITE", "1"),
    // Numerical libraries reserve memory for a thread on each of the host's cores, and would meet the limit at once.
    ("OMP_NUM_THREADS", "2"),
    ("OPENBLAS_NUM_THREADS", "2"),
];

/// How much of a skill a sandbox sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    Whole,
    /// Its public files, and not its dependencies.
    Public,
    /// Its public files and its Markdown.
    Prose,
    /// All of it, for a script that must load nothing that a customer wrote.
    Script,
}

/// The plan of a sandbox. Nothing runs until it is used.
#[derive(Clone)]
pub struct Jail {
    sandbox: Arc<Sandbox>,
    runtime: Arc<Runtime>,
    skill: Option<(Arc<StagedSkill>, View, String)>,
    pub(crate) spare: Spare,
    pub limits: Limits,
}

impl Jail {
    pub(crate) fn new(sandbox: Arc<Sandbox>, runtime: Arc<Runtime>, limits: Limits) -> Self {
        Self { sandbox, runtime, skill: None, spare: Spare::default(), limits }
    }

    /// `root` is the package's root inside the sandbox.
    pub fn with_skill(self, staged: Arc<StagedSkill>, view: View, root: String) -> Self {
        Self { skill: Some((staged, view, root)), spare: Spare::default(), ..self }
    }

    pub(crate) fn has_skill(&self) -> bool {
        self.skill.is_some()
    }

    /// Builds a sandbox, which waits for [`set_going`] before it runs `argv`.
    pub(crate) fn prepare(&self, argv: &[impl AsRef<str>], folder: &str, as_init: bool) -> Result<Process> {
        let Limits { memory, processes, .. } = self.limits;
        let mut arguments = self.walls();
        arguments.extend(as_init.then(|| "--as-pid-1".into()));
        // Set inside the user namespace, the process limit counts this sandbox alone.
        let limits = format!("ulimit -c 0 -n {MAX_OPEN_FILES} -u {processes} -d {}", memory >> 10);
        let limit_then_run = format!("{limits} && read && printf . && exec -- \"$@\"");
        arguments.extend(["--chdir", folder, "--", "bash", "-c", &limit_then_run, "sandbox"].map(Into::into));
        arguments.extend(argv.iter().map(|argument| argument.as_ref().into()));
        platform::spawn(&self.sandbox.bubblewrap, &arguments, self.limits)
    }

    fn walls(&self) -> Vec<OsString> {
        let mut walls: Vec<OsString> = Vec::new();
        let mut add = |arguments: &[&dyn AsRef<std::ffi::OsStr>]| walls.extend(arguments.iter().map(OsString::from));
        add(&[&"--unshare-all", &"--unshare-user", &"--uid", &"1000", &"--gid", &"1000", &"--hostname", &"sandbox"]);
        add(&[&"--cap-drop", &"ALL", &"--new-session", &"--die-with-parent"]);
        // One sized, memory-backed root holds all that can be written, wherever a task puts its files.
        add(&[&"--size", &self.limits.disk.to_string(), &"--tmpfs", &"/"]);
        let is_script = self.skill.as_ref().is_some_and(|(_, view, _)| *view == View::Script);
        let frozen = START_UP_FOLDERS.iter().filter(|_| is_script);
        frozen.clone().for_each(|folder| add(&[&"--tmpfs", folder]));
        self.runtime.arguments.iter().for_each(|argument| add(&[argument]));
        if !self.runtime.has_accounts {
            add(&[&"--ro-bind", &self.sandbox.stage.accounts(), &"/etc/passwd"]);
        }
        add(&[
            &"--proc",
            &"/proc",
            &"--dev",
            &"/dev",
            &"--size",
            &SHARED_MEMORY_BYTES.to_string(),
            &"--tmpfs",
            &"/dev/shm",
        ]);
        add(&[&"--remount-ro", &"/dev", &"--symlink", &"/usr/bin/python3", &"/run/bin/python"]);
        ["/tmp", HOME, INPUTS, OUTPUTS].iter().for_each(|folder| add(&[&"--dir", folder]));
        ENVIRONMENT.iter().for_each(|(name, value)| add(&[&"--setenv", name, value]));
        if let Some((staged, view, root)) = &self.skill {
            add(&[&"--ro-bind", &staged.view(*view), &SKILLS_ROOT, &"--setenv", &"CLAUDE_SKILL_DIR", root]);
            // A script that walks its workspace must not come upon the skill.
            let aliases = SKILL_ALIASES.iter().filter(|alias| !(is_script && is_within(alias, WORKSPACE)));
            aliases.for_each(|alias| add(&[&"--symlink", &SKILLS_ROOT, alias]));
            if matches!(view, View::Whole | View::Script) {
                add(&[&"--ro-bind-try", &staged.dependencies(), &DEPENDENCIES]);
                if staged.has_actions {
                    add(&[&"--ro-bind", &self.sandbox.stage.action_client(), &"/run/bin/skillkeep-action"]);
                    // A run that waited for approval is run again, and should then ask in the same order.
                    add(&[&"--setenv", &"PYTHONHASHSEED", &"0"]);
                }
            }
        }
        if is_script {
            add(&[&"--ro-bind", &self.sandbox.stage.shield(), &format!("{SHIELD}/sitecustomize.py")]);
            add(&[&"--setenv", &"PYTHONPATH", &format!("{SHIELD}:{DEPENDENCIES}")]);
        }
        frozen.for_each(|folder| add(&[&"--remount-ro", folder]));
        walls
    }
}

/// Returns once the walls and limits are in place, and the command is starting.
pub(crate) async fn set_going(mut process: Process) -> Result<Process> {
    if process.stdin.write_all(b"\n").await.is_err() || process.stdout.read_u8().await.is_err() {
        let mut complaint = String::new();
        process.stderr.read_to_string(&mut complaint).await?;
        return Err(SandboxError::Unusable(format!("the sandbox did not start: {}", complaint.trim())));
    }
    Ok(process)
}
