//! The `skillkeep` command.

mod audit;
mod check;
mod client;
mod config;
mod demo;
mod serve;
mod settings;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::settings::{GatewayArgs, SandboxArgs, StoreArgs};

/// Hosts private Agent Skills. Customers get results, never the skill.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// A TOML file of settings. Flags and environment variables take precedence over it
    #[arg(long, global = true, env = "SKILLKEEP_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    Serve {
        #[command(flatten)]
        gateway: GatewayArgs,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Take a guided first run on a temporary gateway. It needs no key and no model
    Demo {
        /// Keep the gateway up afterwards
        #[arg(long)]
        serve: bool,
        #[command(flatten)]
        gateway: GatewayArgs,
    },
    /// Work on a skill package
    #[command(subcommand)]
    Skill(SkillCommand),
    /// Work on the audit log
    #[command(subcommand)]
    Audit(AuditCommand),
}

#[derive(Subcommand)]
enum SkillCommand {
    /// Check a folder or an archive offline. Exits with 0 if it can be hosted
    Check {
        path: PathBuf,
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        sandbox: SandboxArgs,
    },
}

#[derive(Subcommand)]
enum AuditCommand {
    /// Check every tenant's chain. Exits with 0 if all are whole
    Verify(StoreArgs),
}

/// Checking a deeply nested case against a recursive schema needs more than the default.
const STACK_BYTES: usize = 16 << 20;

fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(run())) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// False if a check found a fault, which it has reported.
async fn run() -> anyhow::Result<bool> {
    match config::parse::<Cli>()?.command {
        Command::Serve { gateway, store } => serve::run(gateway, store).await.map(|()| true),
        Command::Demo { serve, gateway } => demo::run(gateway, serve).await.map(|()| true),
        Command::Skill(SkillCommand::Check { path, json, sandbox }) => Ok(check::run(&path, json, sandbox).await),
        Command::Audit(AuditCommand::Verify(store)) => audit::verify(store).await,
    }
}
