//! A checked package: one skill, or a bundle of several.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobMatcher};

use crate::action::Action;
use crate::card::Card;
use crate::error::{Result, invalid};
use crate::layout::{self, MANIFEST, split};
use crate::manifest::{Exposure, Manifest, RuntimeSpec};
use crate::operation::Operation;
use crate::trust::{SIGNATURE, Trust, check_signer_name};
use crate::upload::{Upload, clean_path};
use crate::{archive, frontmatter, links, lint, requirements, shielding};

/// Where skills are in a sandbox.
pub const SKILLS_ROOT: &str = "/skills";
const MAX_NAME_BYTES: usize = 128;

pub struct Package {
    pub card: Card,
    pub exposure: Exposure,
    pub members: Vec<Member>,
    pub operations: Vec<Operation>,
    pub actions: Vec<Action>,
    /// Whether each grant has a state folder.
    pub has_state: bool,
    pub trust: Trust,
    pub secrets: Vec<String>,
    pub runtime: RuntimeSpec,
    pub files: BTreeMap<String, PackageFile>,
    pub(crate) warnings: Vec<String>,
    /// The name of the folder that the vendor kept the package in.
    pub folder: String,
}

/// One SKILL.md and the folder that it describes.
pub struct Member {
    pub name: String,
    pub description: String,
    /// The path of its SKILL.md in the package, in the letter case that the vendor used.
    pub instructions: String,
}

pub struct PackageFile {
    pub bytes: Vec<u8>,
    pub executable: bool,
    /// Meant to be handed out.
    pub public: bool,
    /// False for the manifest, its signature and the reference cases, which no sandbox sees.
    pub mounted: bool,
    /// For a script that `run_script` may run: the words of the command before its path.
    pub interpreter: Option<&'static [&'static str]>,
}

pub(crate) type Files = BTreeMap<String, PackageFile>;

impl PackageFile {
    pub fn new(bytes: Vec<u8>, executable: bool) -> Self {
        // Most published scripts have a shebang but no exec bit.
        let executable = executable || bytes.starts_with(b"#!");
        Self { bytes, executable, public: false, mounted: true, interpreter: None }
    }

    pub fn text(&self) -> Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.bytes).0
    }
}

impl Member {
    /// The member's folder in the package: empty, or ending in a slash.
    pub fn folder(&self) -> &str {
        split(&self.instructions).0
    }

    /// The member's folder in a sandbox.
    pub fn mount(&self) -> String {
        format!("{SKILLS_ROOT}/{}", self.name)
    }

    fn read(instructions: String, files: &Files, folder: Option<&str>, warnings: &mut Vec<String>) -> Result<Self> {
        let mut fields = frontmatter::parse(&instructions, &read(files, &instructions)?, warnings)?;
        let folder = last_folder(split(&instructions).0).or(folder);
        warnings.extend(lint::frontmatter(&instructions, &fields, folder));
        let name = fields.remove("name").filter(|name| !name.is_empty());
        let name = name.as_deref().or(folder).ok_or_else(|| invalid!("{instructions} needs a `name:` line."))?;
        Ok(Self {
            name: usable_name(name)?,
            description: fields.remove("description").unwrap_or_default(),
            instructions,
        })
    }
}

