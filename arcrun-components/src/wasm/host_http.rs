//! The import `u6u.http_request`, for the hosts that a module's contract names.

use std::time::Instant;

use arcrun_core::StepError;
use serde_json::{Map, Value, json};

use super::guest::{Guest, Stop};
use super::wasi::Memory;
use crate::http::{Request, parse_method, parse_url};
use crate::support::refuse;

/// The call names no size, and this is the buffer that modules have.
const REPLY_BYTES: usize = 65_536;

/// Takes the URL, the method, the headers as JSON and the body, each as a pointer and a length; then where to put the
/// reply and its length.
pub(super) fn http_request(guest: &mut Guest, memory: &mut Memory<'_>, arguments: &[u32]) -> Result<i32, Stop> {
    let mut text = |index: usize| {
        memory.slice(arguments[index], arguments[index + 1]).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    };
    let (url, method, headers, body) = (text(0)?, text(2)?, text(4)?, text(6)?);
    let mut request = Request::new(parse_method(if method.is_empty() { "GET" } else { &method })?, parse_url(&url)?);
    let headers: Option<Map<String, Value>> = match headers.trim() {
        "" => None,
        json => serde_json::from_str(json)
            .map_err(|problem| refuse(format!("the module's headers are not a JSON object: {problem}")))?,
    };
    request.add_headers(headers.as_ref())?;
    request.body = Some(body).filter(|body| !body.is_empty());
    request.only_to = Some(guest.policy.hosts.clone());

    let (started, writes, sent) = (Instant::now(), request.writes(), guest.shared.client.send(request, &guest.step));
    let cancelled = async {
        guest.step.cancelled().await;
        Err(StepError::new("the step was cancelled"))
    };
    let reply = tokio::runtime::Handle::current().block_on(async {
        tokio::select! { reply = sent => reply, stop = cancelled => stop }
    })?;
    // The module may fail for any reason from here on, and only a refusal shows that nothing happened.
    if writes && (reply.is_in_progress || !reply.status.is_client_error()) {
        guest.step.mark_outcome_unknown();
    }
    // The limit is on the module's own work; a request has a limit of its own.
    guest.deadline += started.elapsed();

    let (status, body) = (reply.status.as_u16(), reply.text());
    let reply = if reply.status.is_success() {
        body
    } else {
        json!({"error": format!("HTTP {status}"), "status": status, "body": body}).to_string()
    };
    if reply.len() > REPLY_BYTES {
        return Err(refuse(format!(
            "the reply is past the {REPLY_BYTES} bytes that a module can take; ask for less, or use `http_request`"
        ))
        .into());
    }
    memory.write(arguments[8], reply.as_bytes())?;
    memory.write(arguments[9], &(reply.len() as u32).to_le_bytes())
}
