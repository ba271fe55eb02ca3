//! Blocks in Redis.

use std::collections::BTreeMap;

use arcrun_core::async_trait;
use arcrun_core::store::{Block, BlockQuery, BlockStore, StoreResult};
use serde_json::Value;

use super::call::{Call, Row, nothing, optional, rows, value};
use super::fault::Fault;
use super::scripts::{self, Script};
use super::store::RedisStore;

#[async_trait]
impl BlockStore for RedisStore {
    async fn insert_block(&self, namespace: &str, block: Block) -> StoreResult<Option<Block>> {
        let kind = block.kind.clone();
        let call = with_block(self.call_for_blocks(&scripts::INSERT_BLOCK, namespace), block);
        self.run(call, |reply| optional(reply, |row| read_block(&kind, row))).await
    }

    async fn put_block(&self, namespace: &str, block: Block) -> StoreResult<()> {
        self.run(with_block(self.call_for_blocks(&scripts::PUT_BLOCK, namespace), block), nothing).await
    }

    async fn block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<Option<Block>> {
        let call = self.call_for_blocks(&scripts::BLOCK, namespace).with(kind).with(id);
        self.run(call, |reply| optional(reply, |row| read_block(kind, row))).await
    }

    async fn blocks(&self, namespace: &str, query: &BlockQuery) -> StoreResult<Vec<Block>> {
        let call = with_query(self.call_for_blocks(&scripts::BLOCKS, namespace), query);
        let call = call.with(query.newest_first).with_optional(query.after).with(query.limit);
        self.run(call, |reply| rows(reply, |row| read_block(&query.kind, row))).await
    }

    async fn replace_blocks(&self, namespace: &str, query: &BlockQuery, blocks: Vec<Block>) -> StoreResult<()> {
        let call = with_query(self.call_for_blocks(&scripts::REPLACE_BLOCKS, namespace), query);
        self.run(blocks.into_iter().fold(call, with_block), nothing).await
    }

    async fn search_blocks(&self, namespace: &str, query: &BlockQuery, words: &[String]) -> StoreResult<Vec<Block>> {
        let call = with_query(self.call_for_blocks(&scripts::SEARCH_BLOCKS, namespace), query);
        self.run(call.with(query.limit).with(words), |reply| rows(reply, |row| read_block(&query.kind, row))).await
    }

    async fn delete_block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<bool> {
        self.run(self.call_for_blocks(&scripts::DELETE_BLOCK, namespace).with(kind).with(id), value).await
    }
}

impl RedisStore {
    fn call_for_blocks(&self, script: &'static Script, namespace: &str) -> Call {
        Call::new(script, self.shards().of_blocks(namespace)).with(namespace)
    }
}

fn with_query(call: Call, query: &BlockQuery) -> Call {
    call.with(&query.kind)
        .with_optional(query.document_type.as_ref())
        .with_optional(query.page_name.as_ref())
        .with_optional(query.tag.as_ref())
        .with_optional(query.without_tag.as_ref())
        .with_optional(query.created_after)
        .with_optional(query.created_before)
}

fn with_block(call: Call, block: Block) -> Call {
    let mut counts = BTreeMap::<&str, u64>::new();
    block.words.iter().for_each(|word| *counts.entry(word).or_default() += 1);
    call.with(block.kind)
        .with(block.id)
        .with(block.document_type)
        .with(block.page_name)
        .with(Value::from(block.tags).to_string())
        .with(block.created_at)
        .with(Value::from(block.metadata).to_string())
        .with(block.content)
        .with(Value::from_iter(counts).to_string())
        .with(block.words.len())
}

fn read_block(kind: &str, mut row: Row) -> Result<Block, Fault> {
    let mut block = Block::new(kind, "", "");
    (block.order, block.document_type, block.page_name) = (row.take()?, row.take()?, row.take()?);
    (block.tags, block.created_at) = (serde_json::from_slice(&row.take_bytes()?)?, row.take()?);
    block.metadata = serde_json::from_slice(&row.take_bytes()?)?;
    (block.content, block.id) = (row.take()?, row.take()?);
    Ok(block)
}
