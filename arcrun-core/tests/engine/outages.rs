//! A store that is away for a while fails no step, whatever the step was reading from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use arcrun_core::store::{Block, BlockQuery, BlockStore, MemoryStore, StoreError, StoreResult};
use arcrun_core::{
    Component, ComponentKind, Contract, Credential, Definition, Effect, Result, Resume, Status, async_trait,
    component_fn,
};
use arcrun_store::EncryptedCredentials;
use serde_json::{Value, json};

use crate::support::*;

/// Once it is flaky, it refuses every other call.
#[derive(Clone, Default)]
struct FlakyBlocks {
    inner: MemoryStore,
    is_flaky: Arc<AtomicBool>,
    has_refused: Arc<AtomicBool>,
}

impl FlakyBlocks {
    fn reach(&self) -> StoreResult<&MemoryStore> {
        let refuses = self.is_flaky.load(SeqCst) && !self.has_refused.fetch_not(SeqCst);
        if refuses { Err(StoreError::Unavailable("the line dropped".into())) } else { Ok(&self.inner) }
    }
}

#[async_trait]
impl BlockStore for FlakyBlocks {
    async fn insert_block(&self, namespace: &str, block: Block) -> StoreResult<Option<Block>> {
        self.reach()?.insert_block(namespace, block).await
    }

    async fn put_block(&self, namespace: &str, block: Block) -> StoreResult<()> {
        self.reach()?.put_block(namespace, block).await
    }

    async fn block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<Option<Block>> {
        self.reach()?.block(namespace, kind, id).await
    }

    async fn blocks(&self, namespace: &str, query: &BlockQuery) -> StoreResult<Vec<Block>> {
        self.reach()?.blocks(namespace, query).await
    }

    async fn replace_blocks(&self, namespace: &str, query: &BlockQuery, blocks: Vec<Block>) -> StoreResult<()> {
        self.reach()?.replace_blocks(namespace, query, blocks).await
    }

    async fn search_blocks(&self, namespace: &str, query: &BlockQuery, words: &[String]) -> StoreResult<Vec<Block>> {
        self.reach()?.search_blocks(namespace, query, words).await
    }

    async fn delete_block(&self, namespace: &str, kind: &str, id: &str) -> StoreResult<bool> {
        self.reach()?.delete_block(namespace, kind, id).await
    }
}

/// Its components give the size of their attachment.
struct Sizes;

#[async_trait]
impl ComponentKind for Sizes {
    fn name(&self) -> &str {
        "sizes"
    }

    fn contract(&self, _: &Definition) -> Result<Contract> {
        Ok(Contract::new("size", "1", Effect::Read))
    }

    async fn build(&self, definition: &Definition, attachment: Option<Vec<u8>>) -> Result<Box<dyn Component>> {
        let size = attachment.unwrap().len();
        Ok(Box::new(component_fn(self.contract(definition)?, move |_: Value, _| async move { Ok(size) })))
    }
}

#[tokio::test(start_paused = true)]
async fn no_step_fails_for_a_fault_of_the_block_store() {
    let (calls, blocks, folder) = (Calls::default(), FlakyBlocks::default(), tempfile::tempdir().unwrap());
    let engine = || {
        let credentials = EncryptedCredentials::new(blocks.clone(), folder.path().join("key"));
        let builder = calls.builder().stores(Arc::new(blocks.inner.clone()), Arc::new(blocks.clone()));
        builder.credentials(credentials).component_kind(Sizes).telemetry(false).build().unwrap()
    };
    let first = engine();
    first.set_credential(Credential::new("token", "a secret value")).await.unwrap();
    first.publish("sizes", json!({}), Some(vec![0; 3])).await.unwrap();
    first.push("{name: child, flow: [input >> PIPE >> done]}").await.unwrap();
    let config = json!({
        "signed": {"token": "{{credential.token}}", "policy": {"cache": "1h"}},
        "size": {"component": "size"},
        "write": {"component": "kbdb_create_block", "content": "tea"},
        "search": {"component": "kbdb_search", "query": "tea"},
        "chosen": {"component": "trigger_workflow", "workflow_name": "{{input.child}}"},
    });
    let names = ["user_fill_up", "signed", "size", "write", "search", "chosen"];
    let flow: Vec<_> = names.windows(2).map(|pair| pair.join(" >> ON_SUCCESS >> ")).collect();
    let flow = workflow(&flow.iter().map(String::as_str).collect::<Vec<_>>(), config);
    first.run(run(&flow).input(json!({"child": "child"}))).await.unwrap();

    // The outage begins once the answer is taken, so that only the steps meet it.
    let second = engine();
    let handle = second.start(Resume::new("x").data(1)).await.unwrap();
    blocks.is_flaky.store(true, SeqCst);
    let execution = handle.wait().await.unwrap();
    assert_eq!((execution.status, execution.failures), (Status::Succeeded, vec![]));
    assert_eq!((calls.all().len(), &calls.all()[0].parameters["token"]), (1, &json!("a secret value")));
    assert_eq!(second.step("x", "size").await.unwrap().output["data"], 3);
}
