//! Users' documents: blocks that workflows write, list and search.
//!
//! They have a kind of block to themselves, so nothing here can reach a workflow, a component or a credential.

mod feedback;
mod meaning;
mod rank;
mod search;
mod sources;
mod words;

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use feedback::{Feedback, IssueType};
pub use meaning::Embedder;
pub use rank::rank;
pub(crate) use rank::rank_fitting;
pub use search::{Ranking, SearchResult};

use crate::base::{digest, time};
use crate::model::{Error, ErrorKind, Listing, Page, Result};
use crate::store::block_kinds::{DOCUMENT, FEEDBACK, TELEMETRY, VECTOR};
use crate::store::{Block, BlockQuery, Store};
use crate::telemetry::Telemetry;

/// The types that the engine writes, and that workflows only read. Each is a kind of block too, so that only a list or a
/// search that names the type finds them.
const READ_ONLY_TYPES: [&str; 2] = [FEEDBACK, TELEMETRY];

/// The documents of one namespace.
#[derive(Clone)]
pub struct Documents {
    store: Store,
    embedder: Option<Arc<dyn Embedder>>,
    telemetry: Arc<Telemetry>,
}

/// A stored piece of text.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Document {
    /// Its id.
    pub id: String,
    /// What sort of thing it is, such as `note`.
    #[serde(rename = "type")]
    pub document_type: String,
    /// What it belongs to, such as the file that it was cut from.
    pub page_name: String,
    /// Its text.
    pub content: String,
    /// Its labels.
    #[serde(rename = "tags_json")]
    pub tags: Vec<String>,
    /// Further facts.
    #[serde(rename = "metadata_json")]
    pub metadata: Map<String, Value>,
    /// When it was made, in RFC 3339.
    pub created_at: String,
}

/// The parts of a [`Document`] to set. Those that are `None` stay as they are, or empty.
#[derive(Debug, Clone, Default, Deserialize)]
#[non_exhaustive]
pub struct DocumentChange {
    /// Its type; `note` for a new one by default.
    #[serde(rename = "type")]
    pub document_type: Option<String>,
    /// Its page.
    pub page_name: Option<String>,
    /// Its text.
    pub content: Option<String>,
    /// All its labels.
    #[serde(rename = "tags_json")]
    pub tags: Option<Vec<String>>,
    /// All its further facts.
    #[serde(rename = "metadata_json")]
    pub metadata: Option<Map<String, Value>>,
}

/// Which documents to list or search.
#[derive(Debug, Clone, Default, Deserialize)]
#[non_exhaustive]
pub struct DocumentFilter {
    /// Only of this type.
    #[serde(rename = "type")]
    pub document_type: Option<String>,
    /// Only of this page.
    pub page_name: Option<String>,
    /// Only with this label.
    pub tag: Option<String>,
    /// Only without this label.
    pub without_tag: Option<String>,
    /// Only those made later than this.
    #[serde(skip)]
    pub created_after: Option<SystemTime>,
}

impl Documents {
    pub(crate) fn new(store: Store, embedder: Option<Arc<dyn Embedder>>, telemetry: Arc<Telemetry>) -> Self {
        Self { store, embedder, telemetry }
    }

    /// Stores a new document. If the id is taken, the one that has it stands and is given back, so a repeat is harmless.
    pub async fn create(&self, id: &str, parts: DocumentChange) -> Result<Document> {
        let block = parts.applied_to(blank(id))?;
        match self.store.insert_block(block.clone()).await? {
            Some(standing) => Ok(standing.into()),
            None => self.embed(std::slice::from_ref(&block)).await.map(|_| block.into()),
        }
    }

