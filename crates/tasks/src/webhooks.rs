//! Delivers events to webhooks: signed, retried, and only to addresses that the policy allows.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Url};
use skillkeep_guard::AddressPolicy;
use skillkeep_store::Delivery;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::{Code, Gateway, Problem, Result};

/// Between attempts: about a day and a half in all.
const WAIT_SECONDS: [i64; 8] = [2, 10, 60, 300, 1_800, 7_200, 28_800, 86_400];
const ATTEMPT_TIME: Duration = Duration::from_secs(15);
const IDLE_POLL: Duration = Duration::from_millis(500);
const WEBHOOKS_AT_ONCE: usize = 64;
const MAX_URL_BYTES: usize = 2_048;
const NOT_ALLOWED: &str = "its address is not public, and the operator has not allowed its network";

pub struct Courier {
    client: Client,
    policy: AddressPolicy,
}

/// The client connects only to what this returns, so a name cannot change its address after the check.
struct CheckedResolver(AddressPolicy);

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<SocketAddr> = found.filter(|address| policy.allows(address.ip())).collect();
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

impl Courier {
    pub fn new(policy: AddressPolicy) -> reqwest::Result<Self> {
        // A proxy or a redirect would lead past the check.
        let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        Ok(Self { client: client.dns_resolver(CheckedResolver(policy.clone())).timeout(ATTEMPT_TIME).build()?, policy })
    }

    /// The URL as it will be called. A host's name is checked at each delivery.
    pub fn check(&self, url: &str) -> Result<Url> {
        checked(&self.policy, url)
            .map_err(|reason| Code::InvalidRequest.because(format!("The URL cannot be used: {reason}.")).at("url"))
    }

    /// The error is for the webhook's owner, so it tells nothing of the gateway's network.
    async fn send(&self, Delivery { id, endpoint, body, .. }: &Delivery, now: i64) -> Result<Option<String>> {
        let url = match checked(&self.policy, &endpoint.url) {
            Ok(url) => url,
            Err(reason) => return Ok(Some(format!("It was not called: {reason}."))),
        };
        let request = (self.client.post(url).body(body.clone()))
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", endpoint.sign(id, now, body)?);
        Ok(match request.send().await {
            Ok(reply) if reply.status().is_success() => None,
            Ok(reply) => Some(format!("It answered with status {}.", reply.status().as_u16())),
            Err(_) => Some(format!("It could not be reached in time, or {NOT_ALLOWED}.")),
        })
    }
}

fn checked(policy: &AddressPolicy, text: &str) -> std::result::Result<Url, String> {
    if text.len() > MAX_URL_BYTES {
        return Err(format!("it is past the limit of {MAX_URL_BYTES} bytes"));
    }
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or("it must be an address such as https://example.com/hook")?;
    let host = url.host_str().unwrap_or_default();
    let address = if host == "localhost" { "127.0.0.1" } else { host.trim_matches(['[', ']']) }.parse::<IpAddr>();
    if address.is_ok_and(|address| !policy.allows(address)) { Err(NOT_ALLOWED.to_owned()) } else { Ok(url) }
}

/// Each webhook has one attempt at a time, so a slow one holds up no other.
pub(crate) async fn keep_delivering(gateway: Arc<Gateway>) {
    let (mut attempts, mut busy) = (JoinSet::new(), HashMap::new());
    while !gateway.shutdown.is_cancelled() {
        // A failure is logged as it becomes a problem, and the event is due again when its lease ends.
        if busy.len() < WEBHOOKS_AT_ONCE
            && let Ok(Some(delivery)) =
                gateway.store.claim_delivery(&Vec::from_iter(busy.values().cloned())).await.map_err(Problem::from)
        {
            let webhook_id = delivery.webhook_id.clone();
            busy.insert(attempts.spawn(attempt(gateway.clone(), delivery)).id(), webhook_id);
            continue;
        }
        tokio::select! {
            Some(ended) = attempts.join_next_with_id() => {
                busy.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
            }
            () = gateway.shutdown.cancelled() => {}
            () = sleep(IDLE_POLL) => {}
        }
    }
}

async fn attempt(gateway: Arc<Gateway>, delivery: Delivery) -> Result<()> {
    let error = gateway.courier.send(&delivery, gateway.store.now()).await?;
    let wait = WAIT_SECONDS.get(delivery.attempt as usize - 1).filter(|_| error.is_some());
    Ok(gateway.store.end_attempt(&delivery, error.as_deref(), wait.copied()).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_address_is_refused_however_it_is_written() {
        let hosts =
            ["10.0.0.1", "0x7f.1", "2130706433", "017700000001", "[::ffff:a00:1]", "example.com@10.0.0.1", "LOCALHOST"];
        for host in hosts {
            assert_eq!(
                checked(&AddressPolicy::default(), &format!("http://{host}/")),
                Err(NOT_ALLOWED.into()),
                "{host}"
            );
        }
        assert!(checked(&AddressPolicy::default(), "file:///hook").is_err());
        assert!(checked(&AddressPolicy::default(), " HTTPS://example.com/hook").is_ok());
    }

    #[tokio::test]
    async fn a_name_resolves_only_to_allowed_addresses() {
        for (allowed, expected) in [(vec![], 0), (vec!["127.0.0.1/32".parse().unwrap()], 1)] {
            let found = CheckedResolver(AddressPolicy { allowed }).resolve("localhost".parse().unwrap()).await;
            assert_eq!(found.unwrap().count().min(1), expected);
        }
    }
}
