//! The task service. Every face calls it, and none has a way round its layers.

mod access;
mod audit;
mod case_file;
mod catalog;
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
mod submit;
mod view;
mod webhooks;
mod worker;

pub use access::{Terms, canary, find_policy, find_skill};
pub use catalog::Publication;
pub use events::TaskEvent;
pub use problem::{Code, Problem, Result};
pub use request::TaskRequest;
pub use service::{Gateway, Tasks};
pub use view::TaskView;
pub use webhooks::Courier;
