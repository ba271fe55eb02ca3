//! What a server that cannot be used is said to lack.

use arcrun_core::store::{Block, BlockStore, StoreError};
use arcrun_store::PostgresStore;

use crate::server::Postgres;

async fn refusal(url: &str) -> StoreError {
    let refusal = PostgresStore::connect(url).await.unwrap_err();
    assert!(!["hunter2", "p@ss", "p%40ss"].iter().any(|password| refusal.to_string().contains(password)), "{refusal}");
    refusal
}

async fn assert_unusable(url: &str, words: &str) {
    let refusal = refusal(url).await;
    assert!(matches!(&refusal, StoreError::Unusable(text) if text.contains(words)), "{refusal:?}");
}

#[tokio::test]
async fn an_unreachable_server_is_named_and_may_come_back() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let refusal = refusal(&format!("postgres://me:hunter2@{closed}/shop")).await;
    assert!(
        matches!(&refusal, StoreError::Unavailable(text) if text.contains(&format!("{closed}/shop"))),
        "{refusal:?}"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
async fn each_refusal_says_what_to_do_and_shows_no_password() {
    let server = Postgres::start();
    let of_user = |user: &str| format!("postgres://{user}@127.0.0.1:{}/postgres", server.port);
    assert_unusable(&of_user("shop:hunter2"), "check the user, the password").await;
    assert_unusable(&server.behind_pgbouncer().url.replace("p%40ss%2Fword", "hunter2"), "check the user, the password")
        .await;
    assert_unusable(&server.url.replace("/postgres", "/absent"), "absent").await;
    assert_unusable(&format!("{}?sslmode=require", server.url), "sslrootcert").await;
    assert_unusable(&format!("{}?sslrootcert=absent.pem", server.url), "absent.pem").await;

    server.sql("CREATE ROLE guest LOGIN PASSWORD 'hunter2'");
    assert_unusable(&of_user("guest:hunter2"), "grant the user CREATE").await;
    let store = PostgresStore::connect(&server.url).await.unwrap();
    assert!(store.warnings()[0].contains("`fsync` off"));
    assert_unusable(&of_user("guest:hunter2"), "owner of the store's schema").await;
    server.sql("ALTER ROLE guest SET default_transaction_isolation = serializable");
    assert_unusable(&of_user("guest:hunter2"), "read committed").await;

    server.sql("CREATE TABLE public.customers (name text)");
    assert_unusable(&format!("{}?schema=public", server.url), "another program's tables").await;
    server.sql("UPDATE arcrun.store_format SET version = 2");
    PostgresStore::connect(&server.url).await.expect("a newer version may only have added to it");
    server.sql("UPDATE arcrun.store_format SET oldest_reader = 2");
    assert!(matches!(refusal(&server.url).await, StoreError::NewerFormat(_)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_store_outlives_a_restart_and_a_spell_as_a_standby() {
    let mut server = Postgres::start();
    let store = PostgresStore::connect(&server.url).await.unwrap();
    let put = |id| store.put_block("default", Block::new("note", id, ""));
    put("before").await.unwrap();
    server.kill();
    assert!(matches!(put("meanwhile").await, Err(StoreError::Unavailable(_))));
    server.restart();
    server.sql("ALTER ROLE shop SET default_transaction_read_only = on");
    assert!(matches!(put("meanwhile").await, Err(StoreError::Unavailable(text)) if text.contains("read-only")));
    server.sql("BEGIN READ WRITE; ALTER ROLE shop RESET default_transaction_read_only; COMMIT");
    put("after").await.unwrap();
    assert!(store.block("default", "note", "before").await.unwrap().is_some());
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_schema_that_was_renamed_writes_to_itself() {
    let server = Postgres::start();
    PostgresStore::connect(&server.url).await.unwrap();
    server.sql("ALTER SCHEMA arcrun RENAME TO archive");
    PostgresStore::connect(&server.url).await.unwrap();
    let archive = PostgresStore::connect(&format!("{}?schema=archive", server.url)).await.unwrap();
    archive.put_block("default", Block::new("note", "x", "")).await.unwrap();
    assert_eq!(server.sql("SELECT count(*) FROM archive.blocks; SELECT count(*) FROM arcrun.blocks"), ["1", "0"]);
}
