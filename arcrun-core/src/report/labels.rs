//! The index of labels: a block for each label of each execution, on the page of that label.
//!
//! The blocks are stored before their execution and removed after it, so a reader checks that the execution is there.

use crate::base::digest;
use crate::journal::{Origin, Summary};
use crate::model::{Labels, Result};
use crate::replay;
use crate::store::block_kinds::LABEL;
use crate::store::{Block, BlockQuery, Entry, Store};

pub(crate) async fn index(store: &Store, origin: &Origin) -> Result<()> {
    if origin.began.labels.is_empty() {
        return Ok(());
    }
    let blocks = origin.began.labels.iter().map(|(key, value)| Block {
        page_name: digest::hex(&(key, value)),
        document_type: origin.incarnation.to_string(),
        ..Block::new(LABEL, format!("{}/{key}", origin.incarnation), &*origin.id)
    });
    Ok(store.unsynced().put_blocks(blocks.collect()).await?)
}

pub(crate) async fn remove(store: &Store, entry: &Entry) -> Result<()> {
    if has_labels(entry) {
        let own = BlockQuery { document_type: Some(entry.incarnation.clone()), ..BlockQuery::new(LABEL, 0) };
        store.unsynced().replace_blocks(&own, Vec::new()).await?;
    }
    Ok(())
}

/// A page of the executions that were given a label, newest first, each with its position. One that is gone is `None`.
pub(super) async fn find(
    store: &Store,
    label: (&String, &String),
    after: Option<u64>,
    limit: usize,
) -> Result<Vec<(u64, Option<Entry>)>> {
    let query = BlockQuery { newest_first: true, after, ..BlockQuery::of_page(LABEL, &digest::hex(&label), limit) };
    let found = store.blocks(&query).await?.into_iter().map(async |block| {
        Ok((block.order, store.find(&block.content).await?.filter(|entry| entry.incarnation == block.document_type)))
    });
    futures_util::future::try_join_all(found).await
}

/// None for an execution that cannot be read, which must not hide the others of a list.
pub(super) async fn of(store: &Store, entry: &Entry) -> Labels {
    match has_labels(entry) {
        true => replay::began(store, entry).await.map(|began| began.labels).unwrap_or_default(),
        false => Labels::new(),
    }
}

fn has_labels(entry: &Entry) -> bool {
    Summary::of(entry).is_ok_and(|summary| summary.has_labels)
}
