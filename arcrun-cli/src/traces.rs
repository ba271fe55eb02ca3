//! Sends executions to an OpenTelemetry collector, as the standard `OTEL_*` variables say.

use std::sync::OnceLock;

use arcrun_core::Span;
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId};
use opentelemetry::{InstrumentationScope, Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, Config, SamplingDecision, SpanData, SpanProcessor};

static BATCHES: OnceLock<BatchSpanProcessor> = OnceLock::new();

/// Does nothing unless a variable names a collector. Call it outside the async runtime, since its client blocks.
pub fn start() -> Result<(), Box<dyn std::error::Error>> {
    let variable = |name: &str| std::env::var(format!("OTEL_{name}")).unwrap_or_default().to_lowercase();
    let has_endpoint =
        ["EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT"].iter().any(|name| !variable(name).is_empty());
    let is_chosen = match &*variable("TRACES_EXPORTER") {
        "" => has_endpoint,
        exporters => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
    };
    if is_chosen && variable("SDK_DISABLED") != "true" {
        if ["EXPORTER_OTLP_PROTOCOL", "EXPORTER_OTLP_TRACES_PROTOCOL"].iter().any(|name| variable(name) == "grpc") {
            return Err("arcrun speaks `http/protobuf`, and not `grpc`".into());
        }
        let mut batches =
            BatchSpanProcessor::builder(opentelemetry_otlp::SpanExporter::builder().with_http().build()?).build();
        let resource = Resource::builder().build();
        let is_named =
            resource.get(&Key::new("service.name")).is_some_and(|name| !name.as_str().starts_with("unknown_service"));
        batches.set_resource(&if is_named {
            resource
        } else {
            Resource::builder().with_service_name("arcrun").build()
        });
        BATCHES.get_or_init(|| batches);
    }
    Ok(())
}

pub fn exporter() -> Option<impl Fn(Span) + Send + Sync> {
    let (batches, sampler) = (BATCHES.get()?, Config::default().sampler);
    let scope = InstrumentationScope::builder("arcrun").with_version(env!("CARGO_PKG_VERSION")).build();
    Some(move |span: Span| {
        // A ratio goes by the trace's id, so every process keeps the same traces.
        let trace = TraceId::from_bytes(span.trace_id);
        if sampler.should_sample(None, trace, "", &SpanKind::Internal, &[], &[]).decision
            != SamplingDecision::RecordAndSample
        {
            return;
        }
        batches.on_end(SpanData {
            span_context: SpanContext::new(
                trace,
                SpanId::from_bytes(span.span_id),
                TraceFlags::SAMPLED,
                false,
                Default::default(),
            ),
            parent_span_id: span.parent_span_id.map_or(SpanId::INVALID, SpanId::from_bytes),
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: span.name.into(),
            start_time: span.started_at,
            end_time: span.ended_at,
            attributes: span.attributes.into_iter().map(attribute).collect(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: span.error.map_or(Status::Unset, Status::error),
            instrumentation_scope: scope.clone(),
        });
    })
}

fn attribute((key, value): (String, serde_json::Value)) -> KeyValue {
    match value.as_i64() {
        Some(number) => KeyValue::new(key, number),
        None => KeyValue::new(key, arcrun_core::internal::as_text(&value).to_string()),
    }
}

/// Sends the spans that wait, for at most five seconds.
pub fn flush() {
    let _ = BATCHES.get().map(SpanProcessor::shutdown);
}
