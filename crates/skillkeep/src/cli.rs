//! The commands, and what carries out each.

use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};
use secrecy::SecretString;
use skillkeep_guard::Policy;

use crate::exit::{self, Exit};
use crate::remote::{
    Group, RemoteArgs, approvals, doctor, files, findings, grants, policies, secrets, skills, tasks, tenants, trust,
    usage, webhooks,
};
use crate::settings::{GatewayArgs, ModelArgs, SandboxArgs, StoreArgs};
use crate::telemetry::{Telemetry, TelemetryArgs};
use crate::{assess, audit, backup, check, demo, guard, init, output, seal, serve, signing, trial, verify};

/// Hosts private Agent Skills. Customers get results, never the skill.
#[derive(Parser)]
#[command(version, after_help = exit::HELP)]
pub(crate) struct Cli {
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
        #[command(flatten)]
        telemetry: TelemetryArgs,
    },
    /// Take a guided first run on a temporary gateway. It needs no key and no model
    Demo {
        /// Keep the gateway up afterwards
        #[arg(long)]
        serve: bool,
        #[command(flatten)]
        gateway: GatewayArgs,
    },
    /// Check the connection to a gateway, your key and grants, and this machine's sandbox and model settings
    Doctor {
        #[command(flatten)]
        remote: RemoteArgs,
        #[command(flatten)]
        model: ModelArgs,
        #[command(flatten)]
        sandbox: SandboxArgs,
    },
    /// Send a task, follow it, and save its files. Ctrl-C cancels it
    Run(tasks::RunArgs),
    /// Read, follow, cancel and delete tasks
    #[command(alias = "tasks")]
    Task(Group<tasks::TaskCommand>),
    /// Upload, download and delete files
    #[command(alias = "files")]
    File(Group<files::FileCommand>),
    /// Write, try and push skills, and manage their versions
    #[command(subcommand, alias = "skills")]
    Skill(SkillCommand),
    /// Measure how much of your own skill a customer could rebuild
    Assess(Box<assess::AssessArgs>),
    /// Make vendors and customers
    #[command(alias = "tenants")]
    Tenant(Group<tenants::TenantCommand>),
    /// Make and revoke API keys
    #[command(alias = "keys")]
    Key(Group<tenants::KeyCommand>),
    /// Give customers access to a skill
    #[command(alias = "grants")]
    Grant(Group<grants::GrantCommand>),
    /// Set the defences
    #[command(alias = "policies")]
    Policy(Group<policies::PolicyCommand>),
    /// Read what the defences found
    #[command(alias = "findings")]
    Finding(Group<findings::FindingCommand>),
    /// Be told of findings, and when background tasks end
    #[command(alias = "webhooks")]
    Webhook(Group<webhooks::WebhookCommand>),
    /// Store what a skill's actions need, such as tokens
    #[command(alias = "secrets")]
    Secret(Group<secrets::SecretCommand>),
    /// Approve or deny skills' irreversible calls
    #[command(alias = "approvals")]
    Approval(Group<approvals::ApprovalCommand>),
    /// Choose whose signatures on skills are trusted
    #[command(alias = "signers")]
    Signer(Group<trust::SignerCommand>),
    /// Choose who decides irreversible calls
    Gate(Group<trust::GateCommand>),
    /// Report what was billed, and what is left of your budgets
    Usage(usage::UsageArgs),
    /// Try a defence offline, on JSON Lines from standard input
    #[command(subcommand)]
    Guard(GuardCommand),
    /// Work on the audit log
    #[command(subcommand)]
    Audit(AuditCommand),
    /// Copy the whole store to a new folder, still encrypted. Gateways may go on running
    Backup {
        folder: PathBuf,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Fill an empty store from a backup, or from a stopped gateway's data folder to move it to PostgreSQL
    Restore {
        folder: PathBuf,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Replace the master key
    RotateKey {
        /// 32 bytes as base64. It may be left out if the key is kept in the data folder
        #[arg(long, env = "SKILLKEEP_NEW_MASTER_KEY", hide_env_values = true)]
        new_master_key: Option<SecretString>,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Print a shell's completions, as in: source <(skillkeep completions bash)
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum SkillCommand {
    /// Write a small sealed skill that runs, to start from
    Init {
        /// The new folder, which also names the skill
        path: PathBuf,
    },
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
    /// Run a folder on a private gateway, and show the raw run beside what each tier would get
    Try(Box<trial::TryArgs>),
    /// Make a key to sign skills with, and print its public half
    Keygen {
        /// The new file for the secret half
        file: PathBuf,
    },
    /// Sign a folder as it is now. It writes skillkeep.sig there
    Sign {
        path: PathBuf,
        /// From `skillkeep skill keygen`
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
    },
    /// Put a skill through the adversarial exercise, with stand-ins for its actions. Exits with 0 if it passes
    Verify(Box<verify::VerifyArgs>),
    #[command(flatten)]
    Hosted(skills::HostedCommand),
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
    Verify {
        /// Also check that no chain has lost a record that it had at this checkpoint
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
        #[command(flatten)]
        store: StoreArgs,
    },
    /// Print a signed note of where each chain has got to. Keep it away from the database
    Checkpoint(StoreArgs),
}

impl Cli {
    pub(crate) fn start_telemetry(&self) -> anyhow::Result<Telemetry> {
        match &self.command {
            Command::Serve { telemetry, .. } => telemetry.start(),
            _ => TelemetryArgs::default().start(),
        }
    }

    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let done = match self.command {
            Command::Run(args) => return tasks::run(args).await,
            Command::Assess(args) => return assess::run(*args).await,
            Command::Task(group) => return group.run(tasks::task).await,
            Command::Doctor { remote, model, sandbox } => {
                return remote.run(async |client, output| doctor::run(sandbox, model, client, output).await).await;
            }
            Command::Skill(SkillCommand::Try(args)) => return trial::run(*args).await,
            Command::Skill(SkillCommand::Check { path, json, sandbox }) => {
                return Ok(Exit::of_check(check::run(&path, json, sandbox).await));
            }
            Command::Skill(SkillCommand::Seal(args)) => return seal::run(args).await.map(Exit::of_check),
            Command::Skill(SkillCommand::Verify(args)) => return verify::run(*args).await,
            Command::Audit(AuditCommand::Verify { checkpoint, store }) => {
                return audit::verify(store, checkpoint.as_deref()).await.map(Exit::of_check);
            }
            Command::Audit(AuditCommand::Checkpoint(store)) => audit::checkpoint(store).await,
            Command::Serve { gateway, store, telemetry } => serve::run(gateway, store, telemetry.metrics_listen).await,
            Command::Backup { folder, store } => backup::back_up(&folder, store).await,
            Command::Restore { folder, store } => backup::restore(&folder, store).await,
            Command::RotateKey { new_master_key, store } => backup::rotate_key(new_master_key, store).await,
            Command::Demo { serve, gateway } => demo::run(gateway, serve).await,
            Command::Skill(SkillCommand::Init { path }) => init::run(&path),
            Command::Skill(SkillCommand::Keygen { file }) => signing::keygen(&file),
            Command::Skill(SkillCommand::Sign { path, key }) => signing::sign(&path, &key),
            Command::Skill(SkillCommand::Hosted(command)) => skills::run(command).await,
            Command::Tenant(group) => group.run(tenants::tenant).await,
            Command::Key(group) => group.run(tenants::key).await,
            Command::Grant(group) => group.run(grants::run).await,
            Command::File(group) => group.run(files::run).await,
            Command::Finding(group) => group.run(findings::run).await,
            Command::Policy(group) => group.run(policies::run).await,
            Command::Webhook(group) => group.run(webhooks::run).await,
            Command::Secret(group) => group.run(secrets::run).await,
            Command::Approval(group) => group.run(approvals::run).await,
            Command::Signer(group) => group.run(trust::signer).await,
            Command::Gate(group) => group.run(trust::gate).await,
            Command::Usage(args) => usage::run(args).await,
            Command::Guard(GuardCommand::Input(it)) => guard::input(&it.policy),
            Command::Guard(GuardCommand::Output { skill, policy }) => guard::output(&skill, &policy.policy),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "skillkeep", &mut script);
                output::write(&script)
            }
        };
        done.map(|()| Exit::Done)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_arguments_clash() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
