//! The `skillkeep` command.

mod audit;
mod check;
mod client;
mod config;
mod demo;
mod guard;
mod seal;
mod serve;
mod settings;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use skillkeep_guard::Policy;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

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
    /// Try a defence offline, on JSON Lines from standard input
    #[command(subcommand)]
    Guard(GuardCommand),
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
    /// Draft a sealed operation from example cases: the manifest, schemas and reference cases
    Seal(seal::SealArgs),
}

#[derive(Subcommand)]
enum GuardCommand {
    /// Screen requests: {"text"} in, {"refused","score"} out
    Input(PolicyArg),
    /// Filter replies, each alone: {"text","input"?} in, {"text","changed"} out
    Output {
        /// The skill's folder or archive
        #[arg(long, value_name = "PATH")]
        skill: PathBuf,
        #[command(flatten)]
        policy: PolicyArg,
    },
}

#[derive(Args)]
struct PolicyArg {
    /// A shipped policy's name, or a TOML file
    #[arg(long, default_value = Policy::DEFAULT)]
    policy: String,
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
        .finish()
        // Other libraries log what they parse, such as a customer's PDF.
        .with(Targets::new().with_target("skillkeep", Level::INFO).with_target("tower_http", Level::INFO))
        .init();
    // So do the messages of their panics.
    std::panic::set_hook(Box::new(
        |panic| tracing::error!(place = ?panic.location().map(ToString::to_string), "panic"),
    ));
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
        Command::Skill(SkillCommand::Seal(args)) => seal::run(args).await,
        Command::Guard(GuardCommand::Input(it)) => guard::input(&it.policy).map(|()| true),
        Command::Guard(GuardCommand::Output { skill, policy }) => guard::output(&skill, &policy.policy).map(|()| true),
        Command::Audit(AuditCommand::Verify(store)) => audit::verify(store).await,
    }
}
