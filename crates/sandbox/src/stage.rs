//! The memory-backed folder where skills lie in the clear, for sandboxes to mount.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use skillkeep_package::{Exposure, Member, Package, PackageFile, SKILLS_ROOT, is_prose};
use tempfile::TempDir;

use crate::error::Result;
use crate::{View, dependencies, platform};

const PREFIX: &str = "skillkeep-stage-";
const LOCK: &str = "lock";

pub(crate) struct Stage {
    folder: TempDir,
    /// Held while this process lives. A stage whose lock is free was left by a crash.
    _lock: File,
}

/// One version, laid out for mounting. Its folder goes when this does.
pub struct StagedSkill {
    folder: TempDir,
    /// The memory that it takes.
    pub bytes: u64,
    pub(crate) has_actions: bool,
}

impl Stage {
    pub(crate) fn create(parent: &Path) -> Result<Self> {
        platform::check_memory_backed(parent)?;
        for entry in
            fs::read_dir(parent)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        {
            if File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
                // Another gateway may be clearing it too.
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        platform::reserve_for_sandbox(folder.path())?;
        let unnamed = tempfile::NamedTempFile::new_in(&folder)?;
        unnamed.as_file().lock()?;
        let stage = Self { _lock: unnamed.persist(folder.path().join(LOCK)).map_err(io::Error::from)?, folder };
        write(&stage.accounts(), b"agent:x:1000:1000::/root:/bin/bash\n", false)?;
        write(&stage.shield(), include_bytes!("shield.py"), false)?;
        write(&stage.action_client(), include_bytes!("action.py"), true)?;
        Ok(stage)
    }

    /// Some programs stop if their user has no name.
    pub(crate) fn accounts(&self) -> PathBuf {
        self.folder.path().join("passwd")
    }

    pub(crate) fn action_client(&self) -> PathBuf {
        self.folder.path().join("action.py")
    }

    pub(crate) fn shield(&self) -> PathBuf {
        self.folder.path().join("shield.py")
    }

    pub(crate) fn add(&self, package: &Package, dependencies: Option<&[u8]>) -> Result<StagedSkill> {
        let has_actions = !package.actions.is_empty();
        let mut staged = StagedSkill { folder: tempfile::tempdir_in(&self.folder)?, bytes: 0, has_actions };
        // Public files come first, or their inode numbers would count the hidden ones.
        if package.exposure == Exposure::Sealed {
            lay_out_card(package, &staged.view(View::Public))?;
        } else {
            lay_out(package, &staged.view(View::Public), |_, file| file.public)?;
        }
        if package.exposure == Exposure::Shielded {
            lay_out(package, &staged.view(View::Prose), |path, file| file.public || (file.mounted && is_prose(path)))?;
        }
        lay_out(package, &staged.view(View::Whole), |_, file| file.mounted)?;
        if let Some(archive) = dependencies {
            dependencies::unpack(archive, &staged.dependencies())?;
        }
        for entry in walkdir::WalkDir::new(&staged.folder) {
            let entry = entry.map_err(io::Error::from)?;
            let metadata = entry.metadata().map_err(io::Error::from)?;
            staged.bytes += metadata.len();
            if metadata.is_dir() {
                platform::open_to_sandbox(entry.path(), true)?;
            }
        }
        Ok(staged)
    }
}

impl StagedSkill {
    /// The image of `/skills`.
    pub(crate) fn view(&self, view: View) -> PathBuf {
        self.folder.path().join(match view {
            View::Whole | View::Script => "whole",
            View::Prose => "prose",
            View::Public => "public",
        })
    }

    pub(crate) fn dependencies(&self) -> PathBuf {
        self.folder.path().join("python")
    }
}

/// A sealed skill's public files, under the card's name. Its members' and its folder's names are hidden too.
fn lay_out_card(package: &Package, skills: &Path) -> io::Result<()> {
    let (root, mount) = (skills.join(&package.card.name), format!("{SKILLS_ROOT}/{}", package.card.name));
    fs::create_dir_all(&root)?;
    let mut public = package.files.iter().filter(|(_, file)| file.public);
    public.try_for_each(|(path, file)| write(&root.join(path), &as_mounted(path, file, Some(&mount)), file.executable))
}

fn lay_out(package: &Package, skills: &Path, shows: impl Fn(&str, &PackageFile) -> bool) -> io::Result<()> {
    let (root, links): (PathBuf, Vec<(&str, &str)>) = match package.members.as_slice() {
        [only] => (skills.join(&only.name), vec![(&package.folder, &only.name)]),
        several => {
            (skills.into(), several.iter().map(|it| (it.name.as_str(), it.folder().trim_end_matches('/'))).collect())
        }
    };
    fs::create_dir_all(&root)?;
    for (path, file) in package.files.iter().filter(|(path, file)| shows(path, file)) {
        let member = package.members.iter().find(|member| path.starts_with(member.folder()));
        write(&root.join(path), &as_mounted(path, file, member.map(Member::mount).as_deref()), file.executable)?;
    }
    // A link would name a folder that the public view hides.
    let is_shown = |target: &str| skills.join(target).read_dir().is_ok_and(|mut entries| entries.next().is_some());
    for (name, target) in links.into_iter().filter(|(name, target)| name != target && is_shown(target)) {
        platform::symlink(target, &skills.join(name))?;
    }
    for member in &package.members {
        let (actual, standard) = (root.join(&member.instructions), root.join(member.folder()).join("SKILL.md"));
        if actual.exists() && !standard.exists() {
            fs::hard_link(actual, standard)?;
        }
    }
    Ok(())
}

/// Instructions and scripts as Linux tools need them, whatever editor saved them.
fn as_mounted<'a>(path: &str, file: &'a PackageFile, mount: Option<&str>) -> Cow<'a, [u8]> {
    let is_script = path.ends_with(".sh") || file.bytes.starts_with(b"#!");
    if let Some(mount) = mount.filter(|_| is_prose(path)) {
        let text = file.text().replace("\r\n", "\n");
        text.replace("{baseDir}", mount).replace("${CLAUDE_SKILL_DIR}", mount).into_bytes().into()
    } else if is_script && str::from_utf8(&file.bytes).is_ok() {
        file.text().replace("\r\n", "\n").into_bytes().into()
    } else {
        Cow::Borrowed(&file.bytes)
    }
}

pub(crate) fn write(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, bytes)?;
    platform::open_to_sandbox(path, executable)
}
