//! Reads what a request or an operator brings: a signature, a `traceparent`, a form, a filter, a cursor and a store's URL.

#![no_main]

#[allow(dead_code)]
#[path = "../../arcrun-store/src/postgres/address.rs"]
mod address;
#[path = "../../arcrun-http/src/form.rs"]
mod form;

use std::sync::LazyLock;

use arcrun_core::internal::Json;
use arcrun_core::store::MemoryStore;
use arcrun_core::{Engine, ExecutionFilter, Page, Run};
use arcrun_fuzz::{block_on, engine};
use serde_json::json;

const SCHEMES: [&str; 4] = ["github", "stripe", "slack", "standard"];
const HEADERS: [&str; 7] = [
    "x-hub-signature-256",
    "stripe-signature",
    "x-slack-signature",
    "x-slack-request-timestamp",
    "webhook-signature",
    "webhook-timestamp",
    "webhook-id",
];

/// `fuzz/run` sets the credential.
static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let engine = engine(MemoryStore::new());
    for scheme in SCHEMES {
        let webhook = json!({"verify": scheme, "secret": "signing"});
        let workflow = json!({"name": scheme, "webhook": webhook, "flow": ["input >> PIPE >> echo"]});
        block_on(engine.push(&workflow.to_string())).unwrap();
    }
    block_on(engine.run(Run::new("{name: w, flow: [input >> PIPE >> echo]}").id("x"))).unwrap();
    engine
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (engine, (first, second)) = (&*ENGINE, text.split_once('\n').unwrap_or((text, "")));
    if let Err(refusal) = address::Address::parse(&format!("postgres://me:hunter2@{text}")) {
        assert!(text.contains("hunter2") || !refusal.to_string().contains("hunter2"));
    }
    let schema = json!({"properties": {"n": {"type": "integer"}, "on": {"type": "boolean"}, "xs": {"type": "array", "items": {"type": "number"}}}});
    form::typed(["n", "on", "xs", first, "xs"].map(|name| (name.into(), Json::of(second))).into(), &schema);
    block_on(async {
        for scheme in SCHEMES {
            let headers =
                HEADERS.map(|name| (name.into(), if name.contains("signature") { first } else { second }.into()));
            let refusal = engine.admit(scheme, headers.into(), Some(b"{}")).await.unwrap_err();
            assert!(refusal.message().contains("the delivery is refused"), "{refusal}");
        }
        _ = engine
            .validate(
                &Run::new(arcrun_core::Workflow::named("github")).header("traceparent", first).label(first, second),
            )
            .await;
        let (filter, page) =
            (ExecutionFilter::new().with(first, second).unwrap_or_default(), Page::new().cursor(first));
        _ = (engine.executions(filter.clone(), Page::new()).await, engine.executions(filter, page.clone()).await);
        _ = (
            engine.trace_history("x", page.clone()).await,
            engine.pauses("x", page).await,
            engine.step("x", first).await,
        );
    });
});
