//! `mcp_tool`, against a server on stdio and over HTTP.

use std::sync::Arc;

use arcrun_components::{McpServer, Settings};
use rmcp::transport::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use serde_json::{Value, json};

use crate::calculator::Calculator;
use crate::support::*;

pub async fn server_over_http() -> McpServer {
    let service =
        StreamableHttpService::new(|| Ok(Calculator), Arc::<LocalSessionManager>::default(), Default::default());
    serde_json::from_value(json!({"type": "http", "url": serve(axum::Router::new().fallback_service(service)).await}))
        .unwrap()
}

fn tool(server: &str, tool: &str, arguments: Value) -> arcrun_core::Run {
    one_node(&json!({"component": "mcp_tool", "server": server, "tool": tool, "arguments": arguments}))
}

#[tokio::test]
async fn a_tools_failure_and_a_wrong_name_say_what_is_there() {
    let engine = engine(Settings::restricted().mcp_server("web", server_over_http().await));
    assert_fails(&step_of(&engine, tool("web", "add", json!({"a": i64::MAX, "b": 1}))).await, "the sum is too large");
    assert_fails(&step_of(&engine, tool("web", "subtract", json!({}))).await, "add, crash, process");
    assert_fails(&step_of(&engine, tool("sh", "add", json!({}))).await, "`mcpServers`");
}

#[tokio::test]
async fn a_server_on_stdio_is_kept_between_calls_and_started_anew_after_a_crash() {
    let program = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples/calculator_server");
    assert!(program.with_extension(std::env::consts::EXE_EXTENSION).exists(), "run `cargo build --examples` first");
    let servers = [("local", json!(program)), ("missing", json!("/no/such/program"))];
    let settings = servers.into_iter().fold(Settings::restricted(), |settings, (name, command)| {
        settings.mcp_server(name, serde_json::from_value(json!({"command": command})).unwrap())
    });
    let engine = engine(settings);
    let process =
        async || step_of(&engine, tool("local", "process", json!({}))).await["data"]["json"].as_u64().unwrap();
    let first = process().await;
    assert_eq!(process().await, first);
    assert_fails(&step_of(&engine, tool("local", "crash", json!({}))).await, "failed");
    assert_ne!(process().await, first);
    assert_fails(&step_of(&engine, tool("missing", "add", json!({}))).await, "cannot be reached");
}

/// It speaks the protocol of 2026, wants `region` as a header too, and fails once in each way that a client can mend.
#[tokio::test]
async fn a_server_gets_its_credential_and_its_headers_and_is_asked_again() {
    let seen = Arc::<std::sync::Mutex<Vec<String>>>::default();
    let log = seen.clone();
    let answer = async move |headers: axum::http::HeaderMap, body: String| {
        let (message, mut log) = (body.parse::<Value>().unwrap_or_default(), log.lock().unwrap());
        let method = message["method"].as_str().unwrap_or_default();
        log.push(method.into());
        let times = log.iter().filter(|earlier| *earlier == method).count();
        let region =
            if times == 1 { json!({"type": "string"}) } else { json!({"type": "string", "x-mcp-header": "Region"}) };
        let outcome = match method {
            _ if headers["authorization"] != format!("Bearer {SECRET}") => Err(-32600),
            "server/discover" => Ok(json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})),
            "tools/list" => Ok(
                json!({"tools": [{"name": "t", "inputSchema": {"type": "object", "properties": {"region": region}}}]}),
            ),
            "tools/call" if headers.get("mcp-param-region").is_none_or(|region| region != "eu") => Err(-32020),
            "tools/call" if times == 2 => Err(-32603),
            "tools/call" => Ok(json!({"content": [{"type": "text", "text": "done"}]})),
            _ => Err(-32601),
        };
        let mut reply = json!({"jsonrpc": "2.0", "id": message["id"]});
        match outcome {
            Ok(mut result) => {
                (result["resultType"], result["ttlMs"], result["cacheScope"]) =
                    ("complete".into(), 0.into(), "private".into());
                reply["result"] = result;
            }
            Err(code) => reply["error"] = json!({"code": code, "message": "no"}),
        }
        ([("content-type", "application/json")], reply.to_string())
    };
    let server = json!({"url": serve(axum::Router::new().fallback(answer)).await, "headers": {"Authorization": "Bearer {{ credential.key }}"}});
    let engine = engine(Settings::restricted().mcp_server("web", serde_json::from_value(server).unwrap()));
    let policy = json!({"retry": {"attempts": 2, "delay": "1ms"}});
    let node =
        json!({"component": "mcp_tool", "server": "web", "tool": "t", "arguments": {"region": "eu"}, "policy": policy});
    let step = step_of(&engine, one_node(&node)).await;
    assert!(fits(&json!({"attempts": 2, "data": {"text": "done"}}), &step), "{step} {seen:?}");
}
