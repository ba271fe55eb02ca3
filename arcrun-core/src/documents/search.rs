//! Search: by words, and with a model by meaning too.

use serde::Serialize;

use super::{Document, DocumentFilter, Documents, words};
use crate::model::Result;
use crate::store::Block;
use crate::store::block_kinds::DOCUMENT;

/// How far down each ranking is read before the two are merged.
const CANDIDATES: usize = 50;
/// Keeps a first place in one ranking from outweighing good places in both.
const RANK_OFFSET: f64 = 10.0;

/// What a search went by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ranking {
    /// Words alone, since no model is configured.
    Words,
    /// Words and meaning, merged.
    WordsAndMeaning,
}

/// What a search found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SearchResult {
    /// The best first.
    pub documents: Vec<Document>,
    /// What it went by.
    pub ranking: Ranking,
}

/// As every interface reports it.
impl Serialize for SearchResult {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({"blocks": self.documents, "count": self.documents.len(), "ranking": self.ranking})
            .serialize(serializer)
    }
}

impl Documents {
    /// The documents that best fit a query in plain language. No character in it has a special meaning.
    pub async fn search(&self, query: &str, filter: &DocumentFilter, limit: usize) -> Result<SearchResult> {
        let (words, depth) = (words::to_find(query), limit.max(CANDIDATES));
        let mut found = Vec::new();
        if !words.is_empty() {
            found = self.store.search_blocks(&filter.query(filter.kind(), depth), &words).await?;
        }
        let embedder = self.embedder.as_deref().filter(|_| filter.kind() == DOCUMENT);
        if let Some(embedder) = embedder.filter(|_| !words.is_empty()) {
            found = merge([self.nearest(embedder, query, filter, depth).await?, found]);
        }
        let ranking = if embedder.is_some() { Ranking::WordsAndMeaning } else { Ranking::Words };
        Ok(SearchResult { documents: found.into_iter().take(limit).map(Into::into).collect(), ranking })
    }
}

/// Reciprocal rank fusion, which needs no common scale for the two scores.
fn merge(rankings: [Vec<Block>; 2]) -> Vec<Block> {
    let (mut merged, mut places) = (Vec::<(f64, Block)>::new(), std::collections::HashMap::new());
    for (rank, block) in rankings.into_iter().flat_map(|ranking| ranking.into_iter().enumerate()) {
        let place = *places.entry(block.id.clone()).or_insert(merged.len());
        if place == merged.len() {
            merged.push((0.0, block));
        }
        merged[place].0 += 1.0 / (RANK_OFFSET + rank as f64);
    }
    merged.sort_by(|a, b| b.0.total_cmp(&a.0));
    merged.into_iter().map(|(_, block)| block).collect()
}
