//! Wires a gateway together, and serves it.

use std::time::Duration;

use anyhow::{Context, ensure};
use axum::serve::ListenerExt;
use secrecy::ExposeSecret;
use skillkeep_guard::AddressPolicy;
use skillkeep_sandbox::Sandbox;
use skillkeep_server::App;
use skillkeep_store::{PlainKey, Store, StoreSettings};
use skillkeep_tasks::{Courier, Gateway, Tasks};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::settings::{GatewayArgs, StoreArgs, given_secret};

const MIN_OPERATOR_KEY_CHARS: usize = 32;
/// How long requests in progress may delay a shutdown.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Service,
    /// Links can sign their visitors in.
    Demo,
    /// Actions go to stand-ins.
    Trial,
}

pub(crate) struct Running {
    pub url: String,
    /// Set if this start made the operator's key.
    pub new_operator_key: Option<PlainKey>,
    pub tasks: Tasks,
    server: JoinHandle<std::io::Result<()>>,
}

pub(crate) async fn run(gateway: GatewayArgs, store: StoreArgs) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let running = Running::start(gateway, store.settings()?, Purpose::Service).await?;
    if let Some(key) = &running.new_operator_key {
        println!("The operator key is shown only this once:\n\n    {}\n", key.reveal());
    }
    if running.tasks.gateway.model.is_none() {
        println!("No model is set, so only direct operation calls are served.");
    }
    println!("The console is at {}/console", running.url);
    println!("Skillkeep is listening on {}", running.url);
    stop.await;
    running.stop().await;
    Ok(())
}

impl Running {
    /// All that can fail comes before the operator's key is made, since that key is shown only once.
    pub(crate) async fn start(args: GatewayArgs, store: StoreSettings, purpose: Purpose) -> anyhow::Result<Self> {
        let operator_key = given_secret(args.operator_key).map(|key| PlainKey::new(key.expose_secret().trim()));
        ensure!(
            operator_key.as_ref().is_none_or(|key| key.reveal().chars().count() >= MIN_OPERATOR_KEY_CHARS),
            "SKILLKEEP_OPERATOR_KEY needs {MIN_OPERATOR_KEY_CHARS} characters or more"
        );
        let agent_limits = args.model.limits();
        let (model, oidc) = (args.model.model()?, args.oidc.oidc()?);
        let allowed = args.allowed_networks.iter().filter_map(|network| network.0).collect();
        let courier = Courier::new(AddressPolicy { allowed })?;
        let sandbox = Sandbox::start(args.sandbox.settings(Some(&store.data_dir))).await?;
        let listener =
            TcpListener::bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
        let url = format!("http://{}", listener.local_addr()?);
        let store = open_store(store).await?;
        let (operator_key_digest, new_operator_key) = match operator_key {
            Some(key) => (store.key_digest(&key)?, None),
            None => store.ensure_operator_key().await?,
        };
        let gateway = Gateway::new(store, sandbox, model, courier, agent_limits, args.workers.get());
        let tasks =
            Tasks::start(if purpose == Purpose::Trial { gateway.rehearsing(Default::default()) } else { gateway });
        let has_sign_in_links = purpose == Purpose::Demo;
        tasks.spawn(skillkeep_assess::keep_assessing(tasks.clone()));
        let router =
            skillkeep_server::router(App { tasks: tasks.clone(), operator_key_digest, oidc, has_sign_in_links });
        // Events are small writes that must not wait for the client's acknowledgement.
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let server =
            axum::serve(listener, router).with_graceful_shutdown(tasks.gateway.shutdown.clone().cancelled_owned());
        Ok(Self { url, new_operator_key, tasks, server: tokio::spawn(server.into_future()) })
    }

    pub(crate) async fn stop(self) {
        if tokio::time::timeout(GRACE, async { tokio::join!(self.tasks.stop(), self.server) }).await.is_err() {
            tracing::warn!("stopping with requests still in progress");
        }
    }
}

pub(crate) async fn open_store(settings: StoreSettings) -> anyhow::Result<Store> {
    let place = settings.data_dir.clone();
    // The error's own message already holds its cause.
    Store::open(settings)
        .await
        .map_err(|error| anyhow::anyhow!("cannot open the store in {}: {error}", place.display()))
}

/// Listens from this call on, so a signal that comes during start-up is not lost.
pub(crate) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
