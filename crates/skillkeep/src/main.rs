//! The `skillkeep` command.

mod assess;
mod audit;
mod backup;
mod check;
mod cli;
mod client;
mod config;
mod demo;
mod embedded;
mod exit;
mod guard;
mod init;
mod listen;
mod output;
mod private;
mod remote;
mod seal;
mod serve;
mod settings;
mod signing;
mod telemetry;
mod trial;
mod verify;

use std::process::ExitCode;

use crate::cli::Cli;
use crate::exit::Exit;

/// Checking a deeply nested case against a recursive schema needs more than the default.
const STACK_BYTES: usize = 16 << 20;

fn run() -> anyhow::Result<Exit> {
    let cli = config::parse::<Cli>()?;
    let _telemetry = cli.start_telemetry()?;
    tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?.block_on(cli.run())
}

fn main() -> ExitCode {
    let exit = run().unwrap_or_else(|error| {
        output::remark(&format!("error: {error:#}"));
        Exit::of_error(&error)
    });
    ExitCode::from(exit as u8)
}
