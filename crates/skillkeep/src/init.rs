//! `skillkeep skill init`

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};

use crate::embedded::files_of;
use crate::output::print;

static SCAFFOLD: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scaffold");
const PLACEHOLDER: &str = "NEW-SKILL";
/// The Agent Skills specification's limit.
const MAX_NAME_BYTES: usize = 64;

pub(crate) fn run(path: &Path) -> Result<()> {
    let folder = std::path::absolute(path)?.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = folder.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("-");
    ensure!(
        (1..=MAX_NAME_BYTES).contains(&name.len()),
        "name the folder with 1 to {MAX_NAME_BYTES} letters, digits and hyphens"
    );
    let files = files_of(&SCAFFOLD);
    if let Some((taken, _)) = files.iter().find(|(file, _)| path.join(file).exists()) {
        bail!(
            "{} exists already. To add an operation to a skill, use `skillkeep skill seal`",
            path.join(taken).display()
        );
    }
    for (file, content) in files {
        let (file, text) = (path.join(file), String::from_utf8(content)?.replace(PLACEHOLDER, &format!("{name:?}")));
        let written = std::fs::create_dir_all(file.parent().unwrap_or(path)).and_then(|()| std::fs::write(&file, text));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        print(&format!("wrote: {}", file.display()))?;
    }
    print(&format!("\nRun it with: skillkeep skill try {}", shlex::try_quote(&path.to_string_lossy())?))
}
