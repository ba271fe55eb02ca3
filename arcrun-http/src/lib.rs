//! Webhooks, REST, progress streams, MCP and a web console over HTTP, for the arcrun workflow engine.
//!
//! ```
//! use arcrun_core::{Engine, Worker};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), arcrun_core::Error> {
//! let engine = Engine::builder().build()?.start_worker(Worker::new().in_every_namespace(true)).await?;
//! let app = axum::Router::<()>::new().nest("/flows", arcrun_http::Server::new(engine).router());
//! # Ok(()) }
//! ```

mod access;
mod app;
mod call;
mod connections;
mod console;
mod docs;
mod form;
mod handlers;
mod input;
mod limits;
mod listening;
mod openapi;
mod pipeline;
mod respond;
mod routes;
mod server;

pub use limits::Limits;
#[doc(hidden)]
pub use listening::{bind, own_url};
pub use server::Server;
