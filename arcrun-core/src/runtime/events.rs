//! Events: storing them, telling the executions that wait, and finding the next one for a wait.
//!
//! An event is a block on the page of its name, and so is the *watch* of each open wait. A sender stores the event and then
//! reads the watches; a wait stores its watch and then reads the events. So one of the two always sees the other.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde::Serialize;

use super::Runtime;
use super::requests::Serialized;
use crate::base::digest;
use crate::base::json::{self, Json};
use crate::base::time::{self, Millis};
use crate::files::Holder;
use crate::journal::{Awaited, InboxMessage, Taken};
use crate::model::{Error, ErrorKind, Result, check_id};
use crate::state::State;
use crate::store::block_kinds::{EVENT, EVENT_WATCH};
use crate::store::{Block, BlockQuery};

pub(crate) const EVENT_RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
const PAGE: usize = 100;

/// An event to [send](crate::Engine::send_event).
#[derive(Debug, Clone)]
#[must_use]
pub struct Event {
    name: String,
    data: Serialized,
    id: Option<String>,
}

impl Event {
    /// An event for every execution that waits for this name, with the data `null`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), data: Json::default().into(), id: None }
    }

    /// Gives what becomes the `data` of each step that takes it.
    pub fn data(self, data: impl Serialize) -> Self {
        Self { data: Serialized::of(data), ..self }
    }

    /// Makes it safe to send again: it is dropped if one of the same name and id is still kept.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Takes an event as an interface reads it.
    #[doc(hidden)]
    pub fn of_parts(name: String, data: Option<Json>, id: Option<String>) -> Self {
        Self { name, data: data.unwrap_or_default().into(), id }
    }
}

/// What came of sending an [`Event`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Sent {
    /// The event's name.
    pub name: String,
    /// Whether it was stored. It is not if one of the same name and id had come before.
    pub is_new: bool,
    /// How many executions were waiting for the name.
    pub waiting: u64,
}

