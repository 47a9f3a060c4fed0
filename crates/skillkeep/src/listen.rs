//! Serves HTTP/1.1 on a socket, and drops clients that are too slow.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The default of 128 loses connections in a burst.
const BACKLOG: u32 = 4_096;

/// A task that waits on the model holds two sockets, and many systems start a process with room for 1,024.
pub(crate) fn allow_many_sockets() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
    }
}

pub(crate) async fn bind(address: &str) -> Result<TcpListener> {
    let bound = async {
        let address = tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bound.await.with_context(|| format!("cannot listen on {address}"))
}

/// At `closing` it takes no more requests, and returns once those in progress are answered.
pub(crate) async fn serve(mut listener: TcpListener, router: Router, patience: Duration, closing: CancellationToken) {
    let connections = TaskTracker::new();
    while let Some((stream, _)) = closing.run_until_cancelled(Listener::accept(&mut listener)).await {
        // Events are small writes that must not wait for the client's acknowledgement.
        stream.set_nodelay(true).ok();
        let (mut stream, service, closing) =
            (TimeoutStream::new(stream), TowerToHyperService::new(router.clone()), closing.clone());
        stream.set_write_timeout(Some(patience));
        connections.spawn(async move {
            let mut http = http1::Builder::new();
            // This also ends a connection that is idle.
            http.timer(TokioTimer::new()).header_read_timeout(patience);
            let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
            if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}
