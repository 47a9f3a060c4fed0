//! The real binary over real HTTP, with the real sandbox and a scripted model.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod auth;
mod budgets;
mod case_files;
mod commands;
mod defences;
mod examples;
mod exposure;
mod fixtures;
mod operations;
mod policies;
mod probes;
mod promises;
mod providers;
mod sandbox;
mod sealing;
mod shielded;
mod skills;
mod study;
mod tasks;
mod tiers;
mod webhooks;
