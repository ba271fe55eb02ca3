//! `mcp_tool`: calls a tool of a server that the operator configured.

mod connections;
mod tool;

pub(crate) use tool::component;
