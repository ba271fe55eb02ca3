//! Removing executions, so that nothing is left stuck and nothing runs a second time.

use std::collections::HashSet;

use super::limits::Claimant;
use super::{Lease, Runtime};
use crate::journal::{Parent, Summary};
use crate::model::{Error, ErrorKind, NextAction, Result};
use crate::replay::{self, snapshots};
use crate::report::labels;
use crate::store::block_kinds::RUN_KEY;
use crate::store::{Entry, EntryQuery, StoreError};

const PAGE: usize = 1_000;

impl Runtime {
    /// Removes a finished execution, unless it has changed since it was seen. Its key stays used.
    pub(crate) async fn drop_finished(&self, seen: &Entry) -> Result<()> {
        Summary::check_format(seen)?;
        let id = &seen.key.id;
        let mut lease = self.claim_or_refuse(id).await?;
        let prepared = async {
            // A retry, or another fresh start, may have come between the look and the claim.
            let is_unchanged = |entry: &Entry| entry.incarnation == seen.incarnation && entry.length == seen.length;
            self.store.find(id).await?.filter(is_unchanged).ok_or_else(|| Error::owned(id))?;
            snapshots::remove(&self.store, seen).await?;
            match unless_damaged(replay::began(&self.store, seen).await)? {
                Some(began) => self.leave_tombstone(seen, &began).await,
                None => Ok(()),
            }
        };
        lease.or_abandon(prepared.await).await?;
        lease.delete().await.map_err(|fault| Error::in_execution(id, fault))?;
        labels::remove(&self.store, seen).await
    }

    /// Removes an execution however it stands, with its children, and frees its key. Gives how many executions that were.
    ///
    /// The parent goes first, since it would start a missing child again. After a fault, a second call takes the rest.
    pub(crate) async fn remove(&self, id: &str) -> Result<u64> {
        let found = unless_damaged(self.store.find(id).await)?;
        let (exists, entry) = (!matches!(found, Some(None)), found.flatten());
        entry.iter().try_for_each(Summary::check_format)?;
        let descendants = self.descendants(id, entry.as_ref()).await?;
        if let Some(owned) = descendants.iter().find(|descendant| descendant.owned) {
            return Err(self.owned(&owned.key.id).await);
        }
        let mut keys: Vec<_> = self.keys_of(id).await?.into_iter().map(|block| block.id).collect();
        if !exists && descendants.is_empty() && keys.is_empty() {
            return Err(Error::in_execution(id, StoreError::NotFound));
        }
        if let Some(entry) = &entry
            && let Some(began) = unless_damaged(replay::began(&self.store, entry).await)?
        {
            // Any other key is that of an earlier execution which had the same id.
            keys = Vec::from_iter(began.run_key.clone());
            if began.run_key.is_none() {
                self.leave_tombstone(entry, &began).await?;
            }
        }
        if exists {
            let parent_lease = self.hold_finished_parent(entry.as_ref()).await?;
            self.delete(id, parent_lease.as_ref()).await?;
            if let Some(mut lease) = parent_lease {
                lease.abandon().await;
            }
        }
        for descendant in &descendants {
            self.delete(&descendant.key.id, None).await?;
        }
        for key in keys {
            self.store.delete_block(RUN_KEY, &key).await?;
        }
        Ok(u64::from(exists) + descendants.len() as u64)
    }

    async fn delete(&self, id: &str, parent_lease: Option<&Lease>) -> Result<()> {
        let mut lease = self.claim_or_refuse(id).await?;
        // After a stall, a retry of the parent may be using this child.
        if let Some(parent) = parent_lease.map(Lease::claim)
            && !lease.or_abandon(self.with_retries().holds(parent).await).await?
        {
            lease.abandon().await;
            return Err(Error::owned(&parent.key.id));
        }
        let entry = unless_damaged(self.store.entry(id).await)?;
        if let Some(entry) = &entry {
            lease.or_abandon(snapshots::remove(&self.store, entry).await).await?;
        }
        let (deleted, persistent) = (lease.delete().await, self.with_retries());
        // A lost reply can hide the deletion, and a second call would no longer find the places.
        if let Some(entry) = entry.as_ref().filter(|entry| !entry.status.is_finished())
            && (deleted.is_ok() || persistent.find_unfinished(id, &entry.incarnation).await?.is_none())
        {
            Claimant::of_removed(entry).release_all(&persistent).await?;
        }
        deleted.map_err(|fault| Error::in_execution(id, fault))?;
        match entry {
            Some(entry) => labels::remove(&self.store, &entry).await,
            None => Ok(()),
        }
    }

    /// Refuses a child that an unfinished execution may still need. The lease keeps the parent from being retried meanwhile.
    async fn hold_finished_parent(&self, child: Option<&Entry>) -> Result<Option<Lease>> {
        let Some(child) = child else { return Ok(None) };
        let lease = match self.parent_of(child).await? {
            Some(parent) if parent.status.is_finished() => Some(self.claim_or_refuse(&parent.key.id).await?),
            _ => None,
        };
        let mut above = self.parent_of(child).await?;
        while let Some(ancestor) = above {
            let (id, ancestor_id) = (&child.key.id, ancestor.key.id.clone());
            if !ancestor.status.is_finished() || lease.is_none() {
                let message = format!("execution `{id}` is a child of `{ancestor_id}`, which has not finished");
                let next = format!("remove `{ancestor_id}` instead, which takes its children with it");
                return Err(Error::new(ErrorKind::Conflict, message, next).or(NextAction::Cancel(ancestor_id)));
            }
            above = self.parent_of(&ancestor).await?;
        }
        Ok(lease)
    }

    /// It goes by the children's summaries, so the journal of `id` may be damaged or gone.
    async fn descendants(&self, id: &str, entry: Option<&Entry>) -> Result<Vec<Entry>> {
        let is_root = |parent: &Parent| entry.map_or(parent.id == id, |entry| entry.incarnation == parent.incarnation);
        self.descendants_of(is_root, entry.map_or(0, |entry| entry.order)).await
    }

    /// Each after its parent. No root has an order below `oldest`.
    pub(crate) async fn descendants_of(&self, is_root: impl Fn(&Parent) -> bool, oldest: u64) -> Result<Vec<Entry>> {
        let (mut query, mut children) = (EntryQuery { limit: PAGE, ..EntryQuery::default() }, Vec::new());
        // A child is created after its parent.
        while query.before.is_none_or(|before| before > oldest)
            && let Some(page) = self.store.next_entries(&mut query).await?
        {
            children.extend(page.into_iter().filter_map(|child| Some((Summary::of(&child).ok()?.parent?, child))));
        }
        let mut found = HashSet::new();
        let mut belongs = |parent: &Parent, child: &Entry| {
            (is_root(parent) || found.contains(&parent.incarnation)) && found.insert(child.incarnation.clone())
        };
        Ok(children
            .into_iter()
            .rev()
            .filter(|(parent, child)| belongs(parent, child))
            .map(|(_, child)| child)
            .collect())
    }
}

/// What is damaged must still be removable.
fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    read.map(Some).or_else(|error| if error.kind() == ErrorKind::Damaged { Ok(None) } else { Err(error) })
}
