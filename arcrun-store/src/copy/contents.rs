//! All that a store holds, a page at a time.

use arcrun_core::store::{Block, BlockQuery, Entry, EntryQuery, Range, Record, StoreResult};
use arcrun_core::{Error, ErrorKind, Result};
use futures_util::{Stream, stream};

use crate::whole::{UNFINISHED_COPY, Whole};

/// So many executions, or shelves, are copied or read at once.
pub(super) const AT_ONCE: usize = 16;
const PAGE_BYTES: usize = 4 << 20;
const MOST_BLOCKS: usize = 256;

pub(super) struct Contents {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Sorted.
    pub shelves: Vec<(String, String)>,
    has_worker: bool,
}

impl Contents {
    pub async fn of(store: &dyn Whole) -> StoreResult<Self> {
        let (mut entries, mut shelves) = (Vec::new(), store.shelves().await?);
        for namespace in store.namespaces().await? {
            let mut query = EntryQuery::default();
            (query.namespace, query.limit) = (namespace, 1_000);
            while let page @ [.., last] = &store.list(&query).await?[..] {
                query.before = Some(last.order);
                entries.extend_from_slice(page);
            }
        }
        // The journals of the engine's own namespace only show which workers are alive.
        let workers = Vec::from_iter(entries.extract_if(.., |entry| entry.key.namespace.is_empty()));
        entries.sort_by_key(|entry| entry.order);
        shelves.retain(|(_, kind)| kind != UNFINISHED_COPY);
        shelves.sort();
        Ok(Self { entries, shelves, has_worker: workers.iter().any(|worker| worker.owned) })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.shelves.is_empty() && !self.has_worker
    }

    pub fn check_is_quiet(&self) -> Result<()> {
        let message = match self.entries.iter().find(|entry| entry.owned) {
            _ if self.has_worker => "a worker is using the store to copy".into(),
            Some(Entry { key, .. }) => {
                format!("execution `{}` of the namespace `{}` is running", key.id, key.namespace)
            }
            None => return Ok(()),
        };
        let next = "stop it, and copy again; if it was killed, wait for its lease to end, which takes 30 s by default";
        Err(Error::new(ErrorKind::Conflict, message, next))
    }
}

pub(super) fn record_pages<'a>(
    store: &'a dyn Whole,
    entry: &'a Entry,
) -> impl Stream<Item = StoreResult<Vec<Record>>> + 'a {
    stream::try_unfold(0, async move |from| {
        if from >= entry.length {
            return Ok(None);
        }
        let records = store.load(&entry.key, &entry.incarnation, Range::new(from, 2_000)).await?;
        let next = from + records.len() as u64;
        Ok((next > from).then_some((records, next)))
    })
}

/// Pages start short and grow while they are small, since one block may be large.
pub(super) fn block_pages<'a>(
    store: &'a dyn Whole,
    namespace: &'a str,
    kind: &str,
) -> impl Stream<Item = StoreResult<Vec<Block>>> + use<'a> {
    stream::try_unfold(BlockQuery::new(kind, 4), async move |mut query| {
        let blocks = store.blocks(namespace, &query).await?;
        let bytes: usize = blocks.iter().map(|block| block.content.len()).sum();
        query.limit = if bytes < PAGE_BYTES { query.limit * 2 } else { query.limit / 2 }.clamp(1, MOST_BLOCKS);
        query.after = blocks.last().map(|block| block.order);
        Ok(query.after.map(|_| (blocks, query)))
    })
}
