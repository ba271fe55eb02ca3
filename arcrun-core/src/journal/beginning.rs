//! What the records say that begin an execution, and each of its generations.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Link, PauseHook, is_default};
use crate::base::digest;
use crate::base::time::Millis;
use crate::model::{Author, ClientInfo, Format, Labels, TraceParent, Usage};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Began {
    pub folder: PathBuf,
    pub by: Author,
    /// A digest of what may start it only once: an idempotency key, or its own id.
    pub run_key: Option<String>,
    pub unattended: bool,
    pub parent: Option<Parent>,
    #[serde(rename = "signature")]
    pub client_info: ClientInfo,
    /// The tick that started it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scheduled_at: Option<Millis>,
    /// Those of the webhook that started it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: Map<String, Value>,
    /// Whether the input holds a file value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_files: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Labels,
    /// The span that its trace goes beneath.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace_parent: Option<TraceParent>,
    /// Whether it is a hook or runs beneath one, and so starts no hook.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_hook: bool,
    /// That of its parent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_pause: Option<Box<PauseHook>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub link: Option<Box<Link>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Parent {
    pub id: String,
    pub incarnation: String,
    /// How many executions stand above this one.
    pub depth: u32,
    /// Whether the parent continues without waiting.
    pub detached: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Defined {
    /// How many retries came before.
    pub generation: u32,
    pub step_mode: bool,
    /// Whether `policy.retry` further up asked for it, so that failed steps keep their idempotency keys.
    pub is_automatic: bool,
    /// Whether every step that runs again gets a new idempotency key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_keys: bool,
    /// In a child: the parent's generation and attempt that asked for this run.
    pub parent_try: Option<(u32, u32)>,
    /// When the retry began, if the workflow has a `timeout` to count from then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retried_at: Option<Millis>,
    /// That of the generations before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// That of its payload, for the record's frame.
    #[serde(skip)]
    pub format: Format,
}

impl Began {
    /// The first release would send a file's value in place of its bytes, and knows neither labels nor links.
    pub fn format(&self) -> Format {
        let is_newer = self.has_files || !self.labels.is_empty() || self.on_pause.is_some() || self.link.is_some();
        if is_newer { Format::SECOND } else { Format::FIRST }
    }

    /// The id of the block that remembers the execution `id` once that is removed, if it must never start again.
    pub fn tombstone_id(&self, id: &str) -> Option<String> {
        self.run_key.clone().or_else(|| self.scheduled_at.map(|_| digest::hex(&("tick", "", id))))
    }
}
