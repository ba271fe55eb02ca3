//! What every store promises, and what takes several connections to show.

use std::collections::HashSet;
use std::time::Duration;

use arcrun_core::store::{
    Block, BlockQuery, BlockStore, CheckpointStore, Commit, Key, Message, NewExecution, Offer, Record, StoreError,
};
use arcrun_store::{PostgresStore, contract};
use futures_util::future::{join, join_all};

use crate::differential;
use crate::server::Postgres;

const LEASE: Duration = Duration::from_secs(600);

async fn connect(url: &str) -> PostgresStore {
    PostgresStore::connect(url).await.unwrap()
}

fn queued(id: impl ToString) -> NewExecution {
    let mut new = NewExecution::default();
    (new.key, new.incarnation) = (Key::new("default", id.to_string()), "a".into());
    (new.first.needs, new.first.wake_at) = (Some(Vec::new()), Some(0));
    new
}

async fn keeps_the_contracts(url: &str) {
    let store = connect(url).await;
    contract::check_checkpoint_store(&store).await;
    contract::check_block_store(&store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn it_keeps_the_contracts_over_tls_for_a_user_who_only_owns_a_schema() {
    let server = Postgres::start();
    server.sql("CREATE ROLE app LOGIN PASSWORD 'secret'; CREATE SCHEMA flows AUTHORIZATION app");
    let url = format!(
        "postgres://app:secret@127.0.0.1:{}/postgres?schema=flows&sslrootcert={}",
        server.port, server.certificate
    );
    let _open = connect(&url).await;
    assert_eq!(
        server.sql("SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'app'"),
        ["t"]
    );
    keeps_the_contracts(&url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn it_keeps_the_contracts_through_pgbouncer() {
    let server = Postgres::start();
    let pooler = server.behind_pgbouncer();
    keeps_the_contracts(&pooler.url).await;
    differential::compare(&connect(&format!("{}?schema=other", pooler.url)).await, 2).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn it_answers_as_memory_does() {
    let server = Postgres::start();
    for seed in 0..2 {
        differential::compare(&connect(&format!("{}?schema=seed_{seed}", server.url)).await, seed).await;
    }
}

/// The writes of one store share a statement, so only those of several really race.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn several_stores_race_with_no_deadlock_no_double_claim_and_no_lost_message() {
    const EXECUTIONS: usize = 200;
    let server = Postgres::start();
    let stores = join_all((0..4).map(|_| connect(&server.url))).await;
    let created = join_all((0..EXECUTIONS).map(|id| stores[id % 4].create(queued(id)))).await;
    assert!(created.iter().all(Result::is_ok));

    let adopt_all = async |store: &PostgresStore| {
        let mut claims = Vec::new();
        while let Some(claim) = store.claim_due(&Offer::default(), LEASE).await.unwrap() {
            claims.push(claim);
        }
        claims
    };
    let claims = join_all(stores.iter().chain(&stores).map(adopt_all)).await.concat();
    assert_eq!(
        (claims.len(), HashSet::<_>::from_iter(claims.iter().map(|claim| &claim.key)).len()),
        (EXECUTIONS, EXECUTIONS)
    );

    // In opposite orders, as would deadlock.
    let posts = join_all(claims.iter().rev().map(|claim| stores[0].post(&claim.key, "a", Message::new("m", "", ""))));
    let (posted, released) = join(posts, join_all(claims.iter().map(|claim| stores[1].release(claim)))).await;
    assert!(posted.iter().all(Result::is_ok));
    for (claim, released) in claims.iter().zip(released) {
        let entry = stores[2].entry(&claim.key).await.unwrap();
        assert!(entry.has_messages && entry.owned == (released == Err(StoreError::MessagesWaiting)));
    }

    let take_place = async |racer: usize| {
        let (store, id) = (&stores[racer % 4], racer.to_string());
        let kinds = if racer.is_multiple_of(2) { ["a", "b"] } else { ["b", "a"] };
        store
            .replace_blocks("", &BlockQuery::new("", 0), kinds.map(|kind| Block::new(kind, &id, "")).into())
            .await
            .unwrap();
        store
            .blocks("", &BlockQuery::new("a", usize::MAX))
            .await
            .unwrap()
            .iter()
            .position(|block| block.id == id)
            .unwrap()
    };
    assert_eq!(HashSet::<_>::from_iter(join_all((0..EXECUTIONS).map(take_place)).await).len(), EXECUTIONS);
    assert!(!server.log().contains("deadlock"), "{}", server.log());
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn commits_share_a_transaction_and_one_that_is_refused_fails_no_other() {
    let server = Postgres::start();
    let store = connect(&server.url).await;
    let claims = join_all((0..50).map(|id| store.create(queued(id)))).await;
    assert_eq!(server.sql("SELECT count(DISTINCT xmin::text) FROM arcrun.executions"), ["1"]);

    server.sql("ALTER TABLE arcrun.records ADD CHECK (head <> '7')");
    let commits = claims.iter().flatten().map(|claim| {
        let mut commit = Commit::default();
        commit.records.push(Record::new(claim.key.id.clone(), ""));
        store.commit(claim, commit)
    });
    let failed =
        Vec::from_iter(join_all(commits).await.iter().enumerate().filter_map(|(id, done)| done.is_err().then_some(id)));
    assert_eq!(failed, [7]);
    assert_eq!(server.sql("SELECT count(*) FROM arcrun.records"), ["49"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_worker_listens_and_new_work_sends_a_hint() {
    let server = Postgres::start_with("--fsync=off --log_statement=all");
    let (worker, client) = (connect(&server.url).await, connect(&server.url).await);
    client.create(queued("x")).await.unwrap();
    let heard = async {
        while !["LISTEN \"arcrun\"", "NOTIFY \"arcrun\""].iter().all(|statement| server.log().contains(statement)) {
            worker.wait_for_work(&Offer::default()).await.unwrap();
        }
    };
    tokio::time::timeout(Duration::from_secs(60), heard).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_text_of_any_length_can_name_a_page_or_be_a_word() {
    let server = Postgres::start();
    let (store, mut random) = (connect(&server.url).await, fastrand::Rng::with_seed(1));
    let long = String::from_iter((0..20_000).map(|_| random.alphanumeric()));
    let (mut block, mut query) = (Block::new("note", &long, ""), BlockQuery::new("note", 10));
    (block.page_name, block.words, query.page_name) = (long.clone(), vec![long.clone()], Some(long.clone()));
    store.put_block("default", block).await.unwrap();
    assert_eq!(store.search_blocks("default", &query, &[long]).await.unwrap().len(), 1);
}
