//! Starting at most one execution for an idempotency key, an id or a tick.
//!
//! A key is a block that holds the id of its execution. When such an execution is removed, a *tombstone* takes the
//! block's place, so that a repeat still starts nothing. An id or a tick needs no block until then.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use serde::Deserialize;

use super::run::{compare_definition, is_input_of};
use super::{Handle, Run, Runtime};
use crate::base::digest;
use crate::base::json::Json;
use crate::journal::{Began, Ending, Origin, Summary};
use crate::model::{Author, Error, ErrorKind, NextAction, Result, Status, Warning, check_id};
use crate::replay;
use crate::report::Report;
use crate::state::State;
use crate::store::block_kinds::RUN_KEY;
use crate::store::{Block, BlockQuery, Entry};
use crate::yaml::{self, Findings};

/// The keys of a tombstone's metadata, which say how its execution ended.
const STATUS: &str = "status";
const WORKFLOW: &str = "workflow";
/// An id has several only if it was used again, with another key each time.
const KEYS_OF_AN_ID: usize = 1_000;

impl Runtime {
    /// `stored` is the execution that has the id which the run chose.
    pub(super) async fn start_once(
        &self,
        mut state: State,
        stored: Option<Entry>,
        run: &Run,
        author: Author,
    ) -> Result<Handle> {
        if run.once {
            // Whichever key the id had then.
            if let Some(removed) = self.keys_of(&state.origin.id).await?.iter().find_map(removed_execution) {
                return Ok(removed);
            }
        }
        let key = match &run.idempotency_key {
            Some(key) => check_id("an idempotency key", key).map(|()| Some(key.clone()))?,
            None => state.run_key()?,
        };
        let mut warnings = Vec::new();
        let (block_id, standing) = match key {
            Some(key) => {
                let block_id = digest::hex(&(&state.graph().name, key));
                warnings.extend(self.free_id(&block_id, stored, author).await?);
                // The key is bound before its execution is created, so a crash between the two starts no second one.
                let id = &*state.origin.id;
                let block = Block { page_name: id.into(), ..Block::new(RUN_KEY, &block_id, id) };
                (block_id, self.bind_key(block).await?)
            }
            None => (digest::hex(&("once", "", &state.origin.id)), None),
        };
        let origin = Arc::make_mut(&mut state.origin);
        origin.began.run_key = Some(block_id);
        standing.iter().for_each(|block| origin.id = block.content.as_str().into());
        let (origin, plan) = (state.origin.clone(), state.program.plan.clone());

        let entry = match standing.as_ref().and_then(removed_execution) {
            // A prune may have stopped between the tombstone and the removal, or the id may have been used again.
            Some(removed) => match self.store.find(&origin.id).await? {
                Some(entry) => entry,
                None => return Ok(removed),
            },
            None => match self.create(state, run.initiator()).await {
                // A full queue does not concern a repeat.
                Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::RateLimited) => {
                    self.store.find(&origin.id).await?.ok_or(error)?
                }
                created => return Ok(created?.compiled_as(plan).warn(warnings)),
            },
        };
        if !run.once && replay::began(&self.store, &entry).await?.run_key != origin.began.run_key {
            let message =
                format!("this idempotency key started execution `{}`, which has since been started afresh", origin.id);
            return Err(Error::new(
                ErrorKind::Conflict,
                message,
                "its result is gone; another key would repeat all its effects",
            ));
        }
        self.repeat(&entry, run, Some(origin.input.clone())).await
    }

    /// Gives the block that has the key already. That of a skipped execution gives way.
    async fn bind_key(&self, block: Block) -> Result<Option<Block>> {
        loop {
            match self.store.insert_block(block.clone()).await? {
                Some(standing) if self.store.find(&standing.content).await?.is_some_and(|entry| is_skipped(&entry)) => {
                    self.store.delete_unchanged(&standing).await?
                }
                standing => return Ok(standing),
            }
        }
    }

    /// Makes room for a key's first run, if another execution has the id that it chose.
    async fn free_id(&self, block_id: &str, stored: Option<Entry>, author: Author) -> Result<Option<Warning>> {
        let Some(entry) = stored else { return Ok(None) };
        if !is_skipped(&entry) && self.store.block(RUN_KEY, block_id).await?.is_some() {
            return Ok(None);
        }
        let id = &entry.key.id;
        if !entry.status.is_finished() {
            let message = format!("execution `{id}` has not finished, and this idempotency key did not start it");
            return Err(Error::new(ErrorKind::Conflict, message, NextAction::Status(id.into()))
                .or("if this is other work, choose another id, or give none"));
        }
        self.drop_for_restart(&entry, author).await.map(Some)
    }

    /// Answers a request for an execution that has been started already: it is resumed if it needs that, and reported.
    pub(super) async fn repeat(&self, entry: &Entry, run: &Run, input: Option<Json>) -> Result<Handle> {
        let (id, stored) = (&entry.key.id, replay::definition(&self.store, entry).await?);
        let message = match run.once {
            true => format!("execution `{id}` had been started before, so it was not started again"),
            false => format!("this idempotency key already started execution `{id}`, so no other was started"),
        };
        let mut warnings = vec![Warning::new(Warning::ALREADY_STARTED, message)];
        if input.filter(|_| run.has_input).is_some_and(|input| !is_input_of(&stored, input)) {
            let message = format!("execution `{id}` started with a different input, so this input was not used");
            warnings.push(Warning::new("input_differs", message));
        }
        if run.once {
            let given = self.given_text(run).await;
            check_same_workflow(entry, &given)?;
            warnings.extend(compare_definition(&stored, &given));
        }
        if run.once && !run.detached && entry.status == Status::Running && entry.owned {
            // The caller counts on a result. The owner may also be a crashed one, whose lease has yet to end.
            let waiting = self.clone().wait_or_take_over(id.as_str().into(), run.initiator());
            return Ok(Handle::new(id, None, waiting).warn(warnings));
        }
        Ok(self.resume_if_due(entry, run.initiator()).await?.warn(warnings))
    }

    /// The blocks of the keys that lead to an id, tombstones included.
    pub(super) async fn keys_of(&self, id: &str) -> Result<Vec<Block>> {
        let query = BlockQuery { page_name: Some(id.into()), ..BlockQuery::new(RUN_KEY, KEYS_OF_AN_ID) };
        Ok(self.store.blocks(&query).await?)
    }

    /// Call it before the execution is removed.
    pub(super) async fn leave_tombstone(&self, entry: &Entry, began: &Began) -> Result<()> {
        let id = &entry.key.id;
        let Some(block_id) = began.tombstone_id(id) else { return Ok(()) };
        if is_skipped(entry) && began.run_key.is_some() {
            let own = self.store.block(RUN_KEY, &block_id).await?.filter(|block| block.content == *id);
            return Ok(OptionFuture::from(own.as_ref().map(|own| self.store.delete_unchanged(own)))
                .await
                .unwrap_or(Ok(()))?);
        }
        // The page is how the removal of an id finds the keys to free, and a tick's is never freed.
        let page_name = began.run_key.as_ref().map(|_| id.clone()).unwrap_or_default();
        let mut block = Block { page_name, ..Block::new(RUN_KEY, block_id, id) };
        block
            .metadata
            .extend([(STATUS.into(), entry.status.as_str().into()), (WORKFLOW.into(), entry.workflow.clone().into())]);
        Ok(self.store.put_block(block).await?)
    }

    /// Whether the one execution that may start in this way has run and been removed.
    pub(crate) async fn has_tombstone(&self, id: &str, began: &Began) -> Result<bool> {
        let Some(block_id) = began.tombstone_id(id) else { return Ok(false) };
        Ok(self.store.block(RUN_KEY, &block_id).await?.as_ref().and_then(removed_execution).is_some())
    }

    /// Whether a new execution should never have been created. Its creator may have been stalled since it looked, while
    /// another ran and was pruned, or while the parent was cancelled. Only a look after the creation can tell.
    pub(super) async fn is_obsolete(&self, origin: &Origin) -> Result<bool> {
        let Some(parent) = &origin.began.parent else { return self.has_tombstone(&origin.id, &origin.began).await };
        let found = self.find_parent(parent).await?;
        Ok(match found.map(|found| found.status) {
            Some(Status::Cancelled) => true,
            status => !parent.detached && status.is_none_or(Status::is_finished),
        })
    }
}