impl Package {
    pub fn read(upload: &Upload) -> Result<Self> {
        let layout = layout::find(upload)?;
        let mut files = links::files_below(&layout.root, upload)?;
        let folder = last_folder(&layout.root).or(upload.label.as_deref());
        let mut manifest = match &layout.manifest {
            Some(path) => Manifest::parse(&read(&files, path)?)?,
            None => Manifest::default(),
        };
        let mut warnings = Vec::new();
        let members: Vec<Member> = (layout.instruction_files.into_iter())
            .map(|path| Member::read(path, &files, folder, &mut warnings))
            .collect::<Result<_>>()?;
        check_member_names(&members, &files)?;
        mark_files(&mut files, &manifest, layout.manifest.as_deref(), &mut warnings)?;
        manifest.runtime.python = python_requirements(&manifest.runtime, &members, &files)?;
        let operations: Vec<Operation> = (manifest.operations.into_iter())
            .map(|(name, spec)| Operation::new(name, spec, &files))
            .collect::<Result<_>>()?;
        manifest
            .trust
            .signer
            .as_deref()
            .map_or(Ok(()), check_signer_name)
            .map_err(|rule| invalid!("{MANIFEST}: {rule}"))?;
        let actions: Vec<Action> =
            manifest.actions.into_iter().map(|(name, spec)| Action::new(name, spec, &files)).collect::<Result<_>>()?;
        if let Some(action) = actions.iter().find(|action| operations.iter().any(|it| it.name == action.name)) {
            return Err(invalid!("{MANIFEST}: {:?} names both an action and an operation.", action.name));
        }

        let (own_name, own_description) = match members.as_slice() {
            [only] => (Some(only.name.as_str()), only.description.clone()),
            several => {
                (folder, several.iter().map(|member| member.description.as_str()).collect::<Vec<_>>().join("\n"))
            }
        };
        let name = manifest.name.as_deref().or(own_name).or(members.first().map(|first| first.name.as_str()));
        let card = Card {
            name: usable_name(name.unwrap_or_default())?,
            description: manifest.card.description.unwrap_or(own_description),
            operations: operations.iter().map(Into::into).collect(),
            action_hosts: Vec::from_iter(BTreeSet::from_iter(actions.iter().map(|action| action.host.clone()))),
        };
        let folder = folder.and_then(|folder| usable_name(folder).ok()).unwrap_or_else(|| card.name.clone());
        let Manifest { exposure, secrets, runtime, state: has_state, trust, .. } = manifest;
        Ok(Self {
            card,
            exposure,
            members,
            operations,
            actions,
            has_state,
            trust,
            secrets,
            runtime,
            files,
            warnings,
            folder,
        })
    }

    /// The form in which a package is stored and downloaded.
    pub fn to_zip(&self) -> std::io::Result<Vec<u8>> {
        archive::pack(&self.folder, &self.files)
    }

    /// Opens what `to_zip` made, which may be past the packed limit if the vendor packed it more tightly.
    pub fn from_stored_zip(bytes: &[u8]) -> Result<Self> {
        let mut upload = Upload::default();
        archive::unpack(bytes, &mut upload)?;
        Self::read(&upload)
    }

    /// The same package, as if its manifest had this exposure.
    pub fn with_exposure(&self, exposure: Exposure) -> Result<Self> {
        let (mut upload, mut manifest) = (Upload::default(), toml::Table::new());
        upload.label = Some(self.folder.clone());
        for (path, file) in &self.files {
            if path.eq_ignore_ascii_case(MANIFEST) {
                manifest = file.text().parse().map_err(|error| invalid!("{MANIFEST}: {error}"))?;
            } else {
                upload.add_file(path, file.bytes.as_slice(), file.executable)?;
            }
        }
        manifest.insert("exposure".to_owned(), exposure.as_str().into());
        upload.add_file(MANIFEST, manifest.to_string().as_bytes(), false)?;
        Self::read(&upload)
    }

    pub fn action(&self, name: &str) -> Option<&Action> {
        self.actions.iter().find(|action| action.name == name)
    }

    /// Whether any of its effects can outlast a sandbox.
    pub fn reaches_out(&self) -> bool {
        self.has_state || !self.actions.is_empty()
    }

    pub fn operation(&self, name: &str) -> Option<&Operation> {
        self.operations.iter().find(|operation| operation.name == name)
    }

    /// The package's root in a sandbox.
    pub fn mount(&self) -> String {
        match self.members.as_slice() {
            [only] => only.mount(),
            _ => SKILLS_ROOT.to_owned(),
        }
    }
}

fn last_folder(folder: &str) -> Option<&str> {
    folder.split('/').rfind(|name| !name.is_empty())
}

pub(crate) fn find<'a>(files: &'a Files, path: &str) -> Result<&'a PackageFile> {
    clean_path(path)?.and_then(|path| files.get(&path)).ok_or_else(|| invalid!("{path} is not a file in the package."))
}

