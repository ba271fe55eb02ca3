//! A copy between any two kinds of store holds all that the first did.

use std::time::Duration;

use arcrun_core::ErrorKind;
use arcrun_core::store::{Block, BlockStore, CheckpointStore, EntryQuery, Key, Message, NewExecution, StoreError};
use arcrun_store::{PostgresStore, RedisStore, SqliteStore, contract, copy};

use crate::redis_server::{Cluster, Server};
use crate::server::Postgres;

const LEASE: Duration = Duration::from_secs(600);
const NAMESPACES: [&str; 2] = ["1:odd\0 * [a]", "default"];

/// Claimed twice, with a message that is read and two that are not.
async fn add_execution(store: &SqliteStore, namespace: &str, id: usize) {
    let mut new = NewExecution::default();
    (new.key, new.incarnation) = (Key::new(namespace, id.to_string()), "a".into());
    let mut commit = new.first.clone();
    let claim = store.claim(&store.create(new).await.unwrap().key, LEASE).await.unwrap();
    for id in ["read", "z", "a"] {
        store.post(&claim.key, "a", Message::new(id, "first", "body")).await.unwrap();
    }
    commit.records = vec![arcrun_core::store::Record::new("head", vec![0xff; 3_000 * id]); id];
    commit.consumed.push("read".into());
    store.commit(&claim, commit).await.unwrap();
    store.renew(&claim, Duration::ZERO).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and redis-server: run scripts/test"]
async fn a_store_comes_back_whole_through_every_kind() {
    let (folder, postgres, redis, cluster) =
        (tempfile::tempdir().unwrap(), Postgres::start(), Server::start(), Cluster::start());
    let [first, last] = ["first.db", "last.db"].map(|name| folder.path().join(name).display().to_string());
    let original = SqliteStore::open(&first).unwrap();
    contract::check_block_store(&original).await;
    for id in 0..50 {
        add_execution(&original, NAMESPACES[id % 2], id).await;
    }
    let mut copies = Vec::new();
    for pair in [first, postgres.url.clone(), redis.url(), cluster.url(), last.clone()].windows(2) {
        copies.push(copy(&pair[0], &pair[1]).await.unwrap());
    }
    assert!(copies.iter().all(|copied| *copied == copies[0]));
    assert_eq!((copies[0].executions, copies[0].records, copies[0].blocks > 64), (50, 49 * 25, true));

    let (returned, mut query) = (SqliteStore::open(&last).unwrap(), EntryQuery::default());
    (query.namespace, query.limit) = (NAMESPACES[0].into(), 100);
    let entries = returned.list(&query).await.unwrap();
    assert_eq!((entries.len(), &entries), (25, &original.list(&query).await.unwrap()));
    let claim = returned.claim(&entries[0].key, LEASE).await.unwrap();
    let unread = Vec::from_iter(returned.inbox(&claim).await.unwrap().into_iter().map(|message| message.id));
    assert_eq!((claim.token, unread), (3, vec!["z".into(), "a".into()]));
    assert_eq!(returned.post(&claim.key, "a", Message::new("read", "second", "")).await.unwrap(), "first");
}

#[tokio::test]
async fn only_a_quiet_store_is_copied_and_only_to_an_empty_one() {
    let folder = tempfile::tempdir().unwrap();
    let [from, to] = ["from.db", "to.db"].map(|name| folder.path().join(name).display().to_string());
    let refusal = async |to: &str| copy(&from, to).await.map(drop).map_err(|error| error.kind());
    assert_eq!(refusal(&to).await, Err(ErrorKind::NotFound));
    let store = SqliteStore::open(&from).unwrap();
    add_execution(&store, "default", 1).await;
    let claim = store.claim(&Key::new("default", "1"), LEASE).await.unwrap();
    assert_eq!(refusal(&to).await, Err(ErrorKind::Conflict));
    assert!(!folder.path().join("to.db").exists());

    store.renew(&claim, Duration::ZERO).await.unwrap();
    assert_eq!([refusal("memory:").await, refusal(&from).await], [Err(ErrorKind::Invalid), Err(ErrorKind::Conflict)]);
    assert_eq!([refusal(&to).await, refusal(&to).await], [Ok(()), Err(ErrorKind::Conflict)]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_copy_that_was_cut_short_does_not_open() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Postgres::start());
    let from = folder.path().join("from.db");
    add_execution(&SqliteStore::open(&from).unwrap(), "default", 1).await;
    PostgresStore::connect(&server.url).await.unwrap();
    server.sql("ALTER TABLE arcrun.records ADD CHECK (false)");
    assert!(copy(from.to_str().unwrap(), &server.url).await.unwrap_err().to_string().contains("not whole"));
    assert!(matches!(PostgresStore::connect(&server.url).await, Err(StoreError::Damaged(_))));
}

#[tokio::test]
#[ignore = "needs redis-server: run scripts/test"]
async fn no_kind_of_store_opens_while_a_copy_has_marked_it() {
    let (folder, redis) = (tempfile::tempdir().unwrap(), Server::start());
    let (path, marker) = (folder.path().join("to.db"), Block::new("arcrun-unfinished-copy", "", ""));
    SqliteStore::open(&path).unwrap().put_block("", marker.clone()).await.unwrap();
    RedisStore::connect(&redis.url()).await.unwrap().put_block("", marker).await.unwrap();
    for refusal in [SqliteStore::open(&path).unwrap_err(), RedisStore::connect(&redis.url()).await.unwrap_err()] {
        assert!(refusal.to_string().contains("a copy that is not whole"), "{refusal}");
    }
}
