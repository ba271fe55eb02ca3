//! `http_request`, and the component behind every `component` that is written as a URL.

use std::sync::Arc;

use arcrun_core::internal::{Json, UnparsedComponent, VALUE_BYTES};
use arcrun_core::{Output, StepContext, StepError};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::http::{Request, parse_method, parse_url};
use crate::shared::Shared;
use crate::support::{Components, contract, refuse, unparsed};

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    let (for_requests, for_endpoints) = (shared.clone(), shared.clone());
    vec![
        unparsed(
            contract!("http_request"),
            |name| name.starts_with("body"),
            move |call, parameters, step| http_request(for_requests.clone(), call, parameters, step),
        ),
        Box::new(UnparsedComponent::new(
            contract!("http_endpoint"),
            |_| true,
            move |IgnoredAny, parameters, step| call_endpoint(for_endpoints.clone(), parameters, step),
        )),
    ]
}

#[derive(Deserialize)]
struct HttpRequest {
    url: String,
    method: Option<String>,
    headers: Option<Map<String, Value>>,
    query: Option<Map<String, Value>>,
}

async fn http_request(
    shared: Arc<Shared>,
    call: HttpRequest,
    parameters: Json,
    step: StepContext,
) -> Result<Json, StepError> {
    let mut request = Request::new(parse_method(call.method.as_deref().unwrap_or("GET"))?, parse_url(&call.url)?);
    request.add_query(call.query.as_ref());
    request.add_headers(call.headers.as_ref())?;
    let given = |name| parameters.get(name).filter(|value| !value.is_null());
    match (given("body").filter(|body| body.as_text() != ""), given("body_json")) {
        (Some(_), Some(_)) => return Err(refuse("a request has `body` or `body_json`, not both; remove one")),
        (None, Some(json)) => request.set_json(&json),
        (text, None) => request.body = text.map(|text| text.as_text().into()),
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
    // The output holds it twice.
    if body.len() > VALUE_BYTES / 2 && serde_json::from_str::<IgnoredAny>(&body).is_ok() {
        let limit = VALUE_BYTES >> 20;
        return Err(reply.unusable(format!(
            "the reply, as `body` and as `json`, is past the limit of {limit} MiB for one value; ask for it in pages"
        )));
    }
    let json = Json::parse(&body).ok();
    let error =
        json.as_ref().and_then(|json| json.get("error")).filter(|error| !error.is_null() && reply.status.is_success());
    let reported = error.map(|error| match error.as_str().filter(|text| !text.is_empty()) {
        Some(text) => reply.error(text),
        None => {
            reply.error(format!("the reply has `error: {error}`; if that is no failure, continue by a `PIPE` edge"))
        }
    });
    let data =
        [("body", Json::of(&body)), ("status", Json::of(&reply.status.as_u16())), ("headers", Json::of(&headers))];
    drop(body);
    let data = Json::mapping(data.into_iter().chain(json.map(|json| ("json", json))));
    match reply.failure().or(reported) {
        Some(error) => Err(error.json_beside("data", data)),
        None => Ok(data),
    }
}

async fn call_endpoint(shared: Arc<Shared>, mut parameters: Json, step: StepContext) -> Result<Output, StepError> {
    if let Some(url) = step.callback_url().filter(|_| parameters.get("callback_url").is_none()) {
        parameters = parameters.with("callback_url", Json::of(&url));
    }
    let mut request = Request::new(Method::POST, parse_url(step.component())?);
    request.set_json(&parameters);
    let reply = shared.client.send(request, &step).await?;
    let body = reply.text();
    match (reply.failure(), if body.trim().is_empty() { Ok(Json::default()) } else { Json::parse(&body) }) {
        (Some(error), parsed) => Err(error.json_beside("data", parsed.unwrap_or_else(|_| Json::of(&body)))),
        (None, Ok(parsed)) => Output::from_json_reply(parsed),
        (None, Err(problem)) => Err(reply
            .unusable(format!("the reply is not JSON ({problem}); call it with `http_request`"))
            .with_data(body)),
    }
}
