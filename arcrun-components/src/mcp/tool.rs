//! One call of a tool.

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::Json;
use arcrun_core::{Component, Output, StepContext, StepError, output_fn};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ErrorCode, RequestParamsMeta};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::connections::Servers;
use crate::shared::Shared;
use crate::support::{NUMBER_ROUNDED, contract, refuse};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct ToolCall {
    server: String,
    tool: String,
    arguments: Option<Map<String, Value>>,
}

pub(crate) fn component(shared: &Shared) -> Box<dyn Component> {
    let servers = Arc::new(Servers::new(&shared.settings));
    Box::new(output_fn(contract!("mcp_tool"), move |call: ToolCall, step: StepContext| {
        let servers = servers.clone();
        async move {
            let late =
                format!("the MCP server `{}` gave no answer in 60s; set `policy.timeout` to wait longer", call.server);
            let limit = if step.timeout().is_some() { Duration::MAX } else { DEFAULT_TIMEOUT };
            let called = tokio::time::timeout(limit, call_tool(&servers, call, &step)).await;
            called.map_err(|_| StepError::new(late).outcome_unknown())?.map(Output::json_data)
        }
    }))
}

async fn call_tool(
    servers: &Servers,
    ToolCall { server, tool, arguments }: ToolCall,
    step: &StepContext,
) -> Result<Json, StepError> {
    let connection = servers.connection(&server, step).await?;
    let mut request = CallToolRequestParams::new(tool.clone()).with_arguments(arguments.unwrap_or_default());
    step.traceparent().iter().for_each(|parent| request.set_traceparent(parent));
    let mut called = connection.call_tool(request.clone()).await;
    // The tool has not run. Its schema may have changed since it was listed, and with that its headers.
    if matches!(&called, Err(ServiceError::McpError(error)) if error.code == ErrorCode::HEADER_MISMATCH) {
        let _ = connection.list_all_tools().await;
        called = connection.call_tool(request).await;
    }
    match called {
        Ok(result) => data_of(&tool, result, step),
        Err(ServiceError::McpError(error)) if error.code != ErrorCode::INTERNAL_ERROR => {
            let tools = connection.list_all_tools().await.unwrap_or_default();
            let tools = Vec::from_iter(tools.into_iter().take(50).map(|tool| tool.name)).join(", ");
            Err(refuse(format!("the MCP server `{server}` refuses `{tool}`: {}; its tools are {tools}", error.message)))
        }
        Err(error) => {
            let message =
                format!("the call to the MCP server `{server}` failed: {error}; check the server, then retry");
            Err(StepError::new(message).outcome_unknown())
        }
    }
}

fn data_of(tool: &str, result: CallToolResult, step: &StepContext) -> Result<Json, StepError> {
    let texts: Vec<_> =
        result.content.iter().filter_map(|block| block.as_text()).map(|block| block.text.as_str()).collect();
    let text = texts.join("\n");
    let json = match (result.structured_content, Json::parse(&text).ok()) {
        // The protocol's library rounds long integers, whose digits the text still has.
        (Some(structured), written) if written.as_ref().is_none_or(|written| written.to_value() != structured) => {
            let structured = Json::of(&structured);
            if structured.may_be_rounded() {
                step.warn(
                    NUMBER_ROUNDED,
                    "`json` has a number past 64 bits, which may have been rounded; have the server send it as text",
                );
            }
            Some(structured)
        }
        (_, written) => written,
    };
    let data = json
        .into_iter()
        .fold(Json::of(&json!({"text": text, "content": result.content})), |data, json| data.with("json", json));
    match result.is_error {
        Some(true) => Err(StepError::new(format!("the tool `{tool}` failed: {text}")).json_beside("data", data)),
        _ => Ok(data),
    }
}
