//! Replies and errors as HTTP responses, with each next step worded as a request.

use arcrun_core::internal::{Json, Reply, encode_component};
use arcrun_core::{Error, ErrorKind, NextAction};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

pub(crate) type Outcome = Result<Response, Refusal>;

pub(crate) struct Refusal {
    pub error: Error,
    pub status: StatusCode,
}

impl Refusal {
    /// For a refusal that HTTP has a status of its own for.
    pub fn with_status(status: StatusCode, error: Error) -> Self {
        Self { error, status }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { status: status_of(error.kind()), error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let may_pass =
            !matches!(self.error.kind(), ErrorKind::Damaged | ErrorKind::NewerFormat | ErrorKind::ResumeUnavailable);
        let header = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE if may_pass => Some((RETRY_AFTER, "1")),
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            _ => None,
        };
        let mut response = (self.status, json_body(&Reply::from(self.error).into_json(word))).into_response();
        response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

pub(crate) fn panicked() -> Refusal {
    let message = "arcrun met a fault of its own in this request";
    Error::new(ErrorKind::Internal, message, "report it as a bug; nothing stored is lost").into()
}

pub(crate) fn reply(reply: Reply) -> Outcome {
    let status = reply.error.as_ref().map_or(StatusCode::OK, |error| status_of(error.kind()));
    Ok((status, json_body(&reply.into_json(word))).into_response())
}

pub(crate) fn json_body(body: &Json) -> Response {
    ([(CONTENT_TYPE, "application/json")], body.text().clone()).into_response()
}

fn status_of(kind: ErrorKind) -> StatusCode {
    match kind.code() {
        "validation_failed" | "component_not_found" | "component_not_in_whitelist" => StatusCode::BAD_REQUEST,
        "auth_missing" | "auth_invalid" => StatusCode::UNAUTHORIZED,
        "forbidden" => StatusCode::FORBIDDEN,
        "not_found" => StatusCode::NOT_FOUND,
        "conflict" | "paused_awaiting_resume" => StatusCode::CONFLICT,
        "limit_exceeded" => StatusCode::PAYLOAD_TOO_LARGE,
        "rate_limited" => StatusCode::TOO_MANY_REQUESTS,
        "dependency_unavailable" => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

pub(crate) fn word(action: &NextAction) -> String {
    let path = |id: &str| format!("/executions/{}", encode_component(id));
    match action {
        NextAction::ListComponents => "see the components with GET /components".into(),
        NextAction::ListExecutions => "see the ids with GET /executions".into(),
        NextAction::ListPauses(id) => {
            format!("only the first pauses are listed; page through all with GET {}/pauses", path(id))
        }
        NextAction::ListWorkflows => {
            "see the names with GET /webhooks/named, or store it with POST /webhooks/named".into()
        }
        NextAction::NextPage(cursor) => format!("there is more: add ?cursor={cursor}"),
        NextAction::StartWorker => "ask the operator to start `arcrun worker`".into(),
        NextAction::ChooseStore => "ask the operator to start the server with `--store PATH`".into(),
        NextAction::Follow(id) => format!("it continues by itself; poll GET {0}, or follow GET {0}/events", path(id)),
        NextAction::Status(id) => format!("look at it with GET {}", path(id)),
        NextAction::Trace(id) => format!("see each step with GET {}/trace", path(id)),
        NextAction::Resume(id) => format!("resume it with POST {}/resume", path(id)),
        NextAction::Retry(id) => {
            format!(
                "redo what did not succeed, or was undone, with POST {}/retry; send {{yaml}} for a fixed workflow, whose changed steps repeat their effects",
                path(id)
            )
        }
        NextAction::Cancel(id) => format!("stop it with POST {}/cancel", path(id)),
        NextAction::SendEvent(name) => {
            format!("send its event with POST /events/{}", arcrun_core::internal::encode_component(name))
        }
        NextAction::ListLimits => "see who holds the limit with GET /limits".into(),
        NextAction::Answer { execution_id, pause_id, .. } => {
            format!(r#"answer with POST {}/resume and {{"pause_id": "{pause_id}", "data": …}}"#, path(execution_id))
        }
        NextAction::AskPerson { namespace, execution_id, pause_id, .. } => {
            arcrun_mcp::ask_a_person(namespace, execution_id, pause_id)
        }
        NextAction::SettleDoubt { execution_id, pause_id, .. } => format!(
            r#"check whether the step had its effect, then POST {}/resume with {{"pause_id": "{pause_id}"}} and `rerun`, `data` or `fail`"#,
            path(execution_id)
        ),
        advice => advice.to_string(),
    }
}
