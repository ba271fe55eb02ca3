//! The PostgreSQL store, on a server on loopback that syncs each commit.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use arcrun_core::Engine;
use arcrun_store::PostgresStore;
use serde_json::Value;
use tokio_postgres::NoTls;

use crate::peers::{five_step_executions, seconds_of};
use crate::postgres_server::Postgres;
use crate::rounds::median_ratio;
use crate::workloads::{self, builder};

const STEPS: usize = 1_000;
const EXECUTIONS: usize = 1_000;

fn new_database(server: &Postgres) -> String {
    let name = format!("round_{}", fastrand::u32(..));
    server.sql(&format!("CREATE DATABASE {name}"));
    format!("{}{name}", server.url.trim_end_matches("postgres"))
}

async fn engine_on(url: &str) -> Result<Engine> {
    Ok(builder().store(PostgresStore::connect(url).await?).build()?)
}

pub async fn chain() -> Result<Value> {
    let server = Postgres::start_with("");
    let (engine, (client, connection)) =
        (engine_on(&server.url).await?, tokio_postgres::connect(&server.url, NoTls).await?);
    tokio::spawn(connection);
    client.batch_execute("CREATE TABLE steps (id bigserial PRIMARY KEY, output text NOT NULL)").await?;
    // In a task, as the driver of an execution is.
    let bare_commits = async |client: Arc<tokio_postgres::Client>| {
        let (insert, start) = (client.prepare("INSERT INTO steps (output) VALUES ($1)").await?, Instant::now());
        for count in 0..STEPS {
            client.execute(&insert, &[&format!(r#"{{"count":{count}}}"#)]).await?;
        }
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    let client = Arc::new(client);
    median_ratio(15, ["step_us", "commit_us"], async || {
        let steps =
            workloads::chain("add_one", STEPS).time(&engine.in_namespace(&fastrand::u64(..).to_string())?).await?;
        Ok([steps, tokio::spawn(bare_commits(client.clone())).await??].map(|seconds| seconds * 1e6 / STEPS as f64))
    })
    .await
}

pub async fn many() -> Result<Value> {
    let server = Postgres::start_with("");
    median_ratio(3, ["per_second", "dbos_per_second"], async || {
        let peer = seconds_of("dbos", "many", EXECUTIONS, new_database(&server))?.context("DBOS did not finish")?;
        let own = five_step_executions(&engine_on(&new_database(&server)).await?, EXECUTIONS).await?;
        Ok([own, peer].map(|seconds| EXECUTIONS as f64 / seconds))
    })
    .await
}
