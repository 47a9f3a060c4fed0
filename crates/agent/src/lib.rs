//! Runs a task: the agent loop with its tools and model clients, and typed operations.

mod agent;
mod agent_operation;
mod dialogue;
mod error;
mod model;
mod operation;
mod operation_tool;
mod outside;
mod prompt;
mod recall;
mod screening;
mod shielded;
mod skill;
mod tools;
mod workspace;

pub use agent::{Agent, AgentLimits, Assignment, Supervisor, Unsupervised};
pub use error::RunError;
pub use model::{Allowance, Api, Model, ModelSettings, TokenPrices};
pub use operation::{call_operation, input_path};
pub use outside::Outside;
pub use prompt::{Briefing, stack};
pub use recall::Recall;
pub use skill::LoadedSkill;
pub use workspace::{InputFile, MAX_INPUT_BYTES};
