//! Where in each item of a list a component looks.

use arcrun_core::internal::{Json, Path};
use serde::Deserialize;

/// A key of an item as it is written, or else a path into the item.
#[derive(Deserialize)]
#[serde(from = "String")]
pub(super) struct Key {
    pub written: String,
    path: Option<Path>,
}

impl From<String> for Key {
    fn from(written: String) -> Self {
        Self { path: Path::parse(&written).ok(), written }
    }
}

impl Key {
    /// As in a template, `data.` may be left out.
    pub fn read_in_output(&self, item: &Json) -> Option<Json> {
        self.read(item).or_else(|| self.read(&item.get("data")?))
    }

    pub fn read(&self, item: &Json) -> Option<Json> {
        item.get(&self.written).or_else(|| self.path.as_ref()?.read(item))
    }
}
