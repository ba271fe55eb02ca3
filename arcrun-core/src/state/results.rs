//! A loop's `results`. Only those that the workflow can read are kept, and the list is built when it is read.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::json::{self, Json};
use crate::base::limits;
use crate::expr::{Absent, Found, walk, walk_output};
use crate::plan::ResultsRead;

/// What keeping a result takes beside its text.
const BYTES_PER_RESULT: usize = 100;

#[derive(Clone)]
pub(super) struct Results {
    collects: bool,
    /// In a preview: whether the real number of items is unknown, and so all that could be read.
    pub is_guess: bool,
    length: u32,
    kept: BTreeMap<u32, Json>,
    /// Of the kept results as a list.
    bytes: usize,
    /// Why the whole list cannot be read, if it cannot.
    unreadable: Option<Absent>,
    whole: OnceLock<Json>,
}

impl Results {
    pub fn new(collects: bool) -> Self {
        Self {
            collects,
            is_guess: false,
            length: 0,
            kept: BTreeMap::new(),
            bytes: 0,
            unreadable: None,
            whole: OnceLock::new(),
        }
    }

    pub fn length(&self) -> u32 {
        self.length
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes + self.kept.len() * BYTES_PER_RESULT
    }

    pub fn add(&mut self, index: u32, read: &ResultsRead, result: impl FnOnce() -> Found) {
        self.length += 1;
        let is_named = |index: u32| read.items.contains(&(index as usize));
        if !(self.collects && (is_named(index) || (read.all && self.unreadable.is_none()))) {
            return;
        }
        let kept = result().and_then(|result| {
            self.bytes += result.text().len() + 1;
            self.kept.insert(index, Json::stored(result.text().clone()));
            result.known()?;
            if self.bytes > limits::VALUE_BYTES { Err(too_large()) } else { Ok(()) }
        });
        if let Err(reason) = kept {
            self.unreadable = Some(reason);
            self.kept.retain(|index, _| is_named(*index));
            self.bytes = self.kept.values().map(|result| result.text().len() + 1).sum();
        }
    }

    pub fn read(&self, keys: &[String]) -> Found {
        if self.is_guess {
            return Err(Absent::Unknown);
        }
        let Some((first, rest)) = keys.split_first().filter(|_| self.collects) else {
            return walk(self.whole()?, keys);
        };
        if first == "length" && rest.is_empty() {
            return Ok(Json::of(&self.length));
        }
        match first.parse::<u32>().ok().filter(|index| *index < self.length).map(|index| self.kept.get(&index)) {
            Some(Some(result)) => walk_output(result, rest),
            Some(None) => Err(self.unreadable.clone().unwrap_or_else(too_large)),
            None => Err(Absent::Missing { unread: keys.len(), instead: format!("is a list of {}", self.length) }),
        }
    }

    fn whole(&self) -> Result<&Json, Absent> {
        if let Some(reason) = &self.unreadable {
            return Err(reason.clone());
        }
        Ok(self.whole.get_or_init(|| match self.collects {
            true => Json::list(self.kept.values().cloned()),
            false => Json::mapping([("length", Json::of(&self.length))]),
        }))
    }
}

fn too_large() -> Absent {
    Absent::Refused(format!(
        "a loop's `results` {}; read `results.length` or single items, or set `policy.collect: false`",
        json::too_large()
    ))
}

/// A snapshot leaves the results out, since they grow with the loop. They are then unknown.
impl Serialize for Results {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let unreadable = if self.kept.is_empty() { self.unreadable.as_ref() } else { Some(&Absent::Unknown) };
        (self.collects, self.length, unreadable).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Results {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (collects, length, unreadable) = Deserialize::deserialize(deserializer)?;
        Ok(Self { length, unreadable, ..Self::new(collects) })
    }
}
