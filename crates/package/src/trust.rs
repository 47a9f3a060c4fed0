//! What a manifest claims about its skill. The trust crate decides what that is worth.

use lazy_regex::regex_is_match;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The detached signature, at the package's root. No sandbox sees it.
pub const SIGNATURE: &str = "skillkeep.sig";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Unverified,
    Declared,
    Tested,
    Formal,
}

/// Those from `Overwrite` to `Invoke` pass the gate. The rest stay within a sandbox, or can be rolled back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Capability {
    #[serde(rename = "fs.read")]
    Read,
    #[serde(rename = "fs.write.rev")]
    Create,
    #[serde(rename = "fs.write.irrev")]
    Overwrite,
    #[serde(rename = "net.egress")]
    Egress,
    #[serde(rename = "publish")]
    Publish,
    #[serde(rename = "pay")]
    Pay,
    #[serde(rename = "tool.invoke")]
    Invoke,
    #[serde(rename = "spawn.proc")]
    Spawn,
    #[serde(rename = "mutate.schema")]
    MutateSchema,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trust {
    pub capabilities: Vec<Capability>,
    pub verification: Level,
    pub signer: Option<String>,
    /// It must rise with each package that is signed.
    pub version: Option<u32>,
}

pub fn check_signer_name(name: &str) -> Result<(), &'static str> {
    let fits = regex_is_match!(r"^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$", name);
    fits.then_some(()).ok_or("A signer's name starts with a letter or a digit, and has up to 64 of those and . _ @ -")
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Unverified, Self::Declared, Self::Tested, Self::Formal];

    pub fn as_str(self) -> &'static str {
        ["unverified", "declared", "tested", "formal"][self as usize]
    }
}

impl Capability {
    pub fn as_str(self) -> &'static str {
        let names = [
            "fs.read",
            "fs.write.rev",
            "fs.write.irrev",
            "net.egress",
            "publish",
            "pay",
            "tool.invoke",
            "spawn.proc",
            "mutate.schema",
        ];
        names[self as usize]
    }
}
