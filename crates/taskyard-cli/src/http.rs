//! Listening for HTTP, within limits that keep callers from starving the rest of the process.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

/// Well under the usual limit of 1024 descriptors, which workers and the store need too.
const MOST_CONNECTIONS: usize = 256;
/// How long a connection may be idle or take over its headers.
const PATIENCE: Duration = Duration::from_secs(10);

/// `address` is `HOST:PORT`, or a port on loopback.
pub fn bind(address: &str) -> anyhow::Result<TcpListener> {
    let listener = match address.parse::<u16>() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    };
    listener.with_context(|| format!("cannot listen on `{address}`"))
}

pub fn runtime() -> anyhow::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    Ok(builder.worker_threads(1).thread_name("http").enable_all().build()?)
}

/// Answers requests until the runtime ends.
pub async fn serve(listener: TcpListener, router: Router) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    let mut listener = tokio::net::TcpListener::from_std(listener)?;
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    loop {
        let place = Arc::clone(&places).acquire_owned().await?;
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
            let _the_callers_problem = http.serve_connection(TokioIo::new(stream), service).await;
            drop(place);
        });
    }
}
