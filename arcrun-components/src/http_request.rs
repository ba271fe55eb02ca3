//! `http_request`, and the component behind every `component` that is written as a URL.

use std::sync::Arc;

use arcrun_core::internal::{VALUE_BYTES, as_text, parse_json};
use arcrun_core::{Output, StepContext, StepError, output_fn};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::http::{Request, parse_method, parse_url};
use crate::shared::Shared;
use crate::support::{Components, contract, refuse, with_state};

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    let for_endpoints = shared.clone();
    vec![
        with_state(contract!("http_request"), shared, http_request),
        Box::new(output_fn(contract!("http_endpoint"), move |parameters, step| {
            call_endpoint(for_endpoints.clone(), parameters, step)
        })),
    ]
}

#[derive(Deserialize)]
struct HttpRequest {
    url: String,
    method: Option<String>,
    headers: Option<Map<String, Value>>,
    query: Option<Map<String, Value>>,
    body: Option<Value>,
    body_json: Option<Value>,
}

async fn http_request(shared: Arc<Shared>, call: HttpRequest, step: StepContext) -> Result<Value, StepError> {
    let mut request = Request::new(parse_method(call.method.as_deref().unwrap_or("GET"))?, parse_url(&call.url)?);
    request.add_query(call.query.as_ref());
    request.add_headers(call.headers.as_ref())?;
    match (call.body.filter(|body| body != ""), call.body_json) {
        (Some(_), Some(_)) => return Err(refuse("a request has `body` or `body_json`, not both; remove one")),
        (None, Some(json)) => request.set_json(&json),
        (text, None) => request.body = text.map(|text| as_text(&text).into()),
    }
    let reply = shared.client.send(request, &step).await?;

    let joined = |name| {
        reply
            .headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let (headers, body): (Map<_, _>, _) =
        (reply.headers.keys().map(|name| (name.to_string(), joined(name).into())).collect(), reply.text());
    let mut data = json!({"body": body, "status": reply.status.as_u16(), "headers": headers});
    // Parsed, it takes many times its size, so one that cannot fit the output is only checked.
    if body.len() > VALUE_BYTES / 2 && serde_json::from_str::<serde::de::IgnoredAny>(&body).is_ok() {
        let limit = VALUE_BYTES >> 20;
        return Err(reply.unusable(format!(
            "the reply, as `body` and as `json`, is past the limit of {limit} MiB for one value; ask for it in pages"
        )));
    }
    if let Ok(parsed) = parse_json(&body) {
        data["json"] = parsed;
    }
    let reported = match &data["json"]["error"] {
        error if error.is_null() || !reply.status.is_success() => None,
        Value::String(error) if !error.is_empty() => Some(reply.error(error)),
        error => Some(
            reply.error(format!("the reply has `error: {error}`; if that is no failure, continue by a `PIPE` edge")),
        ),
    };
    match reply.failure().or(reported) {
        Some(error) => Err(error.with_data(data)),
        None => Ok(data),
    }
}

async fn call_endpoint(shared: Arc<Shared>, mut parameters: Value, step: StepContext) -> Result<Output, StepError> {
    if let (Some(parameters), Some(url)) = (parameters.as_object_mut(), step.callback_url()) {
        parameters.entry("callback_url").or_insert(url.into());
    }
    let mut request = Request::new(Method::POST, parse_url(step.component())?);
    request.set_json(&parameters);
    let reply = shared.client.send(request, &step).await?;
    let body = reply.text();
    match (reply.failure(), if body.trim().is_empty() { Ok(Value::Null) } else { parse_json(&body) }) {
        (Some(error), parsed) => Err(error.with_data(parsed.unwrap_or(body.into()))),
        (None, Ok(parsed)) => Output::from_reply(parsed),
        (None, Err(problem)) => Err(reply
            .unusable(format!("the reply is not JSON ({problem}); call it with `http_request`"))
            .with_data(body)),
    }
}
