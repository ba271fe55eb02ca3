//! The events that an execution has taken.

use std::collections::{HashMap, HashSet};

use crate::base::time::Millis;
use crate::journal::{Awaited, Taken};

#[derive(Clone, Default)]
pub(crate) struct TakenEvents {
    all: HashSet<Taken>,
    /// By name: the last one, and how far back its wait looked.
    last: HashMap<String, (Taken, Millis)>,
}

impl TakenEvents {
    pub fn add(&mut self, awaited: &Awaited, event: &Taken) {
        self.all.insert(event.clone());
        self.last.insert(awaited.name.clone(), (event.clone(), awaited.since));
    }

    pub fn has(&self, event: &Taken) -> bool {
        self.all.contains(event)
    }

    /// An event before which there is none left for this wait.
    pub fn cursor(&self, awaited: &Awaited) -> Option<&Taken> {
        self.last.get(&awaited.name).filter(|(_, since)| *since <= awaited.since).map(|(event, _)| event)
    }

    pub fn held_bytes(&self) -> usize {
        (self.all.len() + 2 * self.last.len()) * 3 * size_of::<Taken>()
    }
}
