//! Reads and checks skill packages. Nothing here runs a package's code.

mod archive;
mod bounded;
mod card;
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
#[cfg(test)]
mod tests;
mod upload;

pub use card::{Card, OperationCard};
pub use error::PackageError;
pub use manifest::{Exposure, RuntimeSpec};
pub use needs::Needs;
pub use operation::{InvalidCase, Operation};
pub use package::{Member, Package, PackageFile, SKILLS_ROOT};
pub use schema::Schema;
pub use upload::{MAX_PACKED_BYTES, Upload};
