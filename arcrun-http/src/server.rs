//! `Server`: its options, and the two ways to serve its routes.

use std::sync::Arc;

use arcrun_core::Engine;
use axum::Router;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::console::Console;
use crate::limits::{Limiter, Limits};
use crate::{connections, openapi, pipeline};

/// The HTTP routes of an engine.
#[derive(Debug)]
#[must_use]
pub struct Server {
    engine: Engine,
    mcp: arcrun_mcp::Server,
    limits: Limits,
    console: Console,
}

impl Server {
    /// Give it the engine of [`Engine::start_worker`], for every namespace that has keys, so that whatever a request
    /// starts is resumed after a crash.
    pub fn new(engine: Engine) -> Self {
        Self {
            mcp: arcrun_mcp::Server::new(engine.clone()),
            engine,
            limits: Limits::default(),
            console: Console::default(),
        }
    }

    /// Serves this MCP server at `/mcp`, in place of one with no options.
    pub fn mcp(self, mcp: arcrun_mcp::Server) -> Self {
        Self { mcp, ..self }
    }

    /// Sets the limits on requests.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Serves only the console, to the one browser that first opens the path which this gives. It needs no key.
    #[doc(hidden)]
    pub fn local_console(self) -> (Self, String) {
        let (console, path) = Console::local();
        (Self { console, ..self }, path)
    }

    /// The routes, to nest in a router of your own. Your server then limits connections and times out their headers.
    pub fn router(self) -> Router {
        pipeline::router(self.into_app())
    }

    /// Serves until `stop` completes. It then takes no new connection, and returns once the open requests are answered.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let app = self.into_app();
        let stop = async {
            stop.await;
            app.draining.cancel();
        };
        connections::serve(
            listener,
            pipeline::router(app.clone()),
            app.limiter.limits.connections.get() as usize,
            stop,
        )
        .await;
    }

    fn into_app(self) -> Arc<App> {
        let Self { engine, mcp, limits, console } = self;
        Arc::new(App {
            engine,
            mcp,
            console,
            limiter: Limiter::new(limits),
            openapi: &openapi::DOCUMENT,
            draining: CancellationToken::new(),
        })
    }
}
