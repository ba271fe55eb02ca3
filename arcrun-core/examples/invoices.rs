//! A component and a progress sink of your own, on a durable store: `cargo run --example invoices`.
//!
//! Stop it with Ctrl-C half-way and start it again. It goes on with the invoices that were not sent.
//! Once all are sent, it only reports the result. To see it work again, delete `arcrun-invoices.db` in the temporary folder.

use std::time::Duration;

use arcrun_core::{Contract, Effect, Engine, Phase, ProgressEvent, Run, StepContext, StepError, component_fn};
use arcrun_store::SqliteStore;
use serde::{Deserialize, Serialize};
use serde_json::json;

const WORKFLOW: &str = r#"
name: invoices
flow:
  - input >> FOREACH invoice >> send
config:
  send:
    component: send_invoice
    to: "{{invoice.to}}"
    cents: "{{invoice.cents}}"
    policy: {concurrency: 2, retry: {attempts: 3, delay: 100ms}}
output: "{{input.results.length}}"
"#;

#[derive(Serialize, Deserialize)]
struct Invoice {
    to: String,
    cents: u64,
}

async fn send_invoice(invoice: Invoice, step: StepContext) -> Result<serde_json::Value, StepError> {
    if invoice.cents == 0 {
        return Err(StepError::new("an invoice needs an amount").permanent());
    }
    // Stands for a call to a mail service, which would be given the key so that a repeat sends no second mail.
    tokio::time::sleep(Duration::from_millis(400)).await;
    Ok(json!({"to": invoice.to, "key": step.idempotency_key()}))
}

fn report(event: &ProgressEvent) {
    if event.phase != Phase::Enter {
        println!("{}{:?}: {}", event.node, event.items, event.error.as_deref().unwrap_or("done"));
    }
}

#[tokio::main]
async fn main() -> Result<(), arcrun_core::Error> {
    let engine = Engine::builder()
        .store(SqliteStore::open(std::env::temp_dir().join("arcrun-invoices.db"))?)
        .component(component_fn(Contract::new("send_invoice", "1", Effect::Write), send_invoice))
        .sink(report)
        .build()?;

    let invoices: Vec<_> =
        (1..=10).map(|n| Invoice { to: format!("customer{n}@example.com"), cents: n * 500 }).collect();
    let run = Run::new(WORKFLOW).id("december").once(true).input(json!({"invoices": invoices}));
    let execution = engine.run(run).await?;
    println!("{} invoices, {} failed", execution.output_as::<u64>()?, execution.failure_count);
    Ok(())
}
