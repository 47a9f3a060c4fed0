//! Makes a tower layer of an async function, so that each stage reads as plain code.

use std::sync::Arc;

use tower::layer::layer_fn;
use tower::util::BoxCloneSyncService;
use tower::{Layer, service_fn};

use crate::{Gateway, Problem, Result};

/// The rest of a stack, from some stage down.
pub(crate) type Next<Request, Response> = BoxCloneSyncService<Request, Response, Problem>;

pub(crate) fn stage<Inner, Request, Response, Call>(
    gateway: &Arc<Gateway>,
    function: fn(Arc<Gateway>, Request, Inner) -> Call,
) -> impl Layer<Inner, Service = Next<Request, Response>> + use<Inner, Request, Response, Call>
where
    Inner: Clone + Send + Sync + 'static,
    Request: 'static,
    Call: Future<Output = Result<Response>> + Send + 'static,
{
    let gateway = gateway.clone();
    layer_fn(move |next: Inner| {
        let gateway = gateway.clone();
        Next::new(service_fn(move |request| function(gateway.clone(), request, next.clone())))
    })
}

/// The service at the bottom of a stack.
pub(crate) fn last<Request: 'static, Response, Call>(
    gateway: &Arc<Gateway>,
    function: fn(Arc<Gateway>, Request) -> Call,
) -> Next<Request, Response>
where
    Call: Future<Output = Result<Response>> + Send + 'static,
{
    let gateway = gateway.clone();
    Next::new(service_fn(move |request| function(gateway.clone(), request)))
}
