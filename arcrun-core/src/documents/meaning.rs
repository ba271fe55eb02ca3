//! Ranks documents by meaning. Each one's vector is a block beside it, made when it is written or first searched.

use std::collections::HashMap;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{DocumentFilter, Documents};
use crate::base::digest;
use crate::model::Result;
use crate::store::block_kinds::{DOCUMENT, VECTOR};
use crate::store::{Block, BlockQuery};

/// The key in a vector's metadata that says of which model and text it was made.
const MADE_OF: &str = "made_of";
const PAGE: usize = 512;

/// Turns texts into vectors that lie close together where the meanings do.
#[async_trait]
pub trait Embedder: Send + Sync + 'static {
    /// Names the model. Vectors that another one made are made anew.
    fn model(&self) -> &str;

    /// A vector of length 1 for each text.
    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>>;
}

impl Documents {
    /// The vector blocks of documents; none without a model.
    pub(super) async fn vectors_of(&self, documents: &[Block]) -> Result<Vec<Block>> {
        let Some(embedder) = self.embedder.as_deref().filter(|_| !documents.is_empty()) else {
            return Ok(Vec::new());
        };
        let vectors = embedder.embed(documents.iter().map(|document| document.content.clone()).collect()).await?;
        let blocks = documents.iter().zip(vectors).map(|(document, vector)| Block {
            document_type: document.document_type.clone(),
            page_name: document.page_name.clone(),
            metadata: [(MADE_OF.into(), made_of(embedder, document).into())].into_iter().collect(),
            ..Block::new(
                VECTOR,
                &document.id,
                BASE64_STANDARD.encode(vector.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>()),
            )
        });
        Ok(blocks.collect())
    }

    pub(super) async fn embed(&self, documents: &[Block]) -> Result<Vec<Block>> {
        let vectors = self.vectors_of(documents).await?;
        futures_util::future::try_join_all(vectors.iter().map(|vector| self.store.put_block(vector.clone()))).await?;
        Ok(vectors)
    }

    /// The `limit` documents nearest to the query, nearest first. It looks at every document that fits the filter.
    pub(super) async fn nearest(
        &self,
        embedder: &dyn Embedder,
        query: &str,
        filter: &DocumentFilter,
        limit: usize,
    ) -> Result<Vec<Block>> {
        let wanted = embedder.embed(vec![query.into()]).await?.pop().unwrap_or_default();
        let mut known = HashMap::new();
        let mut vectors = BlockQuery { document_type: filter.document_type.clone(), ..BlockQuery::new(VECTOR, PAGE) };
        while let Some(page) = self.store.next_blocks(&mut vectors).await? {
            known.extend(
                page.into_iter().map(|vector| (vector.id.clone(), (nearness(&wanted, &vector), vector.metadata))),
            );
        }
        let (mut documents, mut best) = (filter.query(DOCUMENT, PAGE), Vec::new());
        while let Some(page) = self.store.next_blocks(&mut documents).await? {
            let mut stale = Vec::new();
            for document in page {
                match known.get(&document.id).filter(|(_, metadata)| {
                    metadata.get(MADE_OF).is_some_and(|made| *made == made_of(embedder, &document))
                }) {
                    Some((nearness, _)) => best.push((*nearness, document)),
                    None => stale.push(document),
                }
            }
            best.extend(self.embed(&stale).await?.iter().map(|vector| nearness(&wanted, vector)).zip(stale));
            best.sort_by(|a, b| b.0.total_cmp(&a.0));
            best.truncate(limit);
        }
        Ok(best.into_iter().map(|(_, document)| document).collect())
    }
}

fn made_of(embedder: &dyn Embedder, document: &Block) -> String {
    digest::hex(&(embedder.model(), &document.content))
}

fn nearness(wanted: &[f32], vector: &Block) -> f32 {
    let bytes = BASE64_STANDARD.decode(&vector.content).unwrap_or_default();
    bytes.as_chunks().0.iter().zip(wanted).map(|(own, wanted)| f32::from_le_bytes(*own) * wanted).sum()
}
