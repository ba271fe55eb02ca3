//! The two HTTP addresses that the library gives out, as `StoredWorkflow::webhook_path` and `StepContext::callback_url`.
//!
//! Outside services keep them, so they never change. `arcrun-http` serves them, and the core knows no other route.

use crate::expr;

pub(crate) fn webhook_path(token: &str, workflow: &str) -> String {
    format!("/webhooks/named/{token}/{}/trigger", expr::encode_component(workflow))
}

pub(crate) fn callback_url(public_url: &str, token: &str) -> String {
    format!("{public_url}/workflows/resume?token={token}")
}
