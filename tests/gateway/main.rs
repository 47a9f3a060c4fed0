//! The real binary over real HTTP, with the real sandbox and a scripted model.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod auth;
mod budgets;
mod case_files;
mod client_commands;
mod commands;
mod console;
mod defences;
mod examples;
mod exposure;
mod faces;
mod fixtures;
mod follow_ups;
mod guides;
mod live_text;
mod openai;
mod openapi;
mod operations;
mod policies;
mod probes;
mod promises;
mod providers;
mod retention;
mod sandbox;
mod sdks;
mod sealing;
mod shielded;
mod skills;
mod study;
mod tasks;
mod tiers;
mod usage;
mod webhooks;
