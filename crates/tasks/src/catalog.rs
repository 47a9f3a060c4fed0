//! Publishes versions, and keeps the ones in use ready to run.

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use skillkeep_agent::LoadedSkill;
use skillkeep_guard::Protected;
use skillkeep_package::{Package, Upload};
use skillkeep_sandbox::SandboxError;
use skillkeep_store::{NewVersion, Skill, SkillVersion};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::{Code, Gateway, Problem, Result};

const CACHE_KIB: u64 = 2 << 20;
/// How long a skill stays in the clear, in memory, after its last task.
const CACHE_IDLE: Duration = Duration::from_secs(600);
/// An upload at the limits takes several hundred megabytes while it is checked.
const UPLOADS_AT_ONCE: usize = 4;

pub(crate) struct Hosted {
    pub skill: LoadedSkill,
    pub guarded: Guarded,
}

/// What the filter looks for.
#[derive(Clone)]
pub(crate) struct Guarded {
    pub in_output: Option<Arc<Protected>>,
    pub in_actions: Option<Arc<Protected>>,
}

impl Guarded {
    pub(crate) fn of(package: &Arc<Package>) -> Result<Self> {
        let in_output = Protected::index(package).map_err(Problem::internal)?.map(Arc::new);
        let in_actions = match &in_output {
            _ if !package.reaches_out() => None,
            Some(same) => Some(same.clone()),
            None => Some(Arc::new(Protected::whatever_the_exposure(package).map_err(Problem::internal)?)),
        };
        Ok(Self { in_output, in_actions })
    }
}

pub(crate) struct Catalog {
    pub loaded: Cache<(String, i64), Arc<Hosted>>,
    uploads: Semaphore,
}

pub struct Publication {
    pub vendor_id: String,
    /// The skill that gets a version, or `None` to make one.
    pub skill: Option<Skill>,
    pub make_default: bool,
    pub files: Vec<(String, Vec<u8>)>,
}

impl Catalog {
    pub(crate) fn new() -> Self {
        let weigh = |_: &_, hosted: &Arc<Hosted>| {
            let bytes = hosted.skill.bytes
                + hosted.guarded.in_output.as_ref().or(hosted.guarded.in_actions.as_ref()).map_or(0, |it| it.bytes());
            (bytes >> 10).try_into().unwrap_or(u32::MAX)
        };
        let loaded = Cache::builder().max_capacity(CACHE_KIB).weigher(weigh).time_to_idle(CACHE_IDLE).build();
        Self { loaded, uploads: Semaphore::new(UPLOADS_AT_ONCE) }
    }
}

impl Gateway {
    /// Checks the package and installs its dependencies first, so that a refusal leaves nothing behind.
    pub(crate) async fn publish(&self, publication: Publication) -> Result<SkillVersion> {
        let Publication { vendor_id, skill, make_default, files } = publication;
        let _turn = self.catalog.uploads.acquire().await.map_err(Problem::internal)?;
        let (content_hash, package, mut warnings, zip) = spawn_blocking(move || {
            let package = Package::read(&Upload::from_parts(files)?)?;
            let (warnings, zip) = (package.warnings(), package.to_zip().map_err(Problem::internal)?);
            // What is stored must open again, and storing adds the package's folder to each path.
            Package::from_stored_zip(&zip)?;
            Ok::<_, Problem>((skillkeep_trust::content_hash(&package), package, warnings, zip))
        })
        .await??;
        let signed = skillkeep_trust::admit(&self.store, &package, &mut warnings).await?;
        let signed = signed.map_err(|reason| Code::InvalidPackage.because(reason).at("files"))?;
        let for_vendor = |error| match error {
            SandboxError::Unfit(message) => Code::InvalidPackage.because(message).at("files"),
            other => other.into(),
        };
        let fitness = self.sandbox.check(&package).await.map_err(for_vendor)?;
        let dependencies = self.sandbox.install(&package, &fitness).await.map_err(for_vendor)?;
        warnings.extend(fitness.warnings);
        let name = skill.as_ref().map_or(&package.card.name, |skill| &skill.name);
        if signed.is_some() && *name != package.card.name {
            let reason = format!("It was signed as {:?}, so it cannot be a version of {name:?}.", package.card.name);
            return Err(Code::InvalidPackage.because(reason).at("files"));
        }
        if *name != package.card.name {
            warnings
                .push(format!("This version is named {:?}, but the skill keeps its name {name:?}.", package.card.name));
        }
        let new = NewVersion {
            vendor_id: &vendor_id,
            name,
            is_first: skill.is_none(),
            make_default,
            exposure: package.exposure.as_str(),
            card: &serde_json::to_string(&package.card)?,
            warnings: &warnings,
            package: zip,
            dependencies,
            content_hash: &content_hash,
            signed: signed.as_ref(),
        };
        self.store.add_version(new).await?.ok_or_else(|| {
            if skill.is_some() && signed.is_some() {
                return Code::InvalidPackage.because("This signed version was uploaded meanwhile.").at("files");
            }
            let advice =
                "Add a version to it with POST /v1/skills/{id}/versions, or set another `name` in skillkeep.toml.";
            Code::NameTaken.because(format!("You already have a skill named {name:?}. {advice}"))
        })
    }

    /// Deletes one version, or the whole skill.
    pub(crate) async fn withdraw(&self, skill: &Skill, version: Option<i64>) -> Result<()> {
        match version {
            None => self.store.delete_skill(skill).await?,
            Some(number) if self.store.delete_version(skill, number).await? => {}
            Some(_) => {
                let advice = "Make another version the default first, or delete the skill.";
                return Err(Code::InvalidRequest.because(format!("This is the default version. {advice}")));
            }
        }
        for number in version.map_or(1..=skill.latest_version, |number| number..=number) {
            self.catalog.loaded.invalidate(&(skill.id.clone(), number)).await;
        }
        Ok(())
    }

    pub(crate) async fn load(&self, skill_id: &str, number: i64) -> Result<Arc<Hosted>> {
        let load = async {
            let version = self.store.version(skill_id, number).await?.ok_or_else(|| Problem::not_found("version"))?;
            let (zip, dependencies) = (self.store.package(&version).await?, self.store.dependencies(&version).await?);
            let sandbox = self.sandbox.clone();
            spawn_blocking(move || {
                // The reader's own message would quote the skill.
                let package = Arc::new(
                    Package::from_stored_zip(&zip).map_err(|_| Problem::internal("a stored package is unreadable"))?,
                );
                let guarded = Guarded::of(&package)?;
                Ok(Arc::new(Hosted { skill: LoadedSkill::new(&sandbox, package, dependencies.as_deref())?, guarded }))
            })
            .await?
        };
        self.catalog.loaded.try_get_with((skill_id.to_owned(), number), load).await.map_err(Arc::unwrap_or_clone)
    }
}
