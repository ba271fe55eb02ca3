//! The import `u6u.http_request`, for the hosts that a module's contract names.

use std::time::Instant;

use arcrun_core::StepError;
use arcrun_core::internal::{Json, Kind};
use serde_json::json;

use super::guest::{Guest, Stop};
use super::wasi::Memory;
use crate::encodings;
use crate::http::{Body, Request, parse_method, parse_url};
use crate::support::refuse;

/// The call names no size, and this is the buffer that modules have.
const REPLY_BYTES: usize = 65_536;

/// Takes the URL, the method, the headers as JSON and the body, each as a pointer and a length; then where to put the
/// reply and its length.
pub(super) fn http_request(guest: &mut Guest, memory: &mut Memory<'_>, arguments: &[u32]) -> Result<i32, Stop> {
    let mut bytes = |index: usize| memory.slice(arguments[index], arguments[index + 1]).map(|bytes| bytes.to_vec());
    let text =
        |bytes| String::from_utf8(bytes).map_err(|_| refuse("the module's URL, method and headers must be UTF-8"));
    let (url, method, headers, body) = (text(bytes(0)?)?, text(bytes(2)?)?, text(bytes(4)?)?, bytes(6)?);
    let mut request = Request::new(parse_method(if method.is_empty() { "GET" } else { &method })?, parse_url(&url)?);
    let headers = if headers.trim().is_empty() { Ok(Json::default()) } else { Json::parse(&headers) };
    let headers = headers.ok().filter(|headers| matches!(headers.kind(), Kind::Mapping | Kind::Null));
    request
        .add_headers(&headers.ok_or_else(|| refuse("the module's headers are not a JSON object; fix the module"))?)?;
    request.body = (!body.is_empty()).then(|| Body::bytes(body));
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

    let status = reply.status.as_u16();
    let reply = if reply.status.is_success() {
        // A module is not told the charset, so text comes as UTF-8. All else comes as it is.
        let is_text = reply.media_type().is_some_and(|kind| kind.type_() == mime::TEXT || kind.subtype() == mime::JSON);
        let charset = reply.charset().or(is_text.then_some(encoding_rs::UTF_8));
        charset.and_then(|charset| encodings::decode(&reply.body, charset).ok()).map_or(reply.body, String::into_bytes)
    } else {
        json!({"error": format!("HTTP {status}"), "status": status, "body": reply.text(&guest.step)}).to_string().into()
    };
    if reply.len() > REPLY_BYTES {
        return Err(refuse(format!(
            "the reply is past the {REPLY_BYTES} bytes that a module can take; ask for less, or use `http_request`"
        ))
        .into());
    }
    memory.write(arguments[8], &reply)?;
    memory.write(arguments[9], &(reply.len() as u32).to_le_bytes())
}
