//! Durable state: the database, blobs, encryption at rest, and an audit chain for each tenant.

mod api_keys;
mod audit;
mod blobs;
mod db;
mod error;
mod events;
mod files;
mod findings;
mod grants;
mod id;
mod keyring;
mod ledger;
mod master_key;
mod page;
mod policies;
mod queue;
mod received;
mod skills;
mod store;
mod tasks;
mod tenants;
#[cfg(test)]
mod tests;
mod text_enum;

pub use api_keys::{ApiKey, PlainKey};
pub use audit::ChainReport;
pub use error::StoreError;
pub use events::Event;
pub use files::StoredFile;
pub use findings::{Finding, HoldRule, NewFinding, Standing};
pub use grants::{Grant, GrantTerms, Tier};
pub use id::new_id;
pub use keyring::{Ciphertext, Keyring};
pub use ledger::{Budget, Cases, Refusal, Tokens, Used};
pub use master_key::MasterKey;
pub use page::Page;
pub use policies::PolicyVersion;
pub use queue::{Ending, LEASE_SECONDS, Lease};
pub use skills::{NewVersion, Skill, SkillVersion};
pub use store::{Store, StoreSettings};
pub use tasks::{Admission, Content, Idempotency, NewTask, Status, Task};
pub use tenants::{Role, Tenant};
