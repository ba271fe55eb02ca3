//! A workflow's top-level key `webhook`.

use serde::{Deserialize, Serialize};

/// Says that an outside sender calls the workflow, and how it signs. It is stored with each pushed version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Webhook {
    pub signature: Option<Signature>,
    /// Whether the workflow has an `idempotency_key`, which comes before the sender's id of a delivery.
    pub has_own_key: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub scheme: Scheme,
    /// The name of a credential.
    pub secret: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scheme {
    Github,
    Stripe,
    Slack,
    Standard,
    Hmac { header: String, prefix: String, is_base64: bool },
}
