//! `http_request`, and the component behind every `component` that is written as a URL.

use std::sync::Arc;

use arcrun_core::internal::{Json, Kind, UnparsedComponent, VALUE_BYTES};
use arcrun_core::{FileValue, Output, StepContext, StepError};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::file_values::As;
use crate::http::{Reply, Request, parse_method, parse_url, reported_error};
use crate::parameters::AnyMapping;
use crate::shared::Shared;
use crate::support::{Components, contract, refuse, unparsed};

pub(crate) fn components(shared: &Arc<Shared>) -> Components {
    let (for_requests, for_endpoints) = (shared.clone(), shared.clone());
    vec![
        unparsed(
            contract!("http_request"),
            |_| true,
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
#[expect(dead_code, reason = "the mappings are read from their text, and only their type is checked here")]
struct HttpRequest {
    url: String,
    method: Option<String>,
    #[serde(rename = "as")]
    taken_as: Option<As>,
    headers: Option<AnyMapping>,
    query: Option<AnyMapping>,
    form: Option<AnyMapping>,
    multipart: Option<AnyMapping>,
}

async fn http_request(
    shared: Arc<Shared>,
    call: HttpRequest,
    parameters: Json,
    step: StepContext,
) -> Result<Json, StepError> {
    let mut request = Request::new(parse_method(call.method.as_deref().unwrap_or("GET"))?, parse_url(&call.url)?);
    request.receive = call.taken_as.into();
    request.add_query(&parameters.get_or_null("query"))?;
    request.add_headers(&parameters.get_or_null("headers"))?;
    set_body(&mut request, &parameters, &step)?;
    data_of(&shared.client.send(request, &step).await?, call.taken_as, &step)
}

fn set_body(request: &mut Request, parameters: &Json, step: &StepContext) -> Result<(), StepError> {
    let given = ["body", "body_json", "form", "multipart"].map(|name| (name, parameters.get_or_null(name)));
    let is_given = |(name, value): &(&str, Json)| !value.is_null() && (*name != "body" || &**value.text() != b"\"\"");
    match &Vec::from_iter(given.into_iter().filter(is_given))[..] {
        [] => Ok(()),
        [("body", value)] => request.set_body(value),
        [(name, value)] if FileValue::of(value).is_some() => {
            Err(refuse(format!("`{name}` cannot be a file; give it as `body`, or as a field of `multipart`")))
        }
        [("form", fields)] => request.set_form(fields),
        [("multipart", fields)] => request.set_multipart(fields, step),
        [(_, json)] if request.is_form() && json.kind() == Kind::Mapping => request.set_form(json),
        [(_, json)] => {
            request.set_json(json, step);
            Ok(())
        }
        [(one, _), (other, _), ..] => Err(refuse(format!("a request has `{one}` or `{other}`, not both; remove one"))),
    }
}

fn data_of(reply: &Reply, taken_as: Option<As>, step: &StepContext) -> Result<Json, StepError> {
    let text = reply.text(step);
    // The output holds it twice.
    if text.len() > VALUE_BYTES / 2 && serde_json::from_str::<IgnoredAny>(&text).is_ok() {
        let limit = VALUE_BYTES >> 20;
        return Err(reply.unusable(format!(
            "the reply, as `body` and as `json`, is past the limit of {limit} MiB for one value; ask for it in pages"
        )));
    }
    let json = match (taken_as, &reply.file) {
        (Some(As::File), Some(_)) => Ok(None),
        _ => reply.json(&text, step.needed_keys().contains("json"), step),
    };
    let (json, invalid) = json.map_or_else(|invalid| (None, Some(invalid)), |json| (json, None));
    let reported = json.as_ref().and_then(reported_error).filter(|_| reply.status.is_success()).map(|error| {
        let in_full = || format!("the reply has `error: {error}`; if that is no failure, continue by a `PIPE` edge");
        reply.error(error.as_str().map_or_else(in_full, Into::into))
    });
    let body = reply.file.as_ref().map_or_else(|| Json::of(&text), Json::of);
    drop(text);
    let data = [("body", body), ("status", Json::of(&reply.status.as_u16()))].into_iter().chain(reply.header_values());
    let data = Json::mapping(data.chain(json.map(|json| ("json", json))));
    match reply.failure().or(reported).or(invalid) {
        Some(error) => Err(error.json_beside("data", data)),
        None => Ok(data),
    }
}

async fn call_endpoint(shared: Arc<Shared>, mut parameters: Json, step: StepContext) -> Result<Output, StepError> {
    if let Some(url) = step.callback_url().filter(|_| parameters.get("callback_url").is_none()) {
        parameters = parameters.with("callback_url", Json::of(&url));
    }
    let mut request = Request::new(Method::POST, parse_url(step.component())?);
    request.set_json(&parameters, &step);
    let reply = shared.client.send(request, &step).await?;
    let body = reply.text(&step);
    match (reply.failure(), if body.trim().is_empty() { Ok(Json::default()) } else { Json::parse(&body) }) {
        (Some(error), parsed) => Err(error.json_beside("data", parsed.unwrap_or_else(|_| Json::of(&body)))),
        // In a node's output, only a null says that there is no error.
        (None, Ok(parsed)) if parsed.get("success").and(parsed.get("error")).is_some() => {
            Output::from_json_reply(parsed.with("error", reported_error(&parsed).unwrap_or_default()))
        }
        (None, Ok(parsed)) => Output::from_json_reply(parsed),
        (None, Err(problem)) => Err(reply
            .unusable(format!("the reply is not JSON ({problem}); call it with `http_request`"))
            .with_data(body)),
    }
}
