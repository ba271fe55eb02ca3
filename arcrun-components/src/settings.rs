//! The operator's settings for the built-in components.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::{Value, json};

/// What the built-in components may reach and use. Public addresses are always allowed.
#[derive(Debug, Clone, Default)]
#[must_use]
#[cfg_attr(not(all(feature = "js", feature = "mcp")), allow(dead_code, reason = "each feature reads its own settings"))]
pub struct Settings {
    pub(crate) is_personal: bool,
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) protected: Vec<PathBuf>,
    pub(crate) networks: Vec<IpNet>,
    pub(crate) programs: Vec<String>,
    pub(crate) services: BTreeMap<String, String>,
    pub(crate) mcp_servers: BTreeMap<String, McpServer>,
    pub(crate) ceilings: Ceilings,
    pub(crate) helper: Option<Vec<OsString>>,
}

/// The most that the `limits` of a script or the `constraints` of a module may ask for.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Ceilings {
    /// Time for one call; five minutes by default.
    pub timeout_ms: usize,
    /// Memory for one call; 1 GiB by default.
    pub memory_bytes: usize,
}

impl Default for Ceilings {
    fn default() -> Self {
        Self { timeout_ms: 300_000, memory_bytes: 1 << 30 }
    }
}

/// What is asked for, or else the default, if the ceiling allows it. The engines take 0 for no limit at all.
#[cfg(any(feature = "js", feature = "wasm"))]
pub(crate) fn within_ceiling(asked: Option<usize>, default: usize, ceiling: usize) -> Result<usize, String> {
    match asked.unwrap_or(default.min(ceiling)) {
        limit if (1..=ceiling).contains(&limit) => Ok(limit),
        limit => Err(format!("cannot be {limit}; choose from 1 to the ceiling of {ceiling}")),
    }
}

/// An entry of the usual `mcpServers`: a `command` to start, or the `url` of a server that is running.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct McpServer {
    /// The program, which speaks MCP on stdio.
    pub command: Option<PathBuf>,
    /// Its arguments.
    pub args: Vec<String>,
    /// What to add to its environment. Here and in `headers`, `{{credential.NAME}}` stands for a credential.
    pub env: BTreeMap<String, String>,
    /// Its working folder.
    pub cwd: Option<PathBuf>,
    /// The address of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// Headers for each request to it.
    pub headers: BTreeMap<String, String>,
}

impl std::fmt::Debug for McpServer {
    /// The other fields often hold keys.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("McpServer").field("command", &self.command).finish_non_exhaustive()
    }
}

impl Settings {
    /// No file, and no address that is not public: for workflows that others wrote.
    pub fn restricted() -> Self {
        Self::default()
    }

    /// Each execution's working folder, and loopback and private addresses: for one's own workflows.
    pub fn personal() -> Self {
        Self { is_personal: true, ..Self::default() }
    }

    /// Also allows the files under this folder.
    pub fn allow_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Also allows these addresses. Nothing else allows link-local ones, where clouds serve their keys.
    pub fn allow_net(mut self, network: IpNet) -> Self {
        self.networks.push(network);
        self
    }

    /// Lets `exec` run this program, spelt as a node's `argv` spells it. The program itself is bound by none of these settings.
    pub fn allow_exec(mut self, program: impl Into<String>) -> Self {
        self.programs.push(program.into());
        self
    }

    /// Refuses these files and folders even inside an allowed folder. Pass it the files of the store.
    pub fn protect(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.protected.extend(paths);
        self
    }

    /// Points a service, such as `anthropic`, at another base URL. `google.token` names the token endpoint of `google`.
    pub fn service_url(mut self, service: impl Into<String>, url: impl Into<String>) -> Self {
        self.services.insert(service.into(), url.into());
        self
    }

    /// Lets `mcp_tool` call this server.
    pub fn mcp_server(mut self, name: impl Into<String>, server: McpServer) -> Self {
        self.mcp_servers.insert(name.into(), server);
        self
    }

    /// The folders, address ranges and MCP servers that were granted, for telling a workflow's author.
    #[doc(hidden)]
    pub fn grants(&self) -> Value {
        let folders: Vec<_> =
            self.folders.iter().flat_map(std::path::absolute).map(|path| path.display().to_string()).collect();
        json!({"folders": folders, "networks": self.networks, "mcp_servers": Vec::from_iter(self.mcp_servers.keys())})
    }

    /// Sets how far scripts and modules may raise their limits.
    pub fn ceilings(self, ceilings: Ceilings) -> Self {
        Self { ceilings, ..self }
    }

    /// Runs scripts and document parsers in processes of this command, which must call `serve_as_helper`.
    ///
    /// That makes their time limits hard, and keeps a crash of theirs from this process. It is often this program itself,
    /// with an argument of its own.
    pub fn helper(self, command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { helper: Some(command.into_iter().map(Into::into).collect()), ..self }
    }
}

/// Reads an address or a range, for [`Settings::allow_net`].
pub fn parse_network(text: &str) -> Result<IpNet, String> {
    let network = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
    network.map_err(|_| format!("`{text}` is not an address or a range; write it like 10.0.0.0/8"))
}
