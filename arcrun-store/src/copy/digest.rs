//! A digest of all that a store holds, which is the same for a true copy in a store of any kind.

use arcrun_core::store::{Entry, StoreResult};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::contents::{AT_ONCE, Contents, block_pages, record_pages};
use crate::whole::Whole;

/// What a [`copy`](crate::copy()) has copied and checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Copied {
    /// The executions of all namespaces.
    pub executions: u64,
    /// The records of their journals.
    pub records: u64,
    /// All else: workflows, files, events, credentials, documents and so on.
    pub blocks: u64,
}

#[derive(Default)]
struct Hasher(Sha256);

impl Hasher {
    fn add(self, part: impl AsRef<[u8]>) -> Self {
        Self(self.0.chain_update((part.as_ref().len() as u64).to_be_bytes()).chain_update(part))
    }

    fn finish(self) -> [u8; 32] {
        self.0.finalize().into()
    }
}

pub(super) async fn of(store: &dyn Whole) -> StoreResult<(Copied, [u8; 32])> {
    let (contents, mut blocks) = (Contents::of(store).await?, 0);
    let executions = stream::iter(Vec::from_iter(contents.entries.iter().map(|entry| of_execution(store, entry))));
    let mut hasher =
        executions.buffered(AT_ONCE).try_fold(Hasher::default(), async |all, one| Ok(all.add(one))).await?;
    for (namespace, kind) in &contents.shelves {
        let mut pages = std::pin::pin!(block_pages(store, namespace, kind));
        while let Some(page) = pages.try_next().await? {
            for block in page {
                let facts = json!([
                    namespace,
                    kind,
                    block.id,
                    block.document_type,
                    block.page_name,
                    block.tags,
                    block.created_at,
                    block.metadata
                ]);
                (hasher, blocks) = (hasher.add(facts.to_string()).add(block.content), blocks + 1);
            }
        }
    }
    let records = contents.entries.iter().map(|entry| entry.length).sum();
    Ok((Copied { executions: contents.entries.len() as u64, records, blocks }, hasher.finish()))
}

async fn of_execution(store: &dyn Whole, entry: &Entry) -> StoreResult<[u8; 32]> {
    let Entry { key, incarnation, workflow, status, wake_at, needs, length, created_at, updated_at, .. } = entry;
    let mut hidden = store.hidden(key).await?;
    let facts = json!([
        key.namespace,
        key.id,
        incarnation,
        workflow,
        status,
        wake_at,
        needs,
        length,
        created_at,
        updated_at,
        hidden.token
    ]);
    let mut hasher = Hasher::default().add(facts.to_string()).add(&entry.summary);
    // Only the unread have an order.
    hidden.inbox.sort_by_key(|posted| posted.body.is_none().then(|| posted.id.clone()));
    for posted in hidden.inbox {
        hasher = hasher
            .add(json!([posted.id, posted.stamp, posted.body.is_some()]).to_string())
            .add(posted.body.unwrap_or_default());
    }
    let mut pages = std::pin::pin!(record_pages(store, entry));
    while let Some(page) = pages.try_next().await? {
        hasher = page.into_iter().fold(hasher, |hasher, record| hasher.add(record.head).add(record.payload));
    }
    Ok(hasher.finish())
}
