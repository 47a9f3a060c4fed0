//! Settings as they are given, and their runtime forms. A field's name is its key in the settings file.

use std::net::IpAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use ipnet::IpNet;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use skillkeep_agent::{AgentLimits, Api, Model, ModelSettings, TokenPrices};
use skillkeep_sandbox::{Limits, SandboxSettings};
use skillkeep_server::{Oidc, OidcSettings};
use skillkeep_store::{Currency, MasterKey, Retention, StoreSettings};
use skillkeep_tasks::Capacity;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Role {
    All,
    Api,
    Worker,
}

#[derive(Args)]
pub(crate) struct GatewayArgs {
    /// The address to serve on
    #[arg(long, env = "SKILLKEEP_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// 32 characters or more. If left out, one is made at first start and shown once
    #[arg(long, env = "SKILLKEEP_OPERATOR_KEY", hide_env_values = true)]
    pub operator_key: Option<SecretString>,
    /// Take requests, run tasks, or both
    #[arg(long, env = "SKILLKEEP_ROLE", default_value = "all", ignore_case = true)]
    pub role: Role,
    /// How many tasks may have a sandbox at once
    #[arg(long, env = "SKILLKEEP_WORKERS", default_value = "16")]
    workers: NonZeroU16,
    /// How many tasks in words, with no files, may run at once. They need no sandbox until they call a tool
    #[arg(long, env = "SKILLKEEP_MAX_MODEL_TASKS", default_value = "4096")]
    max_model_tasks: NonZeroU16,
    /// How many tasks one tenant may have queued
    #[arg(long, env = "SKILLKEEP_MAX_QUEUED", default_value = "1000")]
    max_queued: NonZeroU32,
    /// How long running tasks may go on after a signal to stop, before they go back in the queue
    #[arg(long, env = "SKILLKEEP_DRAIN_TIME", value_name = "TIME", default_value = "20s")]
    pub drain_time: humantime::Duration,
    /// How long a client may stall in sending or reading, or stay idle
    #[arg(long, env = "SKILLKEEP_CLIENT_TIMEOUT", value_name = "TIME", default_value = "75s")]
    pub client_timeout: humantime::Duration,
    /// Networks that webhooks and actions may reach besides public ones, such as 10.2.0.0/16
    #[arg(long, env = "SKILLKEEP_ALLOWED_NETWORKS", value_name = "NETWORK", value_delimiter = ',', value_parser = network)]
    pub allowed_networks: Vec<Network>,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
    #[command(flatten)]
    pub oidc: OidcArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Store")]
pub(crate) struct StoreArgs {
    /// Holds the database, blobs and master key [default: the user's data folder]
    #[arg(long, env = "SKILLKEEP_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// sqlite:… or postgres://… [default: SQLite in the data folder]
    #[arg(long, env = "SKILLKEEP_DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    /// s3://BUCKET/PREFIX or file://… [default: the data folder]
    #[arg(long, env = "SKILLKEEP_BLOB_URL", hide_env_values = true)]
    blob_url: Option<String>,
    /// 32 bytes as base64. If left out, one is made in the data folder
    #[arg(long, env = "SKILLKEEP_MASTER_KEY", hide_env_values = true)]
    master_key: Option<SecretString>,
    /// How long tasks and files are kept, or "forever"
    #[arg(long, env = "SKILLKEEP_RETENTION", value_name = "TIME", default_value = "30d", value_parser = kept_for)]
    retention: KeptFor,
    /// How long the auditor, the exposure meter and findings keep customers' cases, or "forever"
    #[arg(long, env = "SKILLKEEP_CASE_RETENTION", value_name = "TIME", default_value = "90d", value_parser = kept_for)]
    case_retention: KeptFor,
}

#[derive(Clone, Copy, ValueEnum)]
enum ModelApi {
    Openai,
    Anthropic,
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub(crate) struct ModelArgs {
    /// Ends in /v1. Without a model, only direct operation calls are served
    #[arg(long, env = "SKILLKEEP_MODEL_URL")]
    model_url: Option<String>,
    /// The provider's name for the model
    #[arg(long, env = "SKILLKEEP_MODEL_NAME")]
    model_name: Option<String>,
    /// The provider's API key
    #[arg(long, env = "SKILLKEEP_MODEL_KEY", hide_env_values = true)]
    model_key: Option<SecretString>,
    /// Chat completions or messages
    #[arg(long, env = "SKILLKEEP_MODEL_API", default_value = "openai", ignore_case = true)]
    model_api: ModelApi,
    /// What the provider charges for a million tokens in, for vendors' usage reports
    #[arg(long, env = "SKILLKEEP_MODEL_INPUT_PRICE", value_name = "PRICE", default_value = "0", value_parser = token_price)]
    model_input_price: f64,
    /// Likewise, for a million tokens out
    #[arg(long, env = "SKILLKEEP_MODEL_OUTPUT_PRICE", value_name = "PRICE", default_value = "0", value_parser = token_price)]
    model_output_price: f64,
    /// The currency of those prices
    #[arg(long, env = "SKILLKEEP_MODEL_CURRENCY", value_name = "CODE", default_value = "USD", value_parser = currency)]
    model_currency: Currency,
    /// The most tool calls in one run
    #[arg(long, env = "SKILLKEEP_MAX_STEPS", default_value_t = 400)]
    max_steps: u64,
    /// The most tokens, in and out, over one run's model calls
    #[arg(long, env = "SKILLKEEP_MAX_TOKENS", default_value_t = 20_000_000)]
    max_tokens: u64,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Sandbox")]
pub(crate) struct SandboxArgs {
    /// Root folders that a manifest can name as its runtime
    #[arg(long, env = "SKILLKEEP_RUNTIMES", value_name = "NAME=FOLDER", value_delimiter = ',', value_parser = runtime)]
    runtimes: Vec<(String, PathBuf)>,
    /// A memory-backed folder, where skills lie in the clear while in use
    #[arg(long, env = "SKILLKEEP_STAGE_DIR", default_value = "/dev/shm")]
    stage_dir: PathBuf,
    /// The longest that one run may take
    #[arg(long, env = "SKILLKEEP_MAX_TIME", default_value = "15m")]
    max_time: humantime::Duration,
    /// The most memory for one sandbox's processes
    #[arg(long, env = "SKILLKEEP_MAX_MEMORY", default_value = "2GiB")]
    max_memory: ByteSize,
    /// The most that one sandbox may write. It is kept in memory
    #[arg(long, env = "SKILLKEEP_MAX_DISK", default_value = "512MiB")]
    max_disk: ByteSize,
    /// The most processes and threads in one sandbox
    #[arg(long, env = "SKILLKEEP_MAX_PROCESSES", default_value_t = 128)]
    max_processes: u64,
}

#[derive(Args)]
#[command(next_help_heading = "OpenID Connect")]
pub(crate) struct OidcArgs {
    /// Accept this provider's tokens
    #[arg(long, env = "SKILLKEEP_OIDC_ISSUER")]
    oidc_issuer: Option<String>,
    /// The audience that its tokens must name
    #[arg(long, env = "SKILLKEEP_OIDC_AUDIENCE")]
    oidc_audience: Option<String>,
    /// Where its keys are [default: found by discovery]
    #[arg(long, env = "SKILLKEEP_OIDC_JWKS_URL")]
    oidc_jwks_url: Option<String>,
    /// The claim that holds a tenant's id or name
    #[arg(long, env = "SKILLKEEP_OIDC_TENANT_CLAIM", default_value = "skillkeep_tenant")]
    oidc_tenant_claim: String,
}

fn runtime(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, folder)| (name.trim().to_owned(), folder.into())).ok_or("write it as NAME=FOLDER")
}

/// In seconds. `None` is for ever.
#[derive(Clone)]
struct KeptFor(Option<i64>);

fn kept_for(text: &str) -> Result<KeptFor, &'static str> {
    if text.trim().eq_ignore_ascii_case("forever") {
        return Ok(KeptFor(None));
    }
    let seconds = humantime::parse_duration(text).ok().and_then(|time| u32::try_from(time.as_secs()).ok());
    (seconds.filter(|seconds| *seconds > 0).map(|seconds| KeptFor(Some(seconds.into()))))
        .ok_or("write it as 30d or 12h, from a second to a century, or as forever")
}

