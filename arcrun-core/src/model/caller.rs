//! Who makes a request or wrote something, and so how far it is trusted.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::text;

/// Who wrote a workflow or a component, or makes a request. The lesser trust sorts first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Author {
    /// An AI agent, which may have been talked into anything.
    Agent,
    /// A person, or a program that a person wrote.
    #[default]
    Person,
}

/// Whom one clone of an engine works for.
#[derive(Clone, Default)]
pub(crate) struct Caller {
    pub author: Author,
    pub client_info: ClientInfo,
}

/// What telemetry and feedback say of a caller.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ClientInfo {
    pub client: Arc<str>,
    /// The id of its API key.
    pub key: Arc<str>,
}

impl Default for ClientInfo {
    fn default() -> Self {
        Self { client: "library".into(), key: "local".into() }
    }
}

impl Caller {
    pub fn named(self, client: &str) -> Self {
        Self { client_info: ClientInfo { client: text::cut(client, 100).into(), ..self.client_info }, ..self }
    }

    pub fn holding_key(self, key_id: &str) -> Self {
        Self { client_info: ClientInfo { key: key_id.into(), ..self.client_info }, ..self }
    }
}
