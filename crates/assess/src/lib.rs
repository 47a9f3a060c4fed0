//! Measures how much of a skill a customer could rebuild, and verifies what it does to the world, as a client
//! of a private task service.
//!
//! The strategies (`cases`, `cloning`, `requests`) are handed a `Customer` or the `Means` around one, and neither has a
//! way to the skill or to held-out work. Only `scoring` and `study` see those.

mod advice;
mod cases;
mod cloning;
mod customer;
mod error;
mod exercise;
mod gaps;
mod held_out;
mod hosted;
mod journal;
mod lab;
mod options;
pub mod report;
mod requests;
mod scoring;
mod structure;
mod study;
mod workshop;

pub use error::Stop;
pub use exercise::{Verdict, exercise, verify_hosted};
pub use held_out::HeldOut;
pub use hosted::{Order, keep_assessing};
pub use journal::{Entry, Progress, Record};
pub use lab::{Equipment, NamedPolicy, Subject};
pub use options::Options;
pub use report::Report;
pub use study::{Assessment, assess};