fn token_price(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|price| (0.0..=1e6).contains(price)).ok_or("write it as 2.50, from 0 to a million")
}

fn currency(text: &str) -> Result<Currency, &'static str> {
    text.to_owned().try_into()
}

/// Empty if the variable is.
#[derive(Clone)]
pub(crate) struct Network(pub Option<IpNet>);

fn network(text: &str) -> Result<Network, &'static str> {
    let parse = |text: &str| text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    let network = Some(text.trim()).filter(|text| !text.is_empty()).map(parse).transpose();
    network.map(Network).map_err(|_| "write it as 10.2.0.0/16, or as one address")
}

/// Compose files and shells often leave a variable set but empty.
pub(crate) fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

pub(crate) fn given_secret(secret: Option<SecretString>) -> Option<SecretString> {
    secret.filter(|secret| !secret.expose_secret().is_empty())
}

impl GatewayArgs {
    pub(crate) fn capacity(&self) -> Capacity {
        let here = |count: NonZeroU16| if self.role == Role::Api { 0 } else { count.get().into() };
        Capacity {
            workers: here(self.workers),
            model_tasks: here(self.max_model_tasks),
            max_queued: self.max_queued.get(),
        }
    }
}

impl StoreArgs {
    pub(crate) fn settings(self) -> anyhow::Result<StoreSettings> {
        let data_dir = self.data_dir.or_else(|| Some(dirs::data_dir()?.join("skillkeep")));
        Ok(StoreSettings {
            data_dir: data_dir.context("this user has no data folder. Set SKILLKEEP_DATA_DIR")?,
            database_url: given(self.database_url),
            blob_url: given(self.blob_url),
            master_key: given_secret(self.master_key)
                .map(|key| MasterKey::from_base64(key.expose_secret()))
                .transpose()?,
            retention: Retention { content: self.retention.0, cases: self.case_retention.0 },
        })
    }
}

