//! The version at which each source was ingested, so that a workflow can skip what has not changed.

use super::Documents;
use crate::base::digest;
use crate::model::Result;
use crate::store::block_kinds::SOURCE_VERSION;
use crate::store::{Block, BlockQuery};

impl Documents {
    /// Notes the version of a source's documents of a type. `None` forgets it.
    #[doc(hidden)]
    pub async fn set_source_version(&self, document_type: &str, source: &str, version: Option<&str>) -> Result<()> {
        let id = digest::hex(&(document_type, source));
        let Some(version) = version else { return Ok(self.store.delete_block(SOURCE_VERSION, &id).await.map(drop)?) };
        let (document_type, page_name) = (document_type.into(), source.into());
        Ok(self.store.put_block(Block { document_type, page_name, ..Block::new(SOURCE_VERSION, id, version) }).await?)
    }

    /// Each source that has a version, with that version.
    #[doc(hidden)]
    pub async fn source_versions(&self, document_type: &str) -> Result<Vec<(String, String)>> {
        let mut query =
            BlockQuery { document_type: Some(document_type.into()), ..BlockQuery::new(SOURCE_VERSION, 1_000) };
        let mut versions = Vec::new();
        while let Some(blocks) = self.store.next_blocks(&mut query).await? {
            versions.extend(blocks.into_iter().map(|block| (block.page_name, block.content)));
        }
        Ok(versions)
    }
}
