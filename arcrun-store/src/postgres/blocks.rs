//! Blocks in PostgreSQL.

use arcrun_core::async_trait;
use arcrun_core::store::{Block, BlockQuery, BlockStore, StoreError, StoreResult};
use serde_json::Value;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::fault::Fault;
use super::store::PostgresStore;
use super::values::{Arguments, count_at, hash, short_hash, signed, text, text_at};
use super::writer::Write;

const COLUMNS: &str = "kind, id, content, document_type, page_name, created_at, place, tags, metadata";

/// There are no unsynced writes. A server can crash and forget them while its client goes on.
#[async_trait]
impl BlockStore for PostgresStore {
    async fn insert_block(&self, namespace: &str, block: Block) -> StoreResult<Option<Block>> {
        loop {
            match self.write_blocks(namespace, None, vec![block.clone()], false).await {
                Err(StoreError::Exists) => {}
                stored => return stored.map(|()| None),
            }
            if let Some(standing) = self.block(namespace, &block.kind, &block.id).await? {
                return Ok(Some(standing));
            }
        }
    }

    async fn put_block(&self, namespace: &str, block: Block) -> StoreResult<()> {
        self.write_blocks(namespace, None, vec![block], true).await
    }

    async fn block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<Option<Block>> {
        let select = format!("SELECT {COLUMNS} FROM arcrun.blocks WHERE name = $1");
        Ok(self
            .connections()
            .read(&select, Arguments::default().bytes(hash(&[namespace, kind, id])), read_block)
            .await?
            .pop())
    }

    async fn blocks(&self, namespace: &str, query: &BlockQuery) -> StoreResult<Vec<Block>> {
        let (onward, order) = if query.newest_first { ("<", "DESC") } else { (">", "ASC") };
        let select = format!(
            "SELECT {COLUMNS} FROM arcrun.matching($1, $2, $3, $4, $5, $6, $7, $8) \
             WHERE $9 IS NULL OR place {onward} $9 ORDER BY place {order} LIMIT $10"
        );
        let arguments = filter(namespace, query).number(query.after.map(signed)).number(signed(query.limit));
        self.connections().read(&select, arguments, read_block).await
    }

    async fn replace_blocks(&self, namespace: &str, query: &BlockQuery, blocks: Vec<Block>) -> StoreResult<()> {
        let removal = (&*query.kind, "delete_matching", filter(namespace, query));
        self.write_blocks(namespace, Some(removal), blocks, true).await
    }

    async fn search_blocks(&self, namespace: &str, query: &BlockQuery, words: &[String]) -> StoreResult<Vec<Block>> {
        let arguments = filter(namespace, query).bytes(hash(&[namespace, &query.kind]));
        let arguments =
            arguments.with(hashed(namespace, &query.kind, words), Type::INT8_ARRAY).number(signed(query.limit));
        self.connections().read(include_str!("search.sql"), arguments, read_block).await
    }

    async fn delete_block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<bool> {
        let removal = (kind, "delete_block", Arguments::default().bytes(hash(&[namespace, kind, id])));
        match self.write_blocks(namespace, Some(removal), Vec::new(), true).await {
            Err(StoreError::NotFound) => Ok(false),
            removed => removed.map(|()| true),
        }
    }
}

impl PostgresStore {
    /// `removal` is a kind, and the call that removes blocks of it first.
    async fn write_blocks(
        &self,
        namespace: &str,
        removal: Option<(&str, &'static str, Arguments)>,
        blocks: Vec<Block>,
        replaces: bool,
    ) -> StoreResult<()> {
        let kinds = removal.iter().map(|(kind, ..)| *kind).chain(blocks.iter().map(|block| &*block.kind));
        let shelves = kinds.map(|kind| short_hash(&[&self.connections().address.schema, namespace, kind])).collect();
        let mut calls = Vec::from_iter(removal.map(|(_, function, arguments)| (function, arguments)));
        calls.extend((!blocks.is_empty()).then(|| ("put_blocks", columns(namespace, &blocks, replaces))));
        self.0.block_writer.write(Write { calls, row: [0; 32], shelves }).await.map(drop)
    }
}

fn filter(namespace: &str, query: &BlockQuery) -> Arguments {
    let narrowed = |name: &String| hash(&[namespace, &query.kind, name]);
    // A page has few blocks and a type has many.
    let page = query.page_name.as_ref().map(narrowed);
    let of_type = query.document_type.as_ref().filter(|_| page.is_none()).map(narrowed);
    Arguments::default()
        .optional((page.is_none() && of_type.is_none()).then(|| hash(&[namespace, &query.kind])))
        .optional(page)
        .optional(of_type)
        .optional(query.document_type.as_deref().filter(|_| page.is_some()))
        .optional(query.tag.as_deref())
        .optional(query.without_tag.as_deref())
        .number(query.created_after)
        .number(query.created_before)
}

/// A list for each column, since a statement takes only so many arguments. The tags and the words of all are one list each.
fn columns(namespace: &str, blocks: &[Block], replaces: bool) -> Arguments {
    let each = || blocks.iter();
    let hashes = |name: fn(&Block) -> &str| each().map(move |block| hash(&[namespace, &block.kind, name(block)]));
    let numbers = |number: fn(&Block) -> i64| Vec::from_iter(each().map(number));
    Arguments::default()
        .with(replaces, Type::BOOL)
        .bytes(namespace)
        .list(hashes(|block| &block.id))
        .list(each().map(|block| hash(&[namespace, &block.kind])))
        .list(hashes(|block| &block.page_name))
        .list(hashes(|block| &block.document_type))
        .list(each().map(|block| &*block.kind))
        .list(each().map(|block| &*block.id))
        .list(each().map(|block| &*block.document_type))
        .list(each().map(|block| &*block.page_name))
        .with(numbers(|block| block.created_at), Type::INT8_ARRAY)
        .list(each().map(|block| Value::from(block.metadata.clone()).to_string()))
        .list(each().map(|block| &*block.content))
        .with(numbers(|block| signed(block.tags.len())), Type::INT8_ARRAY)
        .list(each().flat_map(|block| &block.tags).map(String::as_str))
        .with(numbers(|block| signed(block.words.len())), Type::INT8_ARRAY)
        .with(Vec::from_iter(each().flat_map(|block| hashed(namespace, &block.kind, &block.words))), Type::INT8_ARRAY)
}

/// Each shelf has hashes of its own, so the index of words leads to no other's blocks.
fn hashed(namespace: &str, kind: &str, words: &[String]) -> Vec<i64> {
    words.iter().map(|word| short_hash(&[namespace, kind, word])).collect()
}

fn read_block(row: &Row) -> Result<Block, Fault> {
    let mut block = Block::new(text_at(row, 0)?, text_at(row, 1)?, text_at(row, 2)?);
    (block.document_type, block.page_name) = (text_at(row, 3)?, text_at(row, 4)?);
    (block.created_at, block.order) = (row.try_get(5)?, count_at(row, 6)?);
    block.tags = row.try_get::<_, Vec<Vec<u8>>>(7)?.into_iter().map(text).collect::<Result<_, _>>()?;
    block.metadata = serde_json::from_slice(row.try_get(8)?).map_err(|error| Fault::Damaged(error.to_string()))?;
    Ok(block)
}
