//! A real gateway in a temporary folder, for one command's own use.

use anyhow::{Context, Result};
use skillkeep_store::StoreSettings;

use crate::client::Client;
use crate::serve::{Purpose, Running, stop_signal};
use crate::settings::{GatewayArgs, Role};

pub(crate) const ANY_PORT: &str = "127.0.0.1:0";

/// Gives `work` the operator's client. `None` if a signal ended it first. Nothing stays on disk either way.
pub(crate) async fn with_gateway<T>(
    mut args: GatewayArgs,
    purpose: Purpose,
    work: impl AsyncFnOnce(Client) -> Result<T>,
) -> Result<Option<T>> {
    let (stop, folder) = (stop_signal()?, tempfile::tempdir()?);
    (args.operator_key, args.role) = (None, Role::All);
    let running = Running::start(args, StoreSettings::within(folder.path().into()), purpose).await?;
    let key = running.new_operator_key.as_ref().context("a new store has no operator key")?;
    let operator = Client::new(reqwest::Client::builder().no_proxy(), &running.url, key.reveal())?;
    let outcome = tokio::select! {
        outcome = work(operator) => outcome.map(Some),
        () = stop => Ok(None),
    };
    running.stop().await;
    outcome
}