impl Runtime {
    pub async fn send_event(&self, Event { name, data, id }: Event) -> Result<Sent> {
        check_id("the name of an event", &name)?;
        id.iter().try_for_each(|id| check_id("the id of an event", id))?;
        let data = data.into_json("the event's data")?.within_limits().map_err(|problem| {
            Error::new(
                ErrorKind::LimitExceeded,
                format!("the event's data {problem}"),
                "send less, or store a file and send its value",
            )
        })?;
        let id = digest::hex(&(&name, id.unwrap_or_else(digest::random_id)));
        let block = Block::new(EVENT, &id, String::from_utf8_lossy(data.text()));
        let (sent_at, expires_at) = (block.created_at, time::after(block.created_at, self.process.event_retention));
        let mut block = Block { page_name: name.clone(), document_type: id, ..block }.expiring_at(expires_at);
        // By which it knows its own block after a lost reply.
        block.metadata.insert("sender".into(), digest::random_id().into());
        self.files().hold(&[&data], &Holder::until(&block.id, expires_at)).await?;
        let is_new = loop {
            match self.store.insert_block(block.clone()).await? {
                Some(standing) if self.remove_if_expired(&standing).await? => {}
                standing => break standing.is_none_or(|standing| standing.metadata == block.metadata),
            }
        };
        // A repeat tells them too, since the first sender may have died before it did.
        let waiting = self.tell_watchers(&name).await?;
        // An execution that is created after this returns must not count the event as sent since.
        if time::now() == sent_at {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(Sent { name, is_new, waiting })
    }

    async fn tell_watchers(&self, name: &str) -> Result<u64> {
        let (mut query, mut seen, mut told) = (BlockQuery::of_page(EVENT_WATCH, name, PAGE), HashSet::new(), 0);
        while let Some(watches) = self.store.next_blocks(&mut query).await? {
            let watches = watches.iter().filter(|watch| seen.insert(watch.document_type.clone()));
            let telling = watches.map(async |watch| {
                let Some(entry) = self.find_unfinished(&watch.content, &watch.document_type).await? else {
                    return Ok::<_, Error>(self.store.delete_block(EVENT_WATCH, &watch.id).await.map(|_| 0)?);
                };
                self.nudge(&entry, InboxMessage::Sent { name: name.into() }).await.map(|()| 1)
            });
            told += try_join_all(telling).await?.into_iter().sum::<u64>();
        }
        Ok(told)
    }

    /// `waits` are open pauses, each with its id.
    pub(super) async fn watch(&self, state: &State, waits: Vec<(&str, &Awaited)>) -> Result<()> {
        let watches = waits.into_iter().map(|(pause, awaited)| Block {
            page_name: awaited.name.clone(),
            document_type: state.origin.incarnation.to_string(),
            created_at: awaited.opened_at,
            ..Block::new(EVENT_WATCH, watch_id(state, pause), &*state.origin.id)
        });
        Ok(self.store.put_blocks(watches.collect()).await?)
    }

    /// Call it once the end of the pauses is stored. A watch that stays only costs a needless look.
    pub(super) fn unwatch(&self, state: &State, pauses: Vec<String>) {
        let (store, ids) =
            (self.store.with_retry(None), Vec::from_iter(pauses.iter().map(|pause| watch_id(state, pause))));
        self.process
            .tasks
            .spawn(async move { try_join_all(ids.iter().map(|id| store.delete_block(EVENT_WATCH, id))).await.ok() });
    }

    /// The oldest event that a wait may take, with its data. None lies before `cursor`.
    pub(super) async fn next_event(
        &self,
        awaited: &Awaited,
        cursor: Option<&Taken>,
        is_taken: impl Fn(&Taken) -> bool,
    ) -> Result<Option<(Taken, Json)>> {
        let taken = |event: &Block| Taken { id: event.id.clone(), sent_at: event.created_at };
        let mut query =
            BlockQuery { created_after: awaited.since.checked_sub(1), ..BlockQuery::of_page(EVENT, &awaited.name, 1) };
        if let Some(cursor) = cursor {
            query.after = self
                .store
                .block(EVENT, &cursor.id)
                .await?
                .filter(|event| taken(event) == *cursor)
                .map(|event| event.order);
        }
        while let Some(event) = self.store.next_blocks(&mut query).await?.and_then(|mut events| events.pop()) {
            if event.expires_at() > awaited.opened_at && !is_taken(&taken(&event)) {
                return Ok(Some((taken(&event), data_of(&event)?)));
            }
        }
        Ok(None)
    }

    pub(crate) async fn prune_events(&self, now: Millis) -> Result<()> {
        let mut query = BlockQuery::new(EVENT, 1);
        while let Some(event) = self.store.next_blocks(&mut query).await?.and_then(|mut events| events.pop()) {
            if event.expires_at() <= now && !self.remove_if_expired(&event).await? {
                self.files().hold(&[&data_of(&event)?], &Holder::until(&event.id, now)).await?;
            }
        }
        Ok(())
    }

    /// One that has reached an open wait stays.
    async fn remove_if_expired(&self, event: &Block) -> Result<bool> {
        if event.expires_at() > time::now() {
            return Ok(false);
        }
        let mut query = BlockQuery {
            created_before: Some(event.expires_at()),
            ..BlockQuery::of_page(EVENT_WATCH, &event.page_name, PAGE)
        };
        while let Some(watches) = self.store.next_blocks(&mut query).await? {
            for watch in watches {
                if self.find_unfinished(&watch.content, &watch.document_type).await?.is_some() {
                    return Ok(false);
                }
            }
        }
        self.store.delete_unchanged(event).await?;
        Ok(true)
    }
}

fn watch_id(state: &State, pause: &str) -> String {
    format!("{}/{}/{pause}", state.origin.incarnation, state.program.defined.generation)
}

fn data_of(event: &Block) -> Result<Json> {
    json::parse_unchecked(event.content.as_bytes()).map_err(|_| {
        Error::new(
            ErrorKind::Damaged,
            format!("an event `{}` is damaged", event.page_name),
            "restore the store from a backup",
        )
    })
}
