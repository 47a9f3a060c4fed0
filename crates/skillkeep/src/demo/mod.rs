//! `skillkeep demo`: a real gateway in a temporary folder, used over HTTP as each role would use it.

mod tour;

use anyhow::Context;
use skillkeep_store::StoreSettings;

use crate::client::Client;
use crate::serve::{Running, stop_signal};
use crate::settings::GatewayArgs;

pub(crate) async fn run(mut args: GatewayArgs, keep_serving: bool) -> anyhow::Result<()> {
    let (mut stop, folder) = (Box::pin(stop_signal()?), tempfile::tempdir()?);
    args.operator_key = None;
    if !keep_serving {
        args.listen = "127.0.0.1:0".to_owned();
    }
    let store = StoreSettings { data_dir: folder.path().into(), database_url: None, blob_url: None, master_key: None };
    let running = Running::start(args, store).await?;
    let outcome = tokio::select! {
        outcome = guide(&running, keep_serving) => outcome,
        () = &mut stop => Ok(()),
    };
    running.stop().await;
    outcome
}

async fn guide(running: &Running, keep_serving: bool) -> anyhow::Result<()> {
    let key = running.new_operator_key.as_ref().context("a new store has no operator key")?;
    let operator = Client::new(reqwest::Client::builder().no_proxy().build()?, &running.url, key.reveal());
    println!("A temporary Skillkeep gateway is running at {}.", running.url);
    let cast = tour::run(&operator, running.tasks.gateway.model.is_some()).await?;
    println!(
        "\nTo go on with your own skill:\n\n    \
         skillkeep skill check path/to/your-skill\n    \
         skillkeep serve\n\n\
         Then follow \"Host your own skill\" in the README: make a vendor, upload the skill, and grant it to a customer."
    );
    if !keep_serving {
        println!("To try the API on this demo's data first, run `skillkeep demo --serve`.");
        return Ok(());
    }
    println!(
        "\nThe gateway stays up until you press Ctrl-C, and its data goes with it.\n\n    \
         export SKILLKEEP_URL={}\n    OPERATOR={}\n    VENDOR={}\n    CUSTOMER={}\n\n    \
         curl $SKILLKEEP_URL/v1/tasks -H \"Authorization: Bearer $CUSTOMER\" \\\n      \
         -d '{{\"skill\":\"alert-triage\",\"operation\":\"triage\",\"cases\":[{{\"unique_ports\":412,\"syn_ratio\":0.91}}]}}'",
        running.url, operator.key, cast.vendor.key, cast.customer.key
    );
    std::future::pending().await
}
