//! The `skillkeep` command.

mod assess;
mod audit;
mod check;
mod cli;
mod client;
mod config;
mod demo;
mod embedded;
mod exit;
mod guard;
mod init;
mod output;
mod private;
mod remote;
mod seal;
mod serve;
mod settings;
mod signing;
mod trial;
mod verify;

use std::io::IsTerminal;
use std::process::ExitCode;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::cli::Cli;
use crate::exit::Exit;

/// Checking a deeply nested case against a recursive schema needs more than the default.
const STACK_BYTES: usize = 16 << 20;

fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .finish()
        // Other libraries log what they parse, such as a customer's PDF.
        .with(Targets::new().with_target("skillkeep", Level::INFO).with_target("tower_http", Level::INFO))
        .init();
    // So do the messages of their panics.
    std::panic::set_hook(Box::new(
        |panic| tracing::error!(place = ?panic.location().map(ToString::to_string), "panic"),
    ));
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(config::parse::<Cli>()?.run()));
    let exit = outcome.unwrap_or_else(|error| {
        output::remark(&format!("error: {error:#}"));
        Exit::of_error(&error)
    });
    ExitCode::from(exit as u8)
}
