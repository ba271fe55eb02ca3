//! OpenTelemetry traces, as a collector on loopback gets them.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::json;

use crate::served::*;
use crate::support::*;

/// It also answers `/call`, and keeps the `traceparent` of each such request.
struct Collector {
    url: String,
    spans: Arc<Mutex<Vec<Span>>>,
    parents: Arc<Mutex<Vec<String>>>,
}

impl Collector {
    fn new(sandbox: &Sandbox) -> Self {
        let (spans, parents) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (collected, seen) = (spans.clone(), parents.clone());
        let collect = async move |body: Bytes| {
            let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter();
            collected.lock().unwrap().extend(resources.flat_map(|of| of.scope_spans).flat_map(|of| of.spans));
        };
        let call =
            async move |headers: HeaderMap| seen.lock().unwrap().push(headers["traceparent"].to_str().unwrap().into());
        let url = sandbox.serve_too(axum::Router::new().route("/v1/traces", post(collect)).route("/call", post(call)));
        Self { url, spans, parents }
    }

    fn start(&self, sandbox: &Sandbox, line: &str) -> Process {
        Process::of(
            sandbox.command(line).env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url).env("OTEL_BSP_SCHEDULE_DELAY", "10"),
        )
    }

    fn named(&self, name: &str) -> Vec<Span> {
        self.spans.lock().unwrap().iter().filter(|span| span.name == name).cloned().collect()
    }
}

#[test]
fn an_execution_is_one_trace_across_a_kill_with_a_span_for_each_attempt() {
    let sandbox = Sandbox::new();
    let collector = Collector::new(&sandbox);
    sandbox
        .write("child.yaml", &calling("child", format!("{}/call", collector.url)).to_string())
        .json("push child.yaml", 0);
    let flow = ["first >> ON_SUCCESS >> second", "second >> CALLS_SUBFLOW >> child"];
    sandbox.workflow("w", &flow, json!({"first": "/private", "second": "/hang"}));
    let killed = collector.start(&sandbox, "run w.yaml --id x");
    until(|| sandbox.paths().len() == 2 && !collector.named("first").is_empty());
    killed.kill();
    assert_eq!(collector.start(&sandbox, "resume x").finish().status, 0);

    let spans = collector.spans.lock().unwrap().clone();
    let (root, call) = (&collector.named("w")[0], &collector.named("call")[0]);
    assert!(root.parent_span_id.is_empty() && !format!("{spans:?}").contains("private"));
    for span in spans.iter().filter(|span| *span != root) {
        assert_eq!(span.trace_id, root.trace_id);
        assert_eq!(spans.iter().filter(|other| other.span_id == span.parent_span_id).count(), 1, "{span:?}");
    }
    let errors = collector.named("second").into_iter().map(|span| span.status.unwrap_or_default().message);
    assert_eq!(Vec::from_iter(errors), ["a crash cut it off", ""]);
    let parent = format!("00-{}-{}-01", hex::encode(&call.trace_id), hex::encode(&call.span_id));
    assert_eq!(*collector.parents.lock().unwrap(), [parent]);
}

#[test]
fn the_traceparent_of_a_webhook_is_passed_on_and_begins_its_trace() {
    const GIVEN: &str = "00-11111111111111111111111111111111-2222222222222222-01";
    let sandbox = Sandbox::new();
    let collector = Collector::new(&sandbox);
    let (key, served) = (sandbox.key(""), sandbox.serve(""));
    let path = served.push(&key, calling("w", format!("{}/call", collector.url)));
    assert_eq!(Answer::of(served.request("", &format!("POST {path}")).header("traceparent", GIVEN)).status, 200);
    assert_eq!(*collector.parents.lock().unwrap(), [GIVEN]);

    assert_eq!(collector.start(&sandbox, &format!("run w --header 'traceparent: {GIVEN}'")).finish().status, 0);
    let root = &collector.named("w")[0];
    assert_eq!((&root.trace_id[..], &root.parent_span_id[..]), (&[0x11; 16][..], &[0x22; 8][..]));
}
