//! Runs the real binary for tests and benchmarks, with a client for each role and a scripted model.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod app;
mod client;
mod console;
mod database;
mod files;
mod model;
mod process;
mod replica;
mod rule_skills;
mod traffic;

use std::time::Duration;

pub use app::TestApp;
pub use client::{Client, Events, Reply, text};
pub use console::Session;
pub use database::EmptyStore;
pub use files::Files;
pub use model::{NARRATION, REASONING, ScriptedModel, TOKENS_PER_CALL, Turn, bash, call, say, serve};
pub use process::{Finished, count_running, is_running, python_tools, repository, run, skillkeep};
pub use replica::{Replica, memory_mib};
pub use rule_skills::RuleSkill;
pub use traffic::{Attack, Habit, Traffic};

/// Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("it never came true that {what}"));
}
