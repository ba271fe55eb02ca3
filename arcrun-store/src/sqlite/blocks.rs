//! Blocks in SQLite.

use std::sync::Arc;

use arcrun_core::async_trait;
use arcrun_core::store::{Block, BlockQuery, BlockStore, StoreResult};
use rusqlite::types::{FromSqlError, Value as Sql};
use rusqlite::{Row, params, params_from_iter};
use serde_json::Value;

use super::db::{Db, signed};
use super::fault::Fault;
use super::store::SqliteStore;

const COLUMNS: &str = "kind, id, content, document_type, page_name, created_at, place, tags, metadata";

#[async_trait]
impl BlockStore for SqliteStore {
    async fn insert_block(&self, namespace: &str, block: Block) -> StoreResult<Option<Block>> {
        let namespace = namespace.to_owned();
        self.write(move |db| match db.blocks(&Filter::named(&namespace, &block.kind, &block.id), "")?.pop() {
            None => db.put_block(&namespace, block).map(|()| None),
            existing => Ok(existing),
        })
        .await
    }

    async fn put_block(&self, namespace: &str, block: Block) -> StoreResult<()> {
        let namespace = namespace.to_owned();
        self.write(move |db| db.put_block(&namespace, block)).await
    }

    async fn block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<Option<Block>> {
        let filter = Filter::named(namespace, kind, id);
        self.look_up(move |db| Ok(db.blocks(&filter, "")?.pop())).await
    }

    async fn blocks(&self, namespace: &str, query: &BlockQuery) -> StoreResult<Vec<Block>> {
        let (onward, order) = if query.newest_first { ("place < ?", "DESC") } else { ("place > ?", "ASC") };
        let mut filter = Filter::of(namespace, query).and(onward, query.after.map(signed));
        filter.values.push(signed(query.limit).into());
        let is_unfiltered = query.tag.is_none() && query.without_tag.is_none();
        // Most stores have no block at all of several kinds that are listed for each run.
        if is_unfiltered && query.page_name.is_none() && !self.has_kind(namespace, &query.kind).await? {
            return Ok(Vec::new());
        }
        let list = move |db: &Db| db.blocks(&filter, &format!("ORDER BY place {order} LIMIT ?"));
        // Users' documents are the only blocks that are listed by tag, and their pages can be long.
        let is_short = query.page_name.is_some() && is_unfiltered;
        if is_short { self.look_up(list).await } else { self.read(list).await }
    }

    async fn replace_blocks(&self, namespace: &str, query: &BlockQuery, blocks: Vec<Block>) -> StoreResult<()> {
        let (filter, namespace) = (Filter::of(namespace, query), namespace.to_owned());
        self.write(move |db| {
            db.delete_blocks(&filter)?;
            blocks.into_iter().try_for_each(|block| db.put_block(&namespace, block))
        })
        .await
    }

    async fn search_blocks(&self, namespace: &str, query: &BlockQuery, words: &[String]) -> StoreResult<Vec<Block>> {
        // Quoted, so that no word is taken for an operator.
        let any_word =
            words.iter().map(|word| format!("\"{}\"", word.replace('"', ""))).collect::<Vec<_>>().join(" OR ");
        let Filter { sql, mut values } = Filter::of(namespace, query).and("block_words MATCH ?", Some(any_word));
        values.push(signed(query.limit).into());
        let select = format!(
            "SELECT {COLUMNS} FROM block_words CROSS JOIN blocks ON place = block_words.rowid WHERE {sql} ORDER BY rank, place LIMIT ?"
        );
        self.read(move |db| db.all(&select, params_from_iter(values), read_block)).await
    }

    async fn delete_block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<bool> {
        let filter = Filter::named(namespace, kind, id);
        self.write(move |db| db.delete_blocks(&filter)).await
    }

    fn unsynced(&self) -> Option<Arc<dyn BlockStore>> {
        Some(Arc::new(self.without_syncs()))
    }
}

impl SqliteStore {
    async fn has_kind(&self, namespace: &str, kind: &str) -> StoreResult<bool> {
        let (select, names) =
            ("SELECT 1 FROM blocks WHERE namespace = ? AND kind = ? LIMIT 1", [namespace, kind].map(String::from));
        self.look_up(move |db| Ok(db.one(select, names, |_| Ok(()))?.is_some())).await
    }
}

