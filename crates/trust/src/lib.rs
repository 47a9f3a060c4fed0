//! A skill is untrusted code. This crate decides how far one is trusted, and holds the gate for all that it does
//! outside its sandbox. The model is that of Metere, "Skills as Verifiable Artifacts" (arXiv 2605.00424).

mod checkpoint;
mod gate;
mod keys;
mod level;
mod reconcile;
mod rules;
mod signature;
#[cfg(test)]
mod tests;
mod world;

pub use checkpoint::Checkpoint;
pub use gate::{Gate, GateError};
pub use keys::{SigningKey, is_public_key};
pub use level::{admit, earned_level};
pub use reconcile::{Mismatch, logged_effects, state_effects};
pub use rules::{Approver, Broker, GateRules, Scope, Standing, StoredRules};
pub use signature::{content_hash, sign, verify};
pub use world::{Outcome, StandIns, World, digest_of};
