//! MCP over streamable HTTP. It has no sessions, so each request stands on its own key, and any server can take it.

use std::sync::Arc;

use arcrun_core::internal::Json;
use arcrun_core::{Error, ErrorKind};
use axum::body::Body;
use axum::http::Request;
use axum::http::header::CONTENT_LENGTH;
use axum::response::IntoResponse;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use url::{Host, Url};

use crate::call::Call;
use crate::respond::Outcome;

pub(crate) async fn relay(mut call: Call) -> Outcome {
    let host = call.head.header("host").or(call.head.parts.uri.host()).unwrap_or_default();
    check_addresses(host, call.head.header("origin"), call.engine.public_url())?;
    // The protocol's library parses the whole message, and copies it on the way.
    let message = call.text().ok().and_then(|text| Json::parse(text).ok()).unwrap_or_default();
    call.app.limiter.admit_tree(&mut call.permit, 2 * message.parsed_size())?;
    if let Some(rewritten) = arcrun_mcp::keeping_digits(&message) {
        call.body = rewritten.text().clone();
        call.head.parts.headers.remove(CONTENT_LENGTH);
    }
    let is_endless = call.head.header("mcp-method") == Some("subscriptions/listen");
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(call.body.len().max(1))
        .with_cancellation_token(if is_endless { call.app.draining.child_token() } else { Default::default() });
    let server = call.app.mcp.handler_for(&call.engine);
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(Request::from_parts(call.head.parts, Body::from(call.body))).await.into_response())
}

/// Keeps out a web page that has pointed its own name at this server. An IP address is no such name.
fn check_addresses(host: &str, origin: Option<&str>, public_url: Option<&str>) -> Result<(), Error> {
    let host_of = |url: &str| Url::parse(url).ok()?.host().map(|host| host.to_owned());
    let is_own = |host: &Host| match host {
        _ if public_url.and_then(host_of).as_ref() == Some(host) => true,
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    let refuse = |what| {
        let next = "use the server's own address, or ask the operator to set `public_url` to this one";
        Err(Error::new(ErrorKind::Forbidden, format!("the request's `{what}` is not this server's"), next))
    };
    if !host_of(&format!("http://{host}")).is_some_and(|host| is_own(&host) || !matches!(host, Host::Domain(_))) {
        return refuse("Host");
    }
    if origin.is_some_and(|origin| !host_of(origin).is_some_and(|host| is_own(&host))) {
        return refuse("Origin");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_names_pass() {
        let passes = |host, origin| check_addresses(host, origin, Some("https://Flows.example.com/base")).is_ok();
        for host in ["localhost:8787", "127.0.0.1", "[::1]:80", "192.0.2.7:8787", "flows.example.com"] {
            assert!(passes(host, None) && passes(host, Some("http://localhost:6274")), "{host}");
        }
        for host in ["", "other.example.com", "localhost.example.com"] {
            assert!(!passes(host, None), "{host}");
        }
        for origin in ["null", "https://other.example.com", "http://192.0.2.7"] {
            assert!(!passes("localhost", Some(origin)), "{origin}");
        }
    }
}
