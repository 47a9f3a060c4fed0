//! Reads and checks skill packages. Nothing here runs a package's code.

mod action;
mod archive;
mod canonical;
mod capacity;
mod card;
mod case_file;
mod draft;
mod error;
mod frontmatter;
mod grid;
mod layout;
mod links;
mod lint;
mod manifest;
mod needs;
mod operation;
mod package;
mod requirements;
mod schema;
mod schema_cost;
mod shielding;
#[cfg(test)]
mod tests;
mod trust;
mod upload;

pub use action::{Action, HttpRequest, STATE, is_secret_name};
pub use canonical::make_canonical;
pub use card::{Card, OperationCard, nested_schema};
pub use case_file::{BadCaseFile, CaseFile, flatten, to_csv};
pub use draft::Draft;
pub use error::PackageError;
pub use manifest::{Exposure, RuntimeSpec};
pub use needs::Needs;
pub use operation::{InvalidCase, MAX_CASES, Operation};
pub use package::{Member, Package, PackageFile, SKILLS_ROOT};
pub use schema::Schema;
pub use shielding::{Shielding, is_prose};
pub use trust::{Capability, Level, SIGNATURE, Trust, check_signer_name};
pub use upload::{MAX_PACKED_BYTES, Upload};
