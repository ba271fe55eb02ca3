//! The socket of a program that serves these routes.

use std::net::SocketAddr;

use arcrun_core::{Error, ErrorKind, Result};
use tokio::net::TcpListener;

/// Also gives the address that it got.
pub async fn bind(listen: &str) -> Result<(TcpListener, SocketAddr)> {
    let bound =
        TcpListener::bind(listen).await.and_then(|listener| listener.local_addr().map(|address| (listener, address)));
    bound.map_err(|error| {
        let message = format!("cannot listen on `{listen}`: {error}");
        Error::new(ErrorKind::Invalid, message, "listen on another address, like 127.0.0.1:8788")
    })
}

/// The URL by which this machine reaches an address.
pub fn own_url(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    }
}
