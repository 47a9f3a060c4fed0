//! Wires a gateway together, and serves it.

use std::time::Duration;

use anyhow::ensure;
use secrecy::ExposeSecret;
use skillkeep_guard::AddressPolicy;
use skillkeep_sandbox::Sandbox;
use skillkeep_server::App;
use skillkeep_store::{PlainKey, Store, StoreSettings};
use skillkeep_tasks::{Courier, Gateway, Tasks};
use tokio_util::task::TaskTracker;

use crate::backup::plain;
use crate::listen;
use crate::settings::{GatewayArgs, Role, StoreArgs, given, given_secret};
use crate::telemetry::serve_metrics;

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
    server: TaskTracker,
}

pub(crate) async fn run(gateway: GatewayArgs, store: StoreArgs, metrics_listen: Option<String>) -> anyhow::Result<()> {
    let (stop, drain_time) = (stop_signal()?, gateway.drain_time.into());
    listen::allow_many_sockets();
    let metrics_listener = match given(metrics_listen) {
        Some(address) => Some(listen::bind(&address).await?),
        None => None,
    };
    let running = Running::start(gateway, store.settings()?, Purpose::Service).await?;
    if let Some(key) = &running.new_operator_key {
        println!("The operator key is shown only this once:\n\n    {}\n", key.reveal());
    }
    if running.tasks.gateway.model.is_none() {
        println!("No model is set, so only direct operation calls are served.");
    }
    if let Some(listener) = metrics_listener {
        println!("Metrics are at {}", serve_metrics(listener, &running.tasks)?);
    }
    println!("The console is at {}/console", running.url);
    println!("Skillkeep is listening on {}", running.url);
    stop.await;
    tracing::info!("stopping once the running tasks have ended. A second signal puts them back in the queue");
    tokio::select! {
        _ = tokio::time::timeout(drain_time, async { tokio::join!(running.tasks.drain(), running.server.wait()) }) => {}
        () = stop_signal()? => {}
    }
    running.stop().await;
    Ok(())
}

impl Running {
    /// All that can fail comes before the operator's key is made, since that key is shown only once.
    pub(crate) async fn start(args: GatewayArgs, store: StoreSettings, purpose: Purpose) -> anyhow::Result<Self> {
        let capacity = args.capacity();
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
        let listener = listen::bind(&args.listen).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let store = open_store(store).await?;
        store.check_blobs().await.map_err(plain)?;
        let presence = store.join().await.map_err(plain)?;
        let (operator_key_digest, new_operator_key) = match operator_key {
            Some(key) => (store.key_digest(&key)?, None),
            // It takes no key, and so must not be the one to make and show it.
            None if args.role == Role::Worker => (String::new(), None),
            None => store.ensure_operator_key().await?,
        };
        let gateway = Gateway::new(store, sandbox, model, courier, agent_limits, capacity);
        let gateway = if purpose == Purpose::Trial { gateway.rehearsing(Default::default()) } else { gateway };
        let (tasks, client_timeout, server) =
            (Tasks::start(gateway, presence), args.client_timeout.into(), TaskTracker::new());
        if tasks.has_workers() {
            tasks.spawn(skillkeep_assess::keep_assessing(tasks.clone()));
        }
        let (has_sign_in_links, serves_api) = (purpose == Purpose::Demo, args.role != Role::Worker);
        let app =
            App { tasks: tasks.clone(), operator_key_digest, oidc, has_sign_in_links, serves_api, client_timeout };
        server.spawn(listen::serve(
            listener,
            skillkeep_server::router(app),
            client_timeout,
            tasks.gateway.draining.clone(),
        ));
        server.close();
        Ok(Self { url, new_operator_key, tasks, server })
    }

    pub(crate) async fn stop(self) {
        if tokio::time::timeout(GRACE, async { tokio::join!(self.tasks.stop(), self.server.wait()) }).await.is_err() {
            tracing::warn!("stopping with requests still in progress");
        }
    }
}

pub(crate) async fn open_store(settings: StoreSettings) -> anyhow::Result<Store> {
    let place =
        if settings.database_url.is_none() { format!(" in {}", settings.data_dir.display()) } else { String::new() };
    Store::open(settings).await.map_err(|error| plain(error).context(format!("cannot open the store{place}")))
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
