//! A loop's `results`. Only those that the workflow can read are kept, as text, and the list is built when it is read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::base::json::{self, Json};
use crate::base::limits;
use crate::expr::{Absent, Found, walk, walk_output};
use crate::plan::ResultsRead;

pub(super) struct Results {
    collects: bool,
    length: u32,
    kept: BTreeMap<u32, Json>,
    bytes: usize,
    /// Why the whole list cannot be read, if it cannot.
    unreadable: Option<Absent>,
    whole: OnceLock<Value>,
}

impl Results {
    pub fn new(collects: bool) -> Self {
        Self { collects, length: 0, kept: BTreeMap::new(), bytes: 0, unreadable: None, whole: OnceLock::new() }
    }

    pub fn length(&self) -> u32 {
        self.length
    }

    pub fn add(&mut self, index: u32, read: &ResultsRead, result: impl FnOnce() -> Result<Json, Absent>) {
        self.length += 1;
        let is_named = |index: u32| read.items.contains(&(index as usize));
        if !(self.collects && (is_named(index) || (read.all && self.unreadable.is_none()))) {
            return;
        }
        let kept = result().and_then(|result| {
            self.bytes += result.text().len() + 1;
            self.kept.insert(index, Json::stored(result.text().clone()));
            match () {
                () if result.is_unknown() => Err(Absent::Unknown),
                () if self.bytes > limits::VALUE_BYTES => Err(too_large()),
                () => Ok(()),
            }
        });
        if let Err(reason) = kept {
            self.unreadable = Some(reason);
            self.kept.retain(|index, _| is_named(*index));
        }
    }

    pub fn read(&self, keys: &[String]) -> Found<'_> {
        let Some((first, rest)) = keys.split_first().filter(|_| self.collects) else {
            return walk(self.whole()?, keys);
        };
        if first == "length" && rest.is_empty() {
            return Ok(Cow::Owned(self.length.into()));
        }
        match first.parse::<u32>().ok().filter(|index| *index < self.length).map(|index| self.kept.get(&index)) {
            Some(Some(result)) => walk_output(result.known()?, rest),
            Some(None) => Err(self.unreadable.clone().unwrap_or_else(too_large)),
            None => Err(Absent::Missing { unread: keys.len(), instead: format!("is a list of {}", self.length) }),
        }
    }

    fn whole(&self) -> Result<&Value, Absent> {
        if let Some(reason) = &self.unreadable {
            return Err(reason.clone());
        }
        Ok(self.whole.get_or_init(|| match self.collects {
            true => self.kept.values().map(|result| json::parse_unchecked(result.text()).unwrap_or_default()).collect(),
            false => json!({"length": self.length}),
        }))
    }
}

fn too_large() -> Absent {
    Absent::Refused(format!(
        "a loop's `results` {}; read `results.length` or single items, or set `policy.collect: false`",
        json::too_large()
    ))
}
