//! A durable function to kill, fix and retry: `cargo run --example payouts`.
//!
//! 1. Stop it with Ctrl-C half-way, and start it again. It goes on with the people who were not paid.
//! 2. It fails in the end, since it has a bug: it cannot read an amount with cents.
//! 3. `cargo run --example payouts -- fixed` stands for the mended program. It pays only the one who was left out.
//!
//! To start afresh, delete `arcrun-payouts.db` in the temporary folder.

use std::time::Duration;

use arcrun_core::{Engine, Failure, Flow, Retry, Run, Status, StepContext, StepError, Workflow, durable_fn};
use arcrun_store::SqliteStore;

const SHEET: [(&str, &str); 5] = [("Ada", "40"), ("Ben", "15"), ("Cy", "12.50"), ("Di", "8"), ("Ed", "30")];

fn is_fixed() -> bool {
    std::env::args().any(|argument| argument == "fixed")
}

async fn payouts(cx: Flow, sheet: Vec<(String, String)>) -> Result<u64, Failure> {
    let paid = cx.for_each("pay", sheet, pay).await?;
    cx.step("book", paid.iter().sum(), book).await
}

async fn pay((name, amount): (String, String), step: StepContext) -> Result<u64, StepError> {
    let cents = match amount.split_once('.') {
        Some((euros, cents)) if is_fixed() => 100 * euros.parse::<u64>()? + cents.parse::<u64>()?,
        _ => 100 * amount.parse::<u64>()?,
    };
    // Stands for a call to a bank, which knows a repeat by the key.
    tokio::time::sleep(Duration::from_millis(400)).await;
    println!("paid {name} {cents} cents under the key {}", step.idempotency_key());
    Ok(cents)
}

async fn book(cents: u64, _: StepContext) -> Result<u64, StepError> {
    println!("booked {cents} cents");
    Ok(cents)
}

#[tokio::main]
async fn main() -> Result<(), arcrun_core::Error> {
    let store = SqliteStore::open(std::env::temp_dir().join("arcrun-payouts.db"))?;
    let engine = Engine::builder().store(store).component(durable_fn("payouts", payouts)).build()?;

    let mut execution = engine.run(Run::new(Workflow::named("payouts")).id("may").once(true).input(SHEET)).await?;
    if execution.status == Status::Failed && is_fixed() {
        execution = engine.retry(Retry::new("may")).await?;
    }
    println!("{} cents in all", execution.output_as::<u64>()?);
    Ok(())
}
