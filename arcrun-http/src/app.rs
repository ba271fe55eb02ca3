//! What the requests of one server share.

use std::sync::LazyLock;

use arcrun_core::Engine;
use tokio_util::sync::CancellationToken;

use crate::console::Console;
use crate::limits::Limiter;

pub(crate) struct App {
    pub engine: Engine,
    pub mcp: arcrun_mcp::Server,
    pub limiter: Limiter,
    pub console: Console,
    /// The OpenAPI document. It is made of the routes, so the route that serves it gets it from here.
    pub openapi: &'static LazyLock<String>,
    /// Ends the streams, which would never end by themselves.
    pub draining: CancellationToken,
}
