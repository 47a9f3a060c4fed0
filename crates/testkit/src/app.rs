use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::{Client, EmptyStore, Files, Replica, ScriptedModel, database, skillkeep, text};

const OPERATOR_KEY: &str = "an operator key for tests, and nothing else";

/// A running `skillkeep serve`, with one vendor and one customer that the vendor made.
pub struct TestApp {
    pub operator: Client,
    pub vendor: Client,
    pub customer: Client,
    pub model: ScriptedModel,
    pub gateway: Replica,
    site: Site,
}

/// What lasts across a restart.
struct Site {
    folder: TempDir,
    stage: TempDir,
    store: EmptyStore,
    settings: Vec<(String, String)>,
}

impl Site {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = skillkeep(arguments);
        command
            .env("SKILLKEEP_LISTEN", "127.0.0.1:0")
            .env("SKILLKEEP_OPERATOR_KEY", OPERATOR_KEY)
            .env("SKILLKEEP_DATA_DIR", self.folder.path().join("data"))
            .env("SKILLKEEP_STAGE_DIR", self.stage.path())
            .env("SKILLKEEP_DRAIN_TIME", "0s")
            .env("TMPDIR", self.folder.path())
            .envs(self.store.settings())
            .envs(self.settings.clone());
        command
    }

    fn database(&self) -> String {
        let command = self.command(&[]);
        let setting =
            |name: &str| command.as_std().get_envs().find(|it| it.0 == name).unwrap().1.unwrap().display().to_string();
        Some(setting("SKILLKEEP_DATABASE_URL"))
            .filter(|url| !url.is_empty())
            .unwrap_or(format!("sqlite:{}/skillkeep.db", setting("SKILLKEEP_DATA_DIR")))
    }

    fn log_path(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    async fn serve(&self, settings: &[(&str, &str)]) -> Replica {
        let log = File::options().create(true).append(true).open(self.log_path()).unwrap();
        let mut process =
            self.command(&["serve"]).envs(settings.to_vec()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (mut lines, mut metrics_url) = (BufReader::new(process.stdout.take().unwrap()).lines(), String::new());
        while let Some(line) = lines.next_line().await.unwrap() {
            if let Some(url) = line.strip_prefix("Metrics are at ") {
                metrics_url = url.to_owned();
            } else if let Some(url) = line.strip_prefix("Skillkeep is listening on ") {
                return Replica { process, url: url.to_owned(), metrics_url };
            }
        }
        panic!("the gateway did not start: {}", std::fs::read_to_string(self.log_path()).unwrap());
    }
}

impl TestApp {
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    /// `settings` are environment variables.
    pub async fn with(settings: &[(&str, &str)]) -> Self {
        let (folder, model) = (TempDir::new().unwrap(), ScriptedModel::start().await);
        let defaults = [("SKILLKEEP_MODEL_URL", model.url.as_str()), ("SKILLKEEP_MODEL_NAME", "scripted")];
        let site = Site {
            settings: defaults.iter().chain(settings).map(|(name, value)| ((*name).into(), (*value).into())).collect(),
            store: EmptyStore::create().await,
            stage: TempDir::new_in("/dev/shm").unwrap(),
            folder,
        };
        let gateway = site.serve(&[]).await;
        let operator = Client::new(&gateway.url, OPERATOR_KEY);
        let vendor = operator.enrol("acme", "vendor").await;
        Self { customer: vendor.enrol("globex", "customer").await, operator, vendor, model, gateway, site }
    }

    /// Uploads the skill, grants it to the customer, and returns its id.
    pub async fn host(&self, skill: &Files, tier: &str) -> String {
        let id = text(&self.vendor.push(skill).await.ok()["id"]).to_owned();
        self.grant(&id, json!({"tier": tier})).await;
        id
    }

    pub fn grant_path(&self, skill: &str) -> String {
        format!("skills/{skill}/grants/{}", self.customer.id)
    }

    pub async fn grant(&self, skill: &str, terms: Value) -> Value {
        self.vendor.put(&self.grant_path(skill), terms).await.ok()
    }

    /// The customer's totals in the ledger.
    pub async fn used(&self, skill: &str) -> Value {
        self.vendor.get(&self.grant_path(skill)).await.ok()["used"].take()
    }

    /// Another command on this gateway's settings and store.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.site.command(arguments)
    }

    /// All that the gateway has put on disk: its store, its log and its temporary files.
    pub fn disk(&self) -> Files {
        Files::read(self.site.folder.path())
    }

    /// But for the store's mark.
    pub async fn blobs(&self) -> usize {
        self.site
            .store
            .blobs()
            .await
            .unwrap_or_else(|| self.disk().0.keys().filter(|path| path.starts_with("data/blobs/")).count())
            - 1
    }

    pub fn is_on_postgres(&self) -> bool {
        self.site.store.database_url.is_some()
    }

    /// Those in its stage and its folder for temporary files, but for its store and its log.
    pub fn temporary_files(&self) -> usize {
        let entries =
            [self.site.stage.path(), self.site.folder.path()].into_iter().flat_map(walkdir::WalkDir::new).flatten();
        let is_lasting = |name: &str| {
            ["skillkeep.db", "blob_", "file_", "mark_", "master.key", "log"].iter().any(|it| name.starts_with(it))
        };
        entries.filter(|entry| entry.file_type().is_file() && !is_lasting(&entry.file_name().to_string_lossy())).count()
    }

    pub fn staged(&self) -> Files {
        Files::read(self.site.stage.path())
    }

    /// Changes the database behind the gateway's back.
    pub async fn tamper(&self, sql: &str) {
        database::execute(&self.site.database(), sql).await;
    }

    /// `rows` is what follows FROM.
    pub async fn count(&self, rows: &str) -> i64 {
        database::count(&self.site.database(), rows).await
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.site.log_path()).unwrap()
    }

    /// Another gateway on the same store, with these settings changed.
    pub async fn replica(&self, settings: &[(&str, &str)]) -> Replica {
        self.site.serve(settings).await
    }

    /// Ends the gateway with a signal such as `KILL`, and starts it again on the same store.
    pub async fn restart(&mut self, signal: &str) {
        self.gateway.stop(signal).await;
        self.start_again(&[]).await;
    }

    pub async fn start_again(&mut self, settings: &[(&str, &str)]) {
        self.gateway = self.site.serve(settings).await;
        for client in [&mut self.operator, &mut self.vendor, &mut self.customer] {
            client.url.clone_from(&self.gateway.url);
        }
    }
}
