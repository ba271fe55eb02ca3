//! How journals and users name a step.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// A step's item in each loop around it, outermost first.
pub(crate) type Items = SmallVec<[u32; 4]>;

/// A node's name and its item in each loop around it, written `post[3][0]`.
///
/// The name of an inner step begins with the path of its function, as in `order[3]/reserve[2]`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct StepPath {
    pub node: Arc<str>,
    pub items: Items,
}

impl StepPath {
    /// The node of the workflow that it is, or is inside.
    pub fn outermost_node(&self) -> &str {
        self.node.split(['/', '[']).next().unwrap_or_default()
    }

    /// Its name, but for the loop items of its function.
    pub fn name_in_any_item(&self) -> Arc<str> {
        match self.node.contains('[') {
            true => self.node.split(['[', ']']).step_by(2).collect::<String>().into(),
            false => self.node.clone(),
        }
    }

    /// The part beneath the workflow's node, if a scope in that has a number.
    pub fn numbered_branch(&self) -> Option<&str> {
        self.node.split_once('/').map(|(_, rest)| rest).filter(|rest| rest.contains('['))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let last = text.rfind('/').unwrap_or(0);
        let (node, items) = text.split_at(text[last..].find('[').map_or(text.len(), |at| last + at));
        let (node, parts) = (node.into(), items.split('[').skip(1));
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
