//! The built-in components of the arcrun workflow engine.
//!
//! ```
//! use arcrun_components::Settings;
//!
//! # #[tokio::main] async fn main() -> Result<(), arcrun_core::Error> {
//! let engine = arcrun_components::builder(Settings::personal().allow_dir("/srv/documents")).build()?;
//! assert_eq!(engine.contract("read_file").await?.id(), "read_file");
//! # Ok(()) }
//! ```
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `http` | yes | `http_request`, URL components, recipes, `claude_api`, `llm` and `agent` |
//! | `js` | yes | `code` |
//! | `wasm` | yes | components that are WASM modules |
//! | `formats` | yes | `parse_data` and `format_data` |
//! | `documents` | yes | `parse_document` and `chunk_text` |
//! | `mcp` | yes | `mcp_tool` |
//! | `exec` | yes | `exec` |
//! | `sql` | yes | `sql`, for SQLite and PostgreSQL |
//! | `mail` | yes | `send_mail` |
//! | `embeddings` | no | search by meaning, with a model that runs locally |

#[cfg(any(feature = "http", feature = "mail", feature = "sql"))]
mod addresses;
mod builder;
#[cfg(feature = "js")]
mod code;
#[cfg(feature = "documents")]
mod documents;
#[cfg(feature = "embeddings")]
mod embeddings;
mod encodings;
mod events;
#[cfg(feature = "exec")]
mod exec;
mod file_values;
mod files;
#[cfg(feature = "formats")]
mod formats;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "http")]
mod http_request;
#[cfg(any(feature = "js", feature = "formats"))]
mod isolation;
#[cfg(any(feature = "js", feature = "formats"))]
mod jobs;
mod kbdb;
mod logic;
#[cfg(feature = "mail")]
mod mail;
#[cfg(feature = "mcp")]
mod mcp;
mod parameters;
#[cfg(feature = "http")]
mod services;
mod settings;
mod shared;
#[cfg(feature = "sql")]
mod sql;
mod support;
mod waiting;
#[cfg(feature = "wasm")]
mod wasm;

pub use builder::builder;
#[cfg(feature = "embeddings")]
pub use embeddings::LocalEmbedder;
pub use ipnet::IpNet;
#[cfg(any(feature = "js", feature = "formats"))]
pub use jobs::serve_as_helper;
#[cfg(feature = "http")]
pub use services::{add_recipe, is_recipe};
#[doc(hidden)]
pub use settings::parse_network;
pub use settings::{Ceilings, McpServer, Settings};
#[cfg(feature = "wasm")]
pub use wasm::add_wasm;
