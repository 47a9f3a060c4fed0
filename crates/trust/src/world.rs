//! What lies beyond the gate.

use std::sync::{Mutex, PoisonError};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use skillkeep_package::HttpRequest;
use skillkeep_store::{Keyring, StoreError};

pub enum Outcome {
    Answered {
        status: u16,
        body: Vec<u8>,
    },
    /// It was not sent. The reason tells nothing of the gateway's network.
    NotSent(String),
    /// It may have been sent, and no answer came.
    Lost,
}

pub trait World: Send + Sync {
    /// `stand_in` is the body with which a stand-in answers.
    fn call<'a>(&'a self, request: HttpRequest, stand_in: &'a Value) -> BoxFuture<'a, Outcome>;

    /// Stand-ins are given no secret.
    fn is_real(&self) -> bool;
}

/// They reach no network, and keep each request apart from the gate's log.
#[derive(Default)]
pub struct StandIns(Mutex<Vec<HttpRequest>>);

/// What tells one call from another: its method, address and body.
pub fn digest_of(keyring: &Keyring, request: &HttpRequest) -> Result<String, StoreError> {
    keyring.digest(&json!(["call", request.method, request.url]).to_string(), &request.body)
}

impl StandIns {
    /// Those since the last time.
    pub fn take_requests(&self) -> Vec<HttpRequest> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl World for StandIns {
    fn call<'a>(&'a self, request: HttpRequest, stand_in: &'a Value) -> BoxFuture<'a, Outcome> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(request);
        Box::pin(async move { Outcome::Answered { status: 200, body: stand_in.to_string().into_bytes() } })
    }

    fn is_real(&self) -> bool {
        false
    }
}
