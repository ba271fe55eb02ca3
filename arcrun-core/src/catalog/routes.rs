//! The HTTP addresses that the library gives out: a workflow's webhook, a step's callback, and the link to a question.
//!
//! Outside services keep them, so they never change. `arcrun-http` serves them, and the core knows no other route.

use crate::expr;

pub(crate) fn webhook_path(token: &str, workflow: &str) -> String {
    format!("/webhooks/named/{token}/{}/trigger", expr::encode_component(workflow))
}

pub(crate) fn callback_url(public_url: &str, token: &str) -> String {
    format!("{public_url}/workflows/resume?token={token}")
}

pub(crate) fn link_url(public_url: &str, token: &str) -> String {
    format!("{public_url}/answer/{token}")
}
