//! Measures the table of docs/performance.md, and prints a JSON line for each row. `benches/compare` runs it.
//!
//! Arguments are `--no-peers`, and the names of the only rows to measure.

mod bounds;
mod console;
mod coordination;
mod costs;
mod files;
mod functions;
mod history;
mod load;
mod peers;
mod postgres;
#[path = "../../arcrun-store/tests/postgres/server.rs"]
mod postgres_server;
mod python;
#[path = "../../arcrun-store/tests/redis/server.rs"]
mod redis_server;
mod rounds;
mod served;
mod webhooks;
#[path = "../workloads.rs"]
mod workloads;

use anyhow::Result;
use arcrun_store::Durability;
use futures_util::FutureExt;
use serde_json::json;

#[tokio::main]
async fn main() -> Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    if flags == [bounds::MILLION_FLAG] {
        return bounds::run_a_million_items().await;
    }
    anyhow::ensure!(flags.iter().all(|flag| flag == "--no-peers"), "the only flag is --no-peers");
    let rows = [
        ("chain_full", costs::chain_on_sqlite(Durability::Full).boxed_local()),
        ("chain_normal", costs::chain_on_sqlite(Durability::Normal).boxed_local()),
        ("chain_memory", costs::chain_in_memory().boxed_local()),
        ("chain_redis", costs::chain_on_redis().boxed_local()),
        ("fanout", peers::fan_out().boxed_local()),
        ("many", peers::many().boxed_local()),
        ("webhook_rate", webhooks::rate().boxed_local()),
        ("webhook_latency", webhooks::latency().boxed_local()),
        ("chain_postgres", postgres::chain().boxed_local()),
        ("many_postgres", postgres::many().boxed_local()),
        ("python_chain", python::chain().boxed_local()),
        ("python_fanout", python::fan_out().boxed_local()),
        ("python_cold", python::cold().boxed_local()),
        ("fat", costs::fat().boxed_local()),
        ("cold", costs::cold().boxed_local()),
        ("growth", bounds::growth().boxed_local()),
        ("resume", bounds::resume().boxed_local()),
        ("million", bounds::million().boxed_local()),
        ("idle", bounds::idle().boxed_local()),
        ("reads", bounds::reads().boxed_local()),
        ("answer", history::answer().boxed_local()),
        ("wake", history::wake().boxed_local()),
        ("trace_page", history::trace_page().boxed_local()),
        ("trigger", history::trigger().boxed_local()),
        ("limited", coordination::limited().boxed_local()),
        ("signal", coordination::signal().boxed_local()),
        ("function", functions::function().boxed_local()),
        ("agent", functions::agent().boxed_local()),
        ("console", console::console().boxed_local()),
        ("json", load::json().boxed_local()),
        ("fair", load::fair().boxed_local()),
        ("soak", load::soak().boxed_local()),
        ("file", files::file().boxed_local()),
    ];
    for (name, measure) in rows {
        let is_left_out =
            !flags.is_empty() && ["fanout", "many", "python", "webhook"].iter().any(|start| name.starts_with(start));
        if !is_left_out && (names.is_empty() || names.iter().any(|wanted| wanted == name)) {
            let mut row = json!({"name": name});
            row.as_object_mut()
                .into_iter()
                .zip(measure.await?.as_object())
                .for_each(|(row, figures)| row.extend(figures.clone()));
            println!("{row}");
        }
    }
    Ok(())
}
