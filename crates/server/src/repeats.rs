use axum::http::HeaderMap;
use skillkeep_store::Sending;
use skillkeep_tasks::Repeats;

use crate::auth::{Caller, Credential};

/// OpenAI's SDKs send no idempotency key, but they number their tries.
pub(crate) fn repeats(caller: &Caller, headers: &HeaderMap) -> Option<Repeats> {
    if let Some(key) = headers.get("idempotency-key").filter(|key| !key.is_empty()) {
        return Some(Repeats { sending: Sending::Key, key: key.as_bytes().to_vec() });
    }
    let retries: u32 = headers.get("x-stainless-retry-count")?.to_str().ok()?.parse().ok()?;
    let key = match caller {
        Caller::Tenant(_, Credential::Key(key)) => key.id.as_bytes().to_vec(),
        _ => Vec::new(),
    };
    Some(Repeats { sending: if retries == 0 { Sending::FirstTry } else { Sending::Retry }, key })
}
