//! Copies a whole store to another, of any kind.

mod contents;
mod digest;

use std::path::Path;
use std::time::Duration;

use arcrun_core::internal::words_of;
use arcrun_core::store::{Block, BlockQuery, Claim, Commit, Entry, Message, NewExecution, StoreResult};
use arcrun_core::{Error, ErrorKind, NextAction, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::location::Location;
use crate::whole::{UNFINISHED_COPY, Whole};
pub use digest::Copied;

use contents::{AT_ONCE, Contents, block_pages, record_pages};

/// It keeps workers off an execution that is only half there.
const LEASE: Duration = Duration::from_secs(7 * 86_400);

/// Copies a whole store to an empty one, and checks the copy. Each is a SQLite file's path, or a store's URL.
///
/// Nothing may be running on either. The first is not changed, so stop using it afterwards, or its executions go on twice.
pub async fn copy(from: &str, to: &str) -> Result<Copied> {
    copy_between(&Location::parse(from, Path::new(""))?, &Location::parse(to, Path::new(""))?).await
}

/// Like [`copy`].
pub async fn copy_between(from: &Location, to: &Location) -> Result<Copied> {
    let empty = || Error::new(ErrorKind::NotFound, "the store to copy is empty, or not there", NextAction::ChooseStore);
    if matches!(from, Location::Sqlite(path, _) if !path.exists()) {
        return Err(empty());
    }
    let source = from.open().await?.whole.ok_or_else(empty)?;
    let contents = Contents::of(&*source).await?;
    if contents.is_empty() {
        return Err(empty());
    }
    contents.check_is_quiet()?;
    let in_memory =
        || Error::new(ErrorKind::Invalid, "a copy in memory would be lost at once", "name a file or a server");
    let target = to.open().await?.whole.ok_or_else(in_memory)?;
    if !Contents::of(&*target).await?.is_empty() {
        let next = "name a new file, database or schema";
        return Err(Error::new(ErrorKind::Conflict, "the store to copy to is not empty", next));
    }
    target.put_block("", Block::new(UNFINISHED_COPY, "", "")).await?;
    let unfinished = "the copy is not whole, so remove it before you copy again";
    write(&*source, &*target, contents).await.map_err(|fault| Error::from(fault).or(unfinished))?;
    let (original, copy) = futures_util::future::try_join(digest::of(&*source), digest::of(&*target)).await?;
    if original != copy {
        let message = "the copy differs from the store, which something may have changed meanwhile";
        return Err(Error::new(ErrorKind::Conflict, message, "stop all that uses either store").or(unfinished));
    }
    target.delete_block("", UNFINISHED_COPY, "").await?;
    Ok(copy.0)
}

/// Blocks come first, since an execution needs its files and its children's workflows.
async fn write(source: &dyn Whole, target: &dyn Whole, contents: Contents) -> StoreResult<()> {
    let shelves = contents.shelves.iter().map(|(namespace, kind)| {
        block_pages(source, namespace, kind).try_for_each(async move |mut blocks| {
            blocks.iter_mut().for_each(|block| block.words = words_of(block));
            // No block has this kind, so it only stores them.
            target.replace_blocks(namespace, &BlockQuery::new("", 0), blocks).await
        })
    });
    stream::iter(Vec::from_iter(shelves)).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    let mut micros = 0;
    for entries in contents.entries.chunks(16 * AT_ONCE) {
        let mut filling = Vec::new();
        // One by one, so that they keep their order.
        for entry in entries {
            let mut new = NewExecution::default();
            (new.key, new.incarnation, new.workflow) =
                (entry.key.clone(), entry.incarnation.clone(), entry.workflow.clone());
            (new.lease, new.first, micros) =
                (LEASE, commit_of(entry, 0), (micros + 1).max(entry.created_at.unsigned_abs() * 1_000));
            filling.push(fill(source, target, entry, target.create_at(new, micros).await?));
        }
        stream::iter(filling).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    }
    Ok(())
}

async fn fill(source: &dyn Whole, target: &dyn Whole, entry: &Entry, claim: Claim) -> StoreResult<()> {
    let (mut pages, mut length) = (std::pin::pin!(record_pages(source, entry)), 0);
    while let Some(records) = pages.try_next().await? {
        let mut commit = commit_of(entry, length);
        (length, commit.records) = (length + records.len() as u64, records);
        target.commit(&claim, commit).await?;
    }
    let (hidden, mut reading) = (source.hidden(&entry.key).await?, commit_of(entry, length));
    for posted in hidden.inbox {
        reading.consumed.extend(posted.body.is_none().then(|| posted.id.clone()));
        target
            .post(
                &entry.key,
                &entry.incarnation,
                Message::new(posted.id, posted.stamp, posted.body.unwrap_or_default()),
            )
            .await?;
    }
    if !reading.consumed.is_empty() {
        target.commit(&claim, reading).await?;
    }
    target.renew(&claim, Duration::ZERO).await?;
    target.backdate(&entry.key, hidden.token, entry.created_at, entry.updated_at).await
}

fn commit_of(entry: &Entry, from: u64) -> Commit {
    let mut commit = Commit::default();
    (commit.from, commit.status, commit.summary) = (from, entry.status, entry.summary.clone());
    (commit.wake_at, commit.needs) = (entry.wake_at, entry.needs.clone());
    commit
}
