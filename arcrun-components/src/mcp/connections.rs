//! Connects to MCP servers, and keeps each connection for later calls.

use std::collections::{HashMap, VecDeque};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::{StepContext, StepError};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess, which_command};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{ChildStderr, Command};
use tokio::sync::Mutex;

use crate::http::{host_and_port, parse_url};
use crate::settings::{McpServer, Settings};
use crate::support::refuse;

/// Of one server. Each namespace that has credentials of its own needs one.
const MOST_CONNECTIONS: usize = 16;

pub(super) type Connection = Arc<RunningService<RoleClient, ()>>;
/// Each with the credentials that it was made with.
type Kept = VecDeque<(Vec<String>, Connection)>;

pub(super) struct Servers(HashMap<String, (McpServer, Mutex<Kept>)>);

impl Servers {
    pub fn new(settings: &Settings) -> Self {
        Self(
            settings
                .mcp_servers
                .iter()
                .map(|(name, server)| (name.clone(), (server.clone(), Mutex::default())))
                .collect(),
        )
    }

    pub async fn connection(&self, name: &str, step: &StepContext) -> Result<Connection, StepError> {
        let unknown = || {
            refuse(format!(
                "no MCP server `{name}` is configured; add it under `mcpServers` in the config file (`Settings::mcp_server`)"
            ))
        };
        let (server, kept) = self.0.get(name).ok_or_else(unknown)?;
        let (server, secrets) = with_credentials(server, step).await?;
        let mut kept = kept.lock().await;
        kept.retain(|(_, connection)| !connection.is_transport_closed());
        if let Some((_, connection)) = kept.iter().find(|(its_secrets, _)| *its_secrets == secrets) {
            return Ok(connection.clone());
        }
        // The handshake comes first, since an older server may stall on a probe for the newer way to start.
        let connected = match connect(&server, ClientLifecycleMode::Initialize).await {
            Ok(connected) => Ok(connected),
            Err(error) => {
                connect(&server, ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] })
                    .await
                    .or(Err(error))
            }
        };
        let unreachable = |error| {
            StepError::new(format!(
                "the MCP server `{name}` cannot be reached: {error}; check its entry under `mcpServers`"
            ))
        };
        let connection = Arc::new(connected.map_err(unreachable)?);
        // From the list, the transport learns which arguments a server wants as headers too. A call may work without it.
        if server.url.is_some() {
            let _ = connection.list_all_tools().await;
        }
        kept.push_front((secrets, connection.clone()));
        kept.truncate(MOST_CONNECTIONS);
        Ok(connection)
    }
}

/// Fills in each `{{credential.NAME}}` of `env` and `headers`, and gives the values too. Other braces stay as they are.
async fn with_credentials(server: &McpServer, step: &StepContext) -> Result<(McpServer, Vec<String>), StepError> {
    let (mut filled, mut secrets) = (server.clone(), Vec::new());
    for value in filled.env.values_mut().chain(filled.headers.values_mut()) {
        let template = value.clone();
        for inside in template.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0)) {
            let Some(name) = inside.trim().strip_prefix("credential.") else { continue };
            let credential = step.masked_credential(name).await?.ok_or_else(|| step.missing_credential(name))?;
            if let Some(url) = server.url.as_deref().map(parse_url).transpose()? {
                let (host, port) = host_and_port(&url);
                credential.check_host(host, port)?;
            }
            *value = value.replace(&format!("{{{{{inside}}}}}"), credential.expose());
            secrets.push(credential.expose().into());
        }
    }
    Ok((filled, secrets))
}

async fn connect(
    server: &McpServer,
    lifecycle: ClientLifecycleMode,
) -> Result<RunningService<RoleClient, ()>, StepError> {
    match (&server.command, &server.url) {
        (Some(program), None) => {
            // On Windows `npx` is `npx.cmd`, which only a search of the PATH finds.
            let found = cfg!(windows).then(|| which_command(program).ok()).flatten();
            let mut command = found.unwrap_or_else(|| Command::new(program));
            for (variable, _) in
                std::env::vars_os().filter(|(variable, _)| variable.to_string_lossy().starts_with("ARCRUN_"))
            {
                command.env_remove(variable);
            }
            command.args(&server.args).envs(&server.env).kill_on_drop(true);
            server.cwd.iter().for_each(|folder| _ = command.current_dir(folder));
            let (process, stderr) = TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn()?;
            let stderr_line = tokio::spawn(last_line(stderr));
            match ().serve_with_lifecycle(process, lifecycle).await {
                Ok(connection) => Ok(connection),
                Err(error) => {
                    let said = tokio::time::timeout(Duration::from_secs(1), stderr_line)
                        .await
                        .ok()
                        .and_then(Result::ok)
                        .flatten();
                    Err(StepError::new(said.unwrap_or_else(|| error.to_string())))
                }
            }
        }
        (None, Some(url)) => {
            let headers = server
                .headers
                .iter()
                .map(|(name, value)| Ok((name.parse()?, value.parse()?)))
                .collect::<Result<_, StepError>>()?;
            let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
            let connected =
                ().serve_with_lifecycle(StreamableHttpClientTransport::from_config(config), lifecycle).await;
            connected.map_err(|error| match error {
                // Its own message is mostly the names of types.
                ClientInitializeError::TransportError { error, .. } => StepError::new(error.error.to_string()),
                other => other.into(),
            })
        }
        _ => Err(refuse("it needs exactly one of `command` and `url`")),
    }
}

/// Drains a server's stderr so that the server never blocks, and keeps the last line in case it fails to start.
async fn last_line(stderr: Option<ChildStderr>) -> Option<String> {
    let (mut lines, mut last) = (BufReader::new(stderr?).split(b'\n'), None);
    while let Ok(Some(line)) = lines.next_segment().await {
        last = Some(String::from_utf8_lossy(&line).trim().to_owned()).filter(|line| !line.is_empty()).or(last);
    }
    last
}
