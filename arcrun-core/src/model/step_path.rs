//! How journals and users name a step.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// A step's item in each loop around it, outermost first.
pub(crate) type Items = SmallVec<[u32; 4]>;

/// A node's name and its item in each loop around it, written `post[3][0]`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct StepPath {
    pub node: Arc<str>,
    pub items: Items,
}

impl StepPath {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('[');
        let node = parts.next()?.into();
        Some(Self { node, items: parts.map(|part| part.strip_suffix(']')?.parse().ok()).collect::<Option<_>>()? })
    }
}

impl fmt::Display for StepPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.node)?;
        self.items.iter().try_for_each(|item| write!(f, "[{item}]"))
    }
}

impl Serialize for StepPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A path has no character that JSON escapes, so it can be borrowed.
impl<'de> Deserialize<'de> for StepPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(<&str>::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("not a step's path"))
    }
}