impl ModelArgs {
    pub(crate) fn limits(&self) -> AgentLimits {
        AgentLimits { steps: self.max_steps, tokens: self.max_tokens }
    }

    pub(crate) fn model(self) -> anyhow::Result<Option<Model>> {
        let (url, name) = match (given(self.model_url), given(self.model_name)) {
            (None, None) => return Ok(None),
            (Some(url), Some(name)) => (url, name),
            _ => bail!("a model needs both SKILLKEEP_MODEL_URL and SKILLKEEP_MODEL_NAME"),
        };
        let url = Url::parse(&url).ok().filter(|url| url.scheme().starts_with("http"));
        let url = url.context("SKILLKEEP_MODEL_URL must be an address such as http://127.0.0.1:8081/v1")?;
        let api = match self.model_api {
            ModelApi::Openai => Api::OpenAi,
            ModelApi::Anthropic => Api::Anthropic,
        };
        let (input, output) = (self.model_input_price, self.model_output_price);
        let prices = (input + output > 0.0).then_some(TokenPrices { input, output, currency: self.model_currency });
        Ok(Some(Model::new(ModelSettings { url, name, key: given_secret(self.model_key), api, prices })?))
    }
}

impl SandboxArgs {
    pub(crate) fn settings(self, data_dir: Option<&Path>) -> SandboxSettings {
        let (memory, disk) = (self.max_memory.as_u64(), self.max_disk.as_u64());
        let limits = Limits { memory, disk, processes: self.max_processes, time: self.max_time.into() };
        let private_dir = data_dir.map(Path::to_owned).unwrap_or_default();
        SandboxSettings { limits, runtimes: self.runtimes, stage_dir: self.stage_dir, private_dir }
    }
}

impl OidcArgs {
    pub(crate) fn oidc(self) -> anyhow::Result<Option<Oidc>> {
        let (jwks_url, tenant_claim) = (given(self.oidc_jwks_url), self.oidc_tenant_claim);
        match (given(self.oidc_issuer), given(self.oidc_audience)) {
            (None, None) if jwks_url.is_none() => Ok(None),
            (Some(issuer), Some(audience)) => {
                Ok(Some(Oidc::new(OidcSettings { issuer, audience, jwks_url, tenant_claim })?))
            }
            _ => bail!("OpenID Connect needs both SKILLKEEP_OIDC_ISSUER and SKILLKEEP_OIDC_AUDIENCE"),
        }
    }
}
