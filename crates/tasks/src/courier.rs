//! Calls other hosts, for webhooks and actions, and only at addresses that the policy allows.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Url};
use serde_json::Value;
use skillkeep_guard::AddressPolicy;
use skillkeep_package::HttpRequest;
use skillkeep_store::Delivery;
use skillkeep_trust::{Outcome, World};

use crate::{Code, Result};

const ATTEMPT_TIME: Duration = Duration::from_secs(15);
const ACTION_TIME: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 3;
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_URL_BYTES: usize = 2_048;
const NOT_ALLOWED: &str = "its address is not public, and the operator has not allowed its network";

#[derive(Clone)]
pub struct Courier {
    client: Client,
    gets: Client,
    /// It follows no redirect that would turn a call into a GET, whose outcome is not that call's.
    changes: Client,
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
        // A proxy would lead past the check.
        let builder = || Client::builder().no_proxy().referer(false).dns_resolver(CheckedResolver(policy.clone()));
        let for_actions = |statuses: &'static [u16]| {
            let policy = policy.clone();
            let redirects = Policy::custom(move |attempt: Attempt<'_>| {
                let (earlier, is_followed) = (attempt.previous(), statuses.contains(&attempt.status().as_u16()));
                let is_allowed = earlier.last().is_some_and(|from| may_follow(&policy, from, attempt.url()));
                if is_followed && is_allowed && earlier.len() <= MAX_REDIRECTS {
                    attempt.follow()
                } else {
                    attempt.stop()
                }
            });
            // A request on a connection that has gone stale, or one that the client sent again, could be a second effect.
            builder()
                .redirect(redirects)
                .retry(reqwest::retry::never())
                .pool_max_idle_per_host(0)
                .timeout(ACTION_TIME)
                .build()
        };
        Ok(Self {
            client: builder().redirect(Policy::none()).timeout(ATTEMPT_TIME).build()?,
            gets: for_actions(&[301, 302, 303, 307, 308])?,
            changes: for_actions(&[307, 308])?,
            policy,
        })
    }

    /// The URL as it will be called. A host's name is checked at each delivery.
    pub fn check(&self, url: &str) -> Result<Url> {
        checked(&self.policy, url)
            .map_err(|reason| Code::InvalidRequest.because(format!("The URL cannot be used: {reason}.")).at("url"))
    }

    /// The error is for the webhook's owner, so it tells nothing of the gateway's network.
    pub(crate) async fn send(
        &self,
        Delivery { id, endpoint, body, .. }: &Delivery,
        now: i64,
    ) -> Result<Option<String>> {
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

/// A redirect may keep to the declared host, or move it to HTTPS. Any other would take the secrets elsewhere.
fn may_follow(policy: &AddressPolicy, from: &Url, to: &Url) -> bool {
    let is_upgrade = from.host() == to.host() && to.scheme() == "https" && (from.port(), to.port()) == (None, None);
    (from.origin() == to.origin() || is_upgrade) && checked(policy, to.as_str()).is_ok()
}

impl World for Courier {
    fn call<'a>(&'a self, request: HttpRequest, _: &'a Value) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let HttpRequest { method, url, headers, body } = request;
            let url = match checked(&self.policy, &url) {
                Ok(url) => url,
                Err(reason) => return Outcome::NotSent(format!("It was not called: {reason}.")),
            };
            let client = if method == "GET" { &self.gets } else { &self.changes };
            let request = client.request(method.parse().unwrap_or_default(), url.clone()).body(body);
            let mut reply =
                match headers.into_iter().fold(request, |it, (name, value)| it.header(name, value)).send().await {
                    Ok(reply) => reply,
                    // After a redirect, the first request has been sent.
                    Err(error) if error.is_builder() || (error.is_connect() && error.url() == Some(&url)) => {
                        return Outcome::NotSent(format!("It could not be reached, or {NOT_ALLOWED}."));
                    }
                    Err(_) => return Outcome::Lost,
                };
            let (status, mut body) = (reply.status().as_u16(), Vec::new());
            // A part of it could end in a part of a secret, so it is given whole or not at all.
            loop {
                match reply.chunk().await {
                    Ok(None) => break Outcome::Answered { status, body },
                    Ok(Some(chunk)) if body.len() + chunk.len() <= MAX_REPLY_BYTES => body.extend(chunk),
                    _ => {
                        break Outcome::Answered {
                            status,
                            body: b"(The reply broke off, or is past the limit of 1 MiB.)".into(),
                        };
                    }
                }
            }
        })
    }

    fn is_real(&self) -> bool {
        true
    }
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

    #[test]
    fn a_redirect_is_followed_only_within_its_host_and_the_policy() {
        let follows =
            |from: &str, to: &str| may_follow(&AddressPolicy::default(), &from.parse().unwrap(), &to.parse().unwrap());
        assert!(
            follows("https://a.example/1", "https://a.example/2") && follows("http://a.example/", "https://a.example/")
        );
        for to in ["https://b.example/", "http://a.example/", "https://a.example:8443/", "https://10.0.0.1/"] {
            assert!(!follows("https://a.example/", to), "{to}");
        }
        assert!(!follows("http://10.0.0.1/1", "http://10.0.0.1/2"));
    }

    #[tokio::test]
    async fn a_name_resolves_only_to_allowed_addresses() {
        for (allowed, expected) in [(vec![], 0), (vec!["127.0.0.1/32".parse().unwrap()], 1)] {
            let found = CheckedResolver(AddressPolicy { allowed }).resolve("localhost".parse().unwrap()).await;
            assert_eq!(found.unwrap().count().min(1), expected);
        }
    }
}
