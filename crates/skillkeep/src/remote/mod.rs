//! The commands that are clients of a running gateway, a file for each resource.

pub(crate) mod approvals;
pub(crate) mod doctor;
pub(crate) mod files;
pub(crate) mod findings;
pub(crate) mod grants;
pub(crate) mod policies;
pub(crate) mod progress;
pub(crate) mod results;
pub(crate) mod secrets;
pub(crate) mod skills;
pub(crate) mod submission;
pub(crate) mod tasks;
pub(crate) mod tenants;
pub(crate) mod trust;
pub(crate) mod usage;
pub(crate) mod webhooks;

use anyhow::Result;
use clap::{Args, Subcommand};
use secrecy::{ExposeSecret, SecretString};

use crate::client::{Client, Refused};
use crate::output::Output;
use crate::settings::given_secret;

#[derive(Args)]
#[command(next_help_heading = "Gateway")]
pub(crate) struct RemoteArgs {
    /// The gateway's address
    #[arg(long, global = true, env = "SKILLKEEP_URL", default_value = "http://127.0.0.1:8080")]
    url: String,
    /// Your key. Other users of this machine can see a flag, so prefer the variable
    #[arg(long, global = true, env = "SKILLKEEP_API_KEY", hide_env_values = true)]
    api_key: Option<SecretString>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

/// A group of commands that all take the gateway's settings.
#[derive(Args)]
pub(crate) struct Group<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl RemoteArgs {
    pub(crate) fn has_key(&self) -> bool {
        given_secret(self.api_key.clone()).is_some()
    }

    pub(crate) fn output(&self) -> Output {
        Output { is_json: self.json }
    }

    /// `work` reports its result. With `--json`, a refusal is printed as the API gave it too.
    pub(crate) async fn run<T>(self, work: impl AsyncFnOnce(&Client, Output) -> Result<T>) -> Result<T> {
        let (output, has_key) = (self.output(), self.has_key());
        let key = given_secret(self.api_key).unwrap_or_default();
        let client = Client::new(reqwest::Client::builder(), &self.url, key.expose_secret())?;
        work(&client, output).await.map_err(|error| {
            let Some(refused) = error.downcast_ref::<Refused>() else { return error };
            if output.is_json {
                // The error itself goes to standard error, whatever becomes of this.
                output.either(&serde_json::json!({"error": refused.error}), "").ok();
            }
            if has_key { error } else { error.context("there is no key: set SKILLKEEP_API_KEY") }
        })
    }
}

impl<C: Subcommand> Group<C> {
    pub(crate) async fn run<T>(self, work: impl AsyncFnOnce(C, &Client, Output) -> Result<T>) -> Result<T> {
        self.remote.run(async |client, output| work(self.command, client, output).await).await
    }
}