/// A `WHERE` clause with only the conditions that apply, so that SQLite can choose its index.
struct Filter {
    sql: String,
    values: Vec<Sql>,
}

impl Filter {
    fn named(namespace: &str, kind: &str, id: &str) -> Self {
        Self::of(namespace, &BlockQuery::new(kind, 1)).and("id = ?", Some(id.to_owned()))
    }

    fn of(namespace: &str, query: &BlockQuery) -> Self {
        // A page has few blocks and a type has many, so the `+` keeps SQLite off the index of types.
        let of_type = if query.page_name.is_some() { "+document_type = ?" } else { "document_type = ?" };
        Self {
            sql: "namespace = ? AND kind = ?".into(),
            values: vec![namespace.to_owned().into(), query.kind.clone().into()],
        }
        .and(of_type, query.document_type.clone())
        .and("page_name = ?", query.page_name.clone())
        .and("? IN (SELECT value FROM json_each(tags))", query.tag.clone())
        .and("? NOT IN (SELECT value FROM json_each(tags))", query.without_tag.clone())
        .and("created_at > ?", query.created_after)
        .and("created_at < ?", query.created_before)
    }

    fn and(mut self, condition: &str, value: Option<impl Into<Sql>>) -> Self {
        if let Some(value) = value {
            self.sql += &format!(" AND {condition}");
            self.values.push(value.into());
        }
        self
    }
}

impl Db {
    fn blocks(&self, filter: &Filter, tail: &str) -> Result<Vec<Block>, Fault> {
        self.all(
            &format!("SELECT {COLUMNS} FROM blocks WHERE {} {tail}", filter.sql),
            params_from_iter(&filter.values),
            read_block,
        )
    }

    fn put_block(&self, namespace: &str, block: Block) -> Result<(), Fault> {
        let Block { kind, id, document_type, page_name, created_at, tags, metadata, content, words, .. } = block;
        let (tags, metadata) = (Value::from(tags).to_string(), Value::from(metadata).to_string());
        let values = params![namespace, kind, id, document_type, page_name, created_at, tags, metadata, content];
        let insert = "INSERT INTO blocks (namespace, kind, id, document_type, page_name, created_at, tags, metadata, content) \
                      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        let mut place = (self.sql.prepare_cached(insert)?.execute(values)? == 1).then(|| self.sql.last_insert_rowid());
        if place.is_none() {
            let update = "UPDATE blocks SET document_type = ?4, page_name = ?5, created_at = ?6, tags = ?7, metadata = ?8, \
                          content = ?9 WHERE namespace = ?1 AND kind = ?2 AND id = ?3 RETURNING place";
            place = self.one(update, values, |row| row.get(0))?;
            self.execute("DELETE FROM block_words WHERE rowid = ?", [place])?;
        }
        if words.is_empty() {
            return Ok(());
        }
        self.execute("INSERT INTO block_words (rowid, words) VALUES (?, ?)", params![place, words.join(" ")])
    }

    /// Says whether there were any.
    fn delete_blocks(&self, filter: &Filter) -> Result<bool, Fault> {
        let delete = format!("DELETE FROM blocks WHERE {} RETURNING place", filter.sql);
        let places: Vec<i64> = self.all(&delete, params_from_iter(&filter.values), |row| row.get(0))?;
        places.iter().try_for_each(|place| self.execute("DELETE FROM block_words WHERE rowid = ?", [place]))?;
        Ok(!places.is_empty())
    }
}

fn read_block(row: &Row<'_>) -> rusqlite::Result<Block> {
    let text = |column| row.get::<_, String>(column);
    let not_json = |error: serde_json::Error| FromSqlError::Other(error.into());
    let mut block = Block::new(text(0)?, text(1)?, text(2)?);
    (block.document_type, block.page_name, block.created_at) = (text(3)?, text(4)?, row.get(5)?);
    block.order = row.get::<_, i64>(6)?.unsigned_abs();
    block.tags = serde_json::from_str(&text(7)?).map_err(not_json)?;
    block.metadata = serde_json::from_str(&text(8)?).map_err(not_json)?;
    Ok(block)
}
