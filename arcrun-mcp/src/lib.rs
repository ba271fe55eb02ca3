//! The MCP server of the arcrun workflow engine, and the onboarding, skills and examples that ship with it.
//!
//! ```no_run
//! use arcrun_components::Settings;
//! use arcrun_core::Worker;
//!
//! # async fn serve() -> Result<(), arcrun_core::Error> {
//! let engine = arcrun_components::builder(Settings::restricted()).build()?;
//! arcrun_mcp::Server::new(engine.start_worker(Worker::new()).await?).serve_stdio().await?;
//! engine.shutdown().await;
//! # Ok(()) }
//! ```

mod arguments;
mod bounds;
mod catalog;
mod content;
mod digits;
mod exposed;
mod render;
mod resources;
mod server;
mod tools;
mod wording;

pub use content::{Example, add_built_in_skills, example, examples, search_examples};
#[doc(hidden)]
pub use digits::keeping_digits;
pub use server::Server;
#[doc(hidden)]
pub use wording::ask_a_person;
