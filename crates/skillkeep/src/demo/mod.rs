//! `skillkeep demo`: a real gateway in a temporary folder, used over HTTP as each role would use it.

mod tour;

use crate::client::Client;
use crate::private::{ANY_PORT, with_gateway};
use crate::serve::Purpose;
use crate::settings::GatewayArgs;

pub(crate) async fn run(mut args: GatewayArgs, keep_serving: bool) -> anyhow::Result<()> {
    if !keep_serving {
        args.listen = ANY_PORT.to_owned();
    }
    with_gateway(args, Purpose::Demo, async |operator| guide(operator, keep_serving).await).await.map(drop)
}

async fn guide(operator: Client, keep_serving: bool) -> anyhow::Result<()> {
    let url = operator.url.as_str().trim_end_matches('/');
    println!("A temporary Skillkeep gateway is running at {url}.");
    let cast = tour::run(&operator, operator.get(&["me"]).await?["has_model"] == true).await?;
    println!(
        "\nTo go on with your own skill:\n\n    \
         skillkeep skill check path/to/your-skill\n    \
         skillkeep skill try path/to/your-skill\n    \
         skillkeep serve\n\n\
         Then follow docs/vendor-guide.md: make a vendor, push the skill, and grant it to a customer."
    );
    if !keep_serving {
        println!("To see this demo's runs in the console first, run `skillkeep demo --serve`.");
        return Ok(());
    }
    println!(
        "\nThe gateway stays up until you press Ctrl-C, and its data goes with it.\n\n    \
         export SKILLKEEP_URL={}\n    OPERATOR={}\n    VENDOR={}\n    CUSTOMER={}\n\n    \
         SKILLKEEP_API_KEY=$CUSTOMER skillkeep run alert-triage --case '{{\"unique_ports\":412,\"syn_ratio\":0.91}}'\n\n\
         The API's reference is at {url}/docs",
        url, operator.key, cast.vendor.key, cast.customer.key
    );
    println!("\nThe console holds these runs. Each link signs you in:\n");
    for (role, client) in [("vendor", &cast.vendor), ("customer", &cast.customer), ("operator", &operator)] {
        println!("    {role:<9} {url}/console/sign-in?key={}", client.key);
    }
    std::future::pending().await
}
