//! Lost replies, crashes, and servers that cannot write.

use std::fmt::Debug;

use arcrun_core::store::{Block, BlockQuery, BlockStore, CheckpointStore, Message, Range, StoreError, StoreResult};

use crate::proxy::Proxy;
use crate::samples::{LEASE, any_work, commit, connect, heads, new, newest, queued};
use crate::server::Server;

fn assert_unavailable<T: Debug>(result: StoreResult<T>, cause: &str) {
    assert!(matches!(&result, Err(StoreError::Unavailable(text)) if text.contains(cause)), "{result:?}");
}

/// With one loss the store repeats the call, and with two its caller has to.
async fn despite<T: Debug>(losses: usize, proxy: &Proxy, call: impl AsyncFn() -> StoreResult<T>) -> T {
    let lost_before = proxy.lost();
    proxy.lose_replies("", losses);
    if losses > 1 {
        assert_unavailable(call().await, "");
    }
    let value = call().await.unwrap();
    assert_eq!(proxy.lost(), lost_before + losses);
    value
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_lost_reply_loses_nothing_and_records_nothing_twice() {
    for losses in [1, 2] {
        let server = Server::start();
        let proxy = Proxy::start(server.port());
        let store = connect(&proxy.url()).await;

        let first = despite(losses, &proxy, async || store.create(new("x")).await).await;
        let post = async || store.post(&first.key, "a", Message::new("m", "stamp", "body")).await;
        assert_eq!(despite(losses, &proxy, post).await, "stamp");
        assert_eq!(store.inbox(&first).await.unwrap().len(), 1);

        let mut reading = commit(1, &["b", "c"]);
        reading.consumed.push("m".into());
        despite(losses, &proxy, async || store.commit(&first, reading.clone()).await).await;
        assert_eq!(heads(&store, &first).await, ["first", "b", "c"]);
        despite(losses, &proxy, async || store.release(&first).await).await;

        let second = despite(losses, &proxy, async || store.claim(&first.key, LEASE).await).await;
        assert_eq!(store.claim(&first.key, LEASE).await, Err(StoreError::Owned), "only the repeat shares the claim");
        despite(losses, &proxy, async || store.delete(&second).await).await;
        assert_eq!(store.list(&newest(10)).await, Ok(Vec::new()));

        for id in ["one", "two"] {
            store.create(queued(id)).await.unwrap();
        }
        let adopted = despite(losses, &proxy, async || store.claim_due(&any_work(), LEASE).await).await;
        assert_eq!(adopted.unwrap().key.id, "one");
        assert_eq!(store.count_due("default").await, Ok(1));
    }
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_write_of_blocks_that_the_store_repeats_answers_as_the_first_did() {
    let server = Server::start();
    let proxy = Proxy::start(server.port());
    let store = connect(&proxy.url()).await;
    let (block, all) = (Block::new("note", "x", "text"), BlockQuery::new("note", 10));

    assert_eq!(despite(1, &proxy, async || store.insert_block("", block.clone()).await).await, None);
    despite(1, &proxy, async || store.replace_blocks("", &all, vec![block.clone()]).await).await;
    assert_eq!(store.blocks("", &all).await.unwrap().iter().map(|block| block.order).collect::<Vec<_>>(), [2]);
    assert!(despite(1, &proxy, async || store.delete_block("", "note", "x").await).await);
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_server_with_aof_is_killed_and_has_everything_when_it_is_back() {
    let mut server = Server::start_with_aof();
    let store = connect(&server.url()).await;
    let claim = store.create(new("x")).await.unwrap();
    store.commit(&claim, commit(1, &["b"])).await.unwrap();
    store.post(&claim.key, "a", Message::new("m", "stamp", "body")).await.unwrap();
    store.create(queued("waiting")).await.unwrap();
    store.put_block("default", Block::new("note", "x", "text")).await.unwrap();
    let entries = store.list(&newest(10)).await.unwrap();

    server.kill();
    assert_unavailable(store.commit(&claim, commit(2, &["c"])).await, "refused");
    server.restart();
    assert_eq!(store.list(&newest(10)).await, Ok(entries));
    store.commit(&claim, commit(2, &["c"])).await.unwrap();

    // This time the store learns of the crash only from its next call.
    server.restart();
    assert_eq!(heads(&store, &claim).await, ["first", "b", "c"]);
    assert_eq!(store.inbox(&claim).await, Ok(vec![Message::new("m", "stamp", "body")]));
    assert_eq!(store.claim_due(&any_work(), LEASE).await.unwrap().unwrap().key.id, "waiting");
    assert_eq!(store.block("default", "note", "x").await.unwrap().unwrap().content, "text");
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_token_that_the_server_lost_is_not_given_to_another_owner() {
    let mut server = Server::start();
    let store = connect(&server.url()).await;
    let key = store.create(queued("x")).await.unwrap().key;
    assert_eq!(server.command(&["SAVE"]), "OK");
    let forgotten = store.claim(&key, LEASE).await.unwrap();

    server.restart();
    let current = store.claim(&key, LEASE).await.unwrap();
    assert_eq!(store.commit(&forgotten, commit(1, &["late"])).await, Err(StoreError::Fenced));
    store.commit(&current, commit(1, &["b"])).await.unwrap();
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn a_server_that_cannot_write_is_a_passing_fault_and_writes_nothing() {
    let (server, primary) = (Server::start(), Server::start_with(&["--requirepass", "no replicas"]));
    let store = connect(&server.url()).await;
    let claim = store.create(new("x")).await.unwrap();
    let primary_port = primary.port().to_string();
    let faults: [(&str, &[&str], &[&str]); 3] = [
        ("OOM", &["CONFIG", "SET", "maxmemory", "1"], &["CONFIG", "SET", "maxmemory", "0"]),
        ("ReadOnly", &["REPLICAOF", "127.0.0.1", &primary_port], &["REPLICAOF", "NO", "ONE"]),
        (
            "NOREPLICAS",
            &["CONFIG", "SET", "min-replicas-to-write", "1"],
            &["CONFIG", "SET", "min-replicas-to-write", "0"],
        ),
    ];
    for (length, (cause, begin, end)) in (1..).zip(faults) {
        assert_eq!(server.command(begin), "OK");
        assert_unavailable(store.commit(&claim, commit(length, &[cause])).await, cause);
        assert_eq!(store.entry(&claim.key).await.unwrap().length, length);
        assert_eq!(server.command(end), "OK");
        store.commit(&claim, commit(length, &[cause])).await.unwrap();
    }

    server.command(&["CONFIG", "SET", "maxmemory", "1"]);
    store.release(&claim).await.unwrap();
    store.delete(&store.claim(&claim.key, LEASE).await.unwrap()).await.expect("a full server can be pruned");
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn an_evicted_key_harms_only_its_own_execution() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    let evict = |pattern| assert_eq!(server.command(&["DEL", &server.command(&["KEYS", pattern])]), "1");
    for id in ["x", "y"] {
        store.create(queued(id)).await.unwrap();
    }
    evict("*:entry:x");
    evict("*:journal:y");
    assert_eq!(store.list(&newest(10)).await.unwrap().len(), 1);
    let claim = store.claim_due(&any_work(), LEASE).await.unwrap().unwrap();
    assert_eq!(claim.key.id, "y");
    assert!(matches!(store.load(&claim.key, "a", Range::new(0, 1)).await, Err(StoreError::Damaged(_))));
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn an_execution_that_lost_any_key_is_damaged_until_it_is_removed() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    for lost in ["entry", "journal", "stamps", "unread", "bodies"] {
        let mut first = new(lost);
        first.first.summary = "summary".into();
        let claim = store.create(first.clone()).await.unwrap();
        store.release(&claim).await.unwrap();
        store.post(&claim.key, &claim.incarnation, Message::new("m", "stamp", "body")).await.unwrap();
        assert_eq!(server.command(&["DEL", &server.command(&["KEYS", &format!("*:{lost}:{lost}")])]), "1");

        assert!(store.entry(&claim.key).await.unwrap().summary.is_empty(), "{lost}: no summary means damage");
        let mut another = first;
        another.incarnation = "another".into();
        assert_eq!(store.create(another.clone()).await, Err(StoreError::Exists), "{lost}");
        store.delete(&store.claim(&claim.key, LEASE).await.unwrap()).await.unwrap();
        store.create(another).await.unwrap();
        assert!(!store.entry(&claim.key).await.unwrap().summary.is_empty(), "{lost}");
    }
    assert_eq!(store.list(&newest(10)).await.unwrap().len(), 5);
}
