//! `mcp_tool`: calls a tool of a server that the operator configured. A connection is kept for later calls.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::parse_json;
use arcrun_core::{Component, StepContext, StepError};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::ChildStderr;
use tokio::sync::Mutex;

use crate::settings::McpServer;
use crate::shared::Shared;
use crate::support::{contract, refuse, with_state};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

type Connection = Arc<RunningService<RoleClient, ()>>;
type Servers = HashMap<String, (McpServer, Mutex<Option<Connection>>)>;

#[derive(Deserialize)]
struct ToolCall {
    server: String,
    tool: String,
    arguments: Option<Map<String, Value>>,
}

pub(crate) fn component(shared: &Shared) -> Box<dyn Component> {
    let servers: Servers = shared
        .settings
        .mcp_servers
        .iter()
        .map(|(name, server)| (name.clone(), (server.clone(), Mutex::default())))
        .collect();
    with_state(contract!("mcp_tool"), &Arc::new(servers), |servers, call: ToolCall, step: StepContext| async move {
        let late =
            format!("the MCP server `{}` gave no answer in 60s; set `policy.timeout` to wait longer", call.server);
        let limit = if step.timeout().is_some() { Duration::MAX } else { DEFAULT_TIMEOUT };
        tokio::time::timeout(limit, call_tool(&servers, call))
            .await
            .map_err(|_| StepError::new(late).outcome_unknown())?
    })
}

async fn call_tool(
    servers: &Servers,
    ToolCall { server: name, tool, arguments }: ToolCall,
) -> Result<Value, StepError> {
    let connection = connection(servers, &name).await?;
    let result = match connection
        .call_tool(CallToolRequestParams::new(tool.clone()).with_arguments(arguments.unwrap_or_default()))
        .await
    {
        Ok(result) => result,
        Err(ServiceError::McpError(error)) => {
            let tools: Vec<_> = connection
                .list_all_tools()
                .await
                .unwrap_or_default()
                .into_iter()
                .take(50)
                .map(|tool| tool.name)
                .collect();
            return Err(refuse(format!(
                "the MCP server `{name}` refuses `{tool}`: {}; its tools are {}",
                error.message,
                tools.join(", ")
            )));
        }
        Err(error) => {
            return Err(StepError::new(format!(
                "the call to the MCP server `{name}` failed: {error}; check the server, then retry"
            ))
            .outcome_unknown());
        }
    };
    let texts: Vec<_> =
        result.content.iter().filter_map(|block| block.as_text()).map(|block| block.text.as_str()).collect();
    let text = texts.join("\n");
    let mut data = json!({"text": text, "content": result.content});
    result.structured_content.or_else(|| parse_json(&text).ok()).into_iter().for_each(|parsed| data["json"] = parsed);
    if result.is_error == Some(true) {
        Err(StepError::new(format!("the tool `{tool}` failed: {text}")).with_data(data))
    } else {
        Ok(data)
    }
}

async fn connection(servers: &Servers, name: &str) -> Result<Connection, StepError> {
    let unknown = || {
        refuse(format!(
            "no MCP server `{name}` is configured; add it under `mcpServers` in the config file (`Settings::mcp_server`)"
        ))
    };
    let (server, kept) = servers.get(name).ok_or_else(unknown)?;
    let mut kept = kept.lock().await;
    if let Some(connection) = kept.as_ref().filter(|connection| !connection.is_transport_closed()) {
        return Ok(connection.clone());
    }
    // The handshake comes first, since an older server may stall on a probe for the newer way to start.
    let connected = match connect(server, ClientLifecycleMode::Initialize).await {
        Ok(connected) => Ok(connected),
        Err(error) => {
            connect(server, ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] })
                .await
                .or(Err(error))
        }
    };
    let unreachable = |error| {
        StepError::new(format!(
            "the MCP server `{name}` cannot be reached: {error}; check its entry under `mcpServers`"
        ))
    };
    Ok(kept.insert(connected.map_err(unreachable)?.into()).clone())
}

async fn connect(
    server: &McpServer,
    lifecycle: ClientLifecycleMode,
) -> Result<RunningService<RoleClient, ()>, StepError> {
    match (&server.command, &server.url) {
        (Some(program), None) => {
            let mut command = tokio::process::Command::new(program);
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
