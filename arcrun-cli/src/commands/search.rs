//! `search`.

use arcrun_core::internal::as_text;
use arcrun_core::{Document, DocumentFilter};
use serde_json::json;

use super::context::{Cli, Outcome};
use crate::output::{Response, counted, without_controls};

impl Cli<'_> {
    pub(super) async fn search(&self, query: &str, document_type: Option<String>, limit: usize) -> Outcome {
        let mut filter = DocumentFilter::default();
        filter.document_type = document_type;
        let found = self.engine.documents().search(query, &filter, limit).await?;
        let passage = |block: &Document| {
            without_controls(&format!("── {} ({})\n{}\n\n", block.page_name, block.id, block.content))
        };
        let note = format!(
            "{}, ranked by {}",
            counted(found.documents.len(), "block"),
            as_text(&json!(found.ranking)).replace('_', " ")
        );

        Ok(Response::new(&found, found.documents.iter().map(passage).collect::<String>()).noting([note]))
    }
}