pub(super) fn is_skipped(entry: &Entry) -> bool {
    entry.status == Status::Cancelled && Summary::of(entry).is_ok_and(|summary| summary.is_skipped)
}

/// Or the success of other work would be reported as this one's.
fn check_same_workflow(entry: &Entry, given: &str) -> Result<()> {
    let given = yaml::load(given, &mut Findings::default()).unwrap_or_default();
    let Some(name) = given["name"].as_str().filter(|name| *name != entry.workflow) else { return Ok(()) };
    let message =
        format!("execution `{}` belongs to the workflow `{}`, and not to `{name}`", entry.key.id, entry.workflow);
    Err(Error::new(ErrorKind::Conflict, message, "give each piece of work an id of its own"))
}

/// What a tombstone can still tell; `None` for the block of a key that is in use.
fn removed_execution(block: &Block) -> Option<Handle> {
    let (id, status) = (&block.content, Status::deserialize(block.metadata.get(STATUS)?).ok()?);
    let message = format!(
        "execution `{id}` has run before ({status}) and was then pruned, so nothing was started, and its result is gone"
    );
    let report = Report::new(id, block.metadata.get(WORKFLOW)?.as_str()?, Ending { status, ..Ending::default() }, None);
    Some(Handle::ready(report).warn(vec![Warning::new(Warning::ALREADY_REMOVED, message)]))
}
