//! Who makes a request or wrote something, and so how far it is trusted.

use std::fmt;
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

/// Who started an execution, or gave an answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Actor {
    /// Whether it had a person's trust or an agent's.
    pub author: Author,
    /// The label of its key, the user of the command line, or `link`, `webhook` or `schedule`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The program that it used.
    pub client: String,
    /// The id of its API key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
}

impl Actor {
    pub(crate) fn new(author: Author, ClientInfo { client, key, name }: &ClientInfo) -> Self {
        let key_id = (&**key != NO_KEY).then(|| key.to_string());
        Self { author, name: name.as_deref().map(Into::into), client: client.to_string(), key_id }
    }
}

/// Such as `ada`, or `deploy bot (an agent)`.
impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, &self.key_id) {
            (Some(name), _) => f.write_str(name)?,
            (None, Some(key_id)) => write!(f, "key {key_id}")?,
            (None, None) => f.write_str(&self.client)?,
        }
        if self.author == Author::Agent { f.write_str(" (an agent)") } else { Ok(()) }
    }
}

const NO_KEY: &str = "local";

/// Whom one clone of an engine works for.
#[derive(Clone, Default)]
pub(crate) struct Caller {
    pub author: Author,
    pub client_info: ClientInfo,
    /// Whether it must not learn a secret with which it could start something.
    pub only_reads: bool,
}

/// What telemetry and feedback say of a caller.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ClientInfo {
    pub client: Arc<str>,
    /// The id of its API key.
    pub key: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<str>>,
}

impl Default for ClientInfo {
    fn default() -> Self {
        Self { client: "library".into(), key: NO_KEY.into(), name: None }
    }
}

impl Caller {
    pub fn named(self, client: &str) -> Self {
        Self { client_info: ClientInfo { client: text::cut(client, 100).into(), ..self.client_info }, ..self }
    }

    pub fn known_as(self, name: &str) -> Self {
        let name = Some(text::cut(name.trim(), 100)).filter(|name| !name.is_empty()).map(Into::into);
        Self { client_info: ClientInfo { name, ..self.client_info }, ..self }
    }

    pub fn actor(&self) -> Actor {
        Actor::new(self.author, &self.client_info)
    }

    pub fn holding_key(self, key_id: &str) -> Self {
        Self { client_info: ClientInfo { key: key_id.into(), ..self.client_info }, ..self }
    }
}
