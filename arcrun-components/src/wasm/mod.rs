//! Components that are WASI commands: JSON in on stdin, JSON out on stdout, in a fresh instance for each call.

mod contract;
mod guest;
mod host_http;
mod instance;
mod kind;
mod wasi;

pub(crate) use kind::WasmKind;
pub use kind::add_wasm;