pub(crate) fn read(files: &Files, path: &str) -> Result<String> {
    find(files, path).map(|file| file.text().into_owned())
}

/// A name is a folder in the sandbox and part of `vendor/name@2`, so it cannot hold those separators.
fn usable_name(name: &str) -> Result<String> {
    let name = name.trim().replace(|character: char| "/\\@".contains(character) || character.is_control(), "-");
    if name.trim_matches('.').is_empty() || name.len() > MAX_NAME_BYTES || clean_path(&name)?.is_none() {
        return Err(invalid!("The name {name:.80?} cannot be used. Give a name of 1 to {MAX_NAME_BYTES} bytes."));
    }
    Ok(name)
}

/// Each member of a bundle is linked at `/skills/NAME`, beside the bundle's own files.
fn check_member_names(members: &[Member], files: &Files) -> Result<()> {
    let top_level: BTreeSet<&str> = files.keys().filter_map(|path| path.split('/').next()).collect();
    let mut names = BTreeSet::new();
    for member in members.iter().filter(|member| !member.folder().is_empty()) {
        let is_in_place = member.folder().trim_end_matches('/') == member.name;
        if !names.insert(&member.name) || (!is_in_place && top_level.contains(member.name.as_str())) {
            return Err(invalid!("The name {:?} in {} is taken within the bundle.", member.name, member.instructions));
        }
    }
    Ok(())
}

fn mark_files(files: &mut Files, manifest: &Manifest, path: Option<&str>, warnings: &mut Vec<String>) -> Result<()> {
    let references = manifest.operations.values().filter_map(|operation| operation.reference_cases.as_deref());
    for path in references.chain(path) {
        let file = clean_path(path)?.and_then(|path| files.get_mut(&path));
        file.ok_or_else(|| invalid!("{path} is not a file in the package."))?.mounted = false;
    }
    files.entry(SIGNATURE.to_owned()).and_modify(|file| file.mounted = false);
    for pattern in manifest.public.iter().chain(manifest.scripts.iter().flatten()) {
        let matcher = glob(pattern)?;
        if !files.keys().any(|path| matcher.is_match(path)) {
            warnings.push(format!("{MANIFEST}: the pattern {pattern:?} matches no file."));
        }
    }
    for pattern in &manifest.public {
        let matcher = glob(pattern)?;
        files.iter_mut().for_each(|(path, file)| file.public |= file.mounted && matcher.is_match(path));
    }
    let listed = manifest.scripts.as_ref().map(|all| all.iter().map(|it| glob(it)).collect::<Result<Vec<_>>>());
    let listed = listed.transpose()?;
    for (path, file) in files.iter_mut().filter(|(_, file)| file.mounted) {
        file.interpreter = match &listed {
            None => shielding::interpreter(path, file),
            Some(listed) if listed.iter().any(|matcher| matcher.is_match(path)) => {
                shielding::interpreter(path, file).or(file.executable.then_some(&[]))
            }
            Some(_) => None,
        };
    }
    Ok(())
}

fn glob(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(&clean_path(pattern)?.unwrap_or_default()).literal_separator(true).build();
    Ok(glob.map_err(|error| invalid!("{MANIFEST}: {error}."))?.compile_matcher())
}

/// The manifest's list, or else each requirements.txt at the root, in a member, or among a member's scripts.
fn python_requirements(runtime: &RuntimeSpec, members: &[Member], files: &Files) -> Result<Vec<String>> {
    let mut found = BTreeSet::new();
    for requirement in &runtime.python {
        requirements::check(MANIFEST, requirement)?;
        found.insert(requirement.clone());
    }
    if found.is_empty() {
        for (path, file) in files.iter().filter(|(path, _)| split(path).1.eq_ignore_ascii_case("requirements.txt")) {
            let folder = split(path).0;
            let folder = folder.strip_suffix("scripts/").unwrap_or(folder);
            if folder.is_empty() || members.iter().any(|member| member.folder() == folder) {
                found.extend(requirements::parse_file(path, &file.text())?);
            }
        }
    }
    Ok(found.into_iter().collect())
}
