//! The results that `policy.cache` shares between executions. A fault that outlasts the store's retries is only a miss.

use std::time::Duration;

use crate::base::json::{self, Json};
use crate::base::{digest, time};
use crate::component::ParameterKind;
use crate::files::Holder;
use crate::journal::{Attempt, Origin, Program};
use crate::plan::Node;
use crate::runtime::Runtime;
use crate::store::block_kinds::CACHED_RESULT;
use crate::store::{Block, Store};

/// The fingerprint, and what else decides the result: a child's version, the folder of a path, and the trust, since an
/// agent's workflow must not get what took a credential that it could not use.
pub(super) fn key(origin: &Origin, program: &Program, node: &Node, attempt: &Attempt) -> String {
    let mut kinds = node.binding().into_iter().flat_map(|binding| binding.kinds.values());
    let folder = kinds.any(|kind| *kind == ParameterKind::Path).then_some(&*origin.folder);
    let child = attempt.child.as_ref().map(|child| &child.version);
    digest::hex(&(&attempt.fingerprint, child, folder, program.sources.workflow.author))
}

pub(super) async fn get(store: &Store, key: &str, keeps_for: Duration) -> Option<Json> {
    let found = store.block(CACHED_RESULT, key).await;
    let block = found.inspect_err(|fault| tracing::warn!(%fault, "the cache cannot be read")).ok()??;
    let is_fresh = time::now() < time::after(block.created_at, keeps_for);
    is_fresh.then(|| json::parse_unchecked(block.content.as_bytes()).ok())?
}

pub(super) async fn put(runtime: &Runtime, key: &str, output: &Json, keeps_for: Duration) {
    let block = Block::new(CACHED_RESULT, key, String::from_utf8_lossy(output.text()));
    let expires_at = time::after(block.created_at, keeps_for);

    let written = async {
        runtime.files().hold(&[output], &Holder::until(key, expires_at)).await?;
        runtime.store.put_block(block.expiring_at(expires_at)).await
    };
    if let Err(fault) = written.await {
        tracing::warn!(%fault, "the cache cannot be written");
    }
}