    /// Changes parts of a document.
    pub async fn patch(&self, id: &str, change: DocumentChange) -> Result<Document> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("there is no block `{id}`"),
                "take the id from `kbdb_get` or `kbdb_search`",
            )
        };
        let block = change.applied_to(self.writable(id).await?.ok_or_else(missing)?)?;
        self.store.put_block(block.clone()).await?;
        self.embed(std::slice::from_ref(&block)).await.map(|_| block.into())
    }

    /// Removes a document, and says whether there was one.
    pub async fn delete(&self, id: &str) -> Result<bool> {
        self.writable(id).await?;
        self.store.delete_block(VECTOR, id).await?;
        Ok(self.store.delete_block(DOCUMENT, id).await?)
    }

    /// Replaces, in one step, the documents of a type whose page is `source`. Each one's id follows from its place.
    pub async fn ingest(&self, document_type: &str, source: &str, chunks: Vec<DocumentChange>) -> Result<()> {
        check_writable(document_type)?;
        let (document_type, page_name) = (Some(String::from(document_type)), Some(String::from(source)));
        let blocks = chunks.into_iter().enumerate().map(|(index, chunk)| {
            let placed = DocumentChange { document_type: document_type.clone(), page_name: page_name.clone(), ..chunk };
            placed.applied_to(blank(&digest::hex(&(&document_type, source, index))))
        });
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        let filter = DocumentFilter { document_type, page_name, ..DocumentFilter::default() };
        let vectors = self.vectors_of(&blocks).await?;
        self.store.replace_blocks(&filter.query(DOCUMENT, 0), blocks).await?;
        Ok(self.store.replace_blocks(&filter.query(VECTOR, 0), vectors).await?)
    }

    /// The document with this id.
    pub async fn get(&self, id: &str) -> Result<Option<Document>> {
        Ok(self.block(id).await?.map(Into::into))
    }

    /// Documents, oldest first.
    pub async fn list(&self, filter: &DocumentFilter, page: Page) -> Result<Listing<Document>> {
        if filter.kind() == TELEMETRY {
            self.telemetry.flush().await;
        }
        let query = BlockQuery { after: page.position()?, ..filter.query(filter.kind(), page.limit + 1) };
        Ok(page.cut(self.store.blocks(&query).await?, |block| block.order).map(Into::into))
    }

    /// The telemetry of one API key, newest first.
    pub(crate) async fn telemetry_of(&self, key_id: &str, page: Page) -> Result<Listing<Document>> {
        self.telemetry.flush().await;
        let query = BlockQuery {
            page_name: Some(key_id.into()),
            newest_first: true,
            after: page.position()?,
            ..BlockQuery::new(TELEMETRY, page.limit + 1)
        };
        Ok(page.cut(self.store.blocks(&query).await?, |block| block.order).map(Into::into))
    }

    async fn block(&self, id: &str) -> Result<Option<Block>> {
        for kind in [DOCUMENT, FEEDBACK, TELEMETRY] {
            if let Some(block) = self.store.block(kind, id).await? {
                return Ok(Some(block));
            }
        }
        Ok(None)
    }

    async fn writable(&self, id: &str) -> Result<Option<Block>> {
        let block = self.block(id).await?;
        block.iter().try_for_each(|block| check_writable(&block.document_type)).map(|()| block)
    }
}

impl std::fmt::Debug for Documents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Documents").field("namespace", self.store.namespace()).finish_non_exhaustive()
    }
}

fn blank(id: &str) -> Block {
    Block { document_type: "note".into(), ..Block::new(DOCUMENT, id, "") }
}

fn check_writable(document_type: &str) -> Result<()> {
    if READ_ONLY_TYPES.contains(&document_type) {
        return Err(Error::new(
            ErrorKind::Forbidden,
            format!("blocks of the type `{document_type}` can only be read"),
            "choose another type",
        ));
    }
    Ok(())
}

/// What a search finds a block by. A store need not give that back, so a copy of one works it out again.
pub fn words_of(block: &Block) -> Vec<String> {
    match &*block.kind {
        DOCUMENT => [&block.content, &block.page_name]
            .into_iter()
            .chain(&block.tags)
            .flat_map(|text| words::to_index(text))
            .collect(),
        FEEDBACK => words::to_index(&block.content),
        _ => Vec::new(),
    }
}

impl DocumentChange {
    fn applied_to(self, block: Block) -> Result<Block> {
        let mut block = Block {
            document_type: self.document_type.unwrap_or(block.document_type),
            page_name: self.page_name.unwrap_or(block.page_name),
            content: self.content.unwrap_or(block.content),
            tags: self.tags.unwrap_or(block.tags),
            metadata: self.metadata.unwrap_or(block.metadata),
            ..block
        };
        block.words = words_of(&block);
        check_writable(&block.document_type).map(|()| block)
    }
}

impl DocumentFilter {
    fn kind(&self) -> &str {
        self.document_type.as_deref().filter(|wanted| READ_ONLY_TYPES.contains(wanted)).unwrap_or(DOCUMENT)
    }

    fn query(&self, kind: &str, limit: usize) -> BlockQuery {
        let Self { document_type, page_name, tag, without_tag, created_after } = self.clone();
        let created_after = created_after.map(time::millis_of);
        BlockQuery { document_type, page_name, tag, without_tag, created_after, ..BlockQuery::new(kind, limit) }
    }
}

impl From<Block> for Document {
    fn from(block: Block) -> Self {
        let Block { id, document_type, page_name, content, tags, metadata, created_at, .. } = block;
        Self { id, document_type, page_name, content, tags, metadata, created_at: time::rfc3339(created_at) }
    }
}
