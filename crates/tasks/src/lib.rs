//! The task service. Every face calls it, and none has a way round its layers.

mod access;
mod audit;
mod case_file;
mod catalog;
mod conversation;
mod courier;
mod events;
mod findings;
mod layer;
mod plan;
mod problem;
mod request;
mod review;
mod run;
mod service;
mod signals;
mod slots;
mod spoken;
mod submit;
mod upkeep;
mod uploads;
mod view;
mod webhooks;
mod worker;

pub use access::{Terms, canary, find_policy, find_skill, policy_text, resolve};
pub use catalog::Publication;
pub use conversation::{MAX_TURNS, Speaker, Turn};
pub use courier::Courier;
pub use events::{TaskEvent, Until};
pub use problem::{Code, ErrorView, Problem, Result};
pub use request::{Attachment, Repeats, TaskRequest, Translated};
pub use service::{Gateway, Tasks};
pub use slots::Capacity;
pub use spoken::Spoken;
pub use uploads::{InlineContent, InlineFile, file_name};
pub use view::{ReturnedFile, TaskView};
