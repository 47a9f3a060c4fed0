//! `skillkeep doctor`: what stands between this machine and a working task.

use anyhow::Result;
use serde_json::{Value, json};
use skillkeep_sandbox::Sandbox;

use crate::client::Client;
use crate::exit::Exit;
use crate::output::{Output, text};
use crate::settings::{ModelArgs, SandboxArgs};

/// Webhook libraries refuse a signature that is five minutes old.
const MAX_CLOCK_SKEW_SECONDS: i64 = 60;
const WEEK_SECONDS: i64 = 7 * 24 * 60 * 60;

fn check(name: &str, state: &str, detail: impl Into<String>) -> Value {
    json!({"check": name, "state": state, "detail": detail.into()})
}

pub(crate) async fn run(sandbox: SandboxArgs, model: ModelArgs, client: &Client, output: Output) -> Result<Exit> {
    let (mut checks, mut exit) = match client.get(&["me"]).await {
        Ok(me) => (of_gateway(client, &me).await?, Exit::Done),
        Err(error) if Exit::of_error(&error) == Exit::Denied => {
            let advice = if client.key.is_empty() { "Set SKILLKEEP_API_KEY.".to_owned() } else { error.to_string() };
            (vec![check("gateway", "ok", client.url.as_str()), check("key", "failed", advice)], Exit::Denied)
        }
        Err(error) => {
            let advice = format!("{error}. Start one with `skillkeep serve`, or set SKILLKEEP_URL.");
            (vec![check("gateway", "failed", advice)], Exit::Unavailable)
        }
    };
    if let Some(model) = model.model()? {
        checks.push(if model.is_answering().await {
            check("provider", "ok", format!("{} answers at {}.", model.name(), model.provider()))
        } else {
            exit = Exit::Unavailable;
            check("provider", "failed", "It gave no answer. Check SKILLKEEP_MODEL_URL, _NAME and _KEY.")
        });
    }
    checks.push(match Sandbox::start(sandbox.settings(None)).await {
        Ok(_) => check("sandbox", "ok", "This machine can run `serve` and `skill try`."),
        Err(error) => check("sandbox", "warning", format!("Only `serve` and `skill try` need one here: {error}")),
    });
    output.list(&checks, &[("check", "/check"), ("state", "/state"), ("detail", "/detail")], "").map(|()| exit)
}

async fn of_gateway(client: &Client, me: &Value) -> Result<Vec<Value>> {
    let (version, tenant, now) =
        (text(&me["gateway_version"]), &me["tenant"], me["gateway_time"].as_i64().unwrap_or(0));
    let who = tenant["name"]
        .as_str()
        .map_or("the operator".to_owned(), |name| format!("the {} {name}", text(&tenant["role"])));
    let mut checks = vec![
        check("gateway", "ok", format!("{}, version {version}", client.url)),
        check("key", "ok", format!("You are {who}.")),
    ];
    let is_local = matches!(client.url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let warnings = [
        (
            "version",
            version != env!("CARGO_PKG_VERSION"),
            concat!("This command is version ", env!("CARGO_PKG_VERSION"), "."),
        ),
        ("connection", client.url.scheme() == "http" && !is_local, "Your key travels in the clear. Use https."),
        ("key", me["key_expires_at"].as_i64().is_some_and(|end| end - now < WEEK_SECONDS), "It expires within a week."),
        (
            "clock",
            (jiff::Timestamp::now().as_second() - now).abs() > MAX_CLOCK_SKEW_SECONDS,
            "This machine's and the gateway's differ by more than a minute.",
        ),
        ("model", me["has_model"] == false, "The gateway has none, so it serves only operations that run a script."),
    ];
    checks.extend(
        warnings.into_iter().filter(|(_, applies, _)| *applies).map(|(name, _, detail)| check(name, "warning", detail)),
    );
    let cards = client.list(&["skills"]).await?;
    checks.push(check(
        "skills",
        if cards.is_empty() { "warning" } else { "ok" },
        format!("{} within your reach.", cards.len()),
    ));
    for card in &cards {
        let (name, grant) = (format!("{}/{}", text(&card["vendor"]), text(&card["name"])), &card["grant"]);
        if grant["state"] == "held" {
            checks.push(check("grant", "warning", format!("{name} is held. Ask its vendor to release it.")));
        }
        let spent = grant["remaining"].as_object().into_iter().flatten().filter(|(_, left)| **left == 0);
        checks.extend(
            spent.map(|(budget, _)| check("grant", "warning", format!("Your budget of {budget} for {name} is spent."))),
        );
    }
    Ok(checks)
}
