//! Accepts connections. `axum::serve` would neither bound their number nor time out a request's headers.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const HEADER_BYTES: usize = 64 * 1024;
/// Also how long a connection may idle between requests.
const HEADER_TIME: Duration = Duration::from_secs(15);

pub(crate) async fn serve(mut listener: TcpListener, router: Router, most: usize, stop: impl Future<Output = ()>) {
    let (open, permits, mut stop) = (GracefulShutdown::new(), Arc::new(Semaphore::new(most)), pin!(stop));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).max_buf_size(HEADER_BYTES);
    loop {
        let (permit, (stream, _)) = tokio::select! {
            accepted = async { (permits.clone().acquire_owned().await, Listener::accept(&mut listener).await) } => accepted,
            () = &mut stop => break,
        };
        let _ = stream.set_nodelay(true);
        let connection =
            open.watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone())));
        tokio::spawn(async move { (connection.await, permit).0 });
    }
    drop(listener);
    open.shutdown().await;
}
