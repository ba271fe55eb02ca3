//! Executions as distributed traces. Every id follows from the journal, so a trace goes on across restarts.

use std::collections::HashMap;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::{Map, Value};

use super::Runtime;
use crate::base::digest;
use crate::base::time::{self, Millis};
use crate::journal::{Attempt, Event, JournalEntry, Origin, Program, Reader, Seq};
use crate::model::{Result, StepPath, TraceParent};
use crate::state::State;

/// An execution or an attempt that has ended, as OpenTelemetry would have it. Each retry of an execution has its own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The same for an execution, its retries and its children.
    pub trace_id: [u8; 16],
    /// Its own id.
    pub span_id: [u8; 8],
    /// That of an attempt's execution, of a child's step, or from a `traceparent`.
    pub parent_span_id: Option<[u8; 8]>,
    /// The name of the workflow, or of the node.
    pub name: String,
    /// When it started.
    pub started_at: SystemTime,
    /// When it ended.
    pub ended_at: SystemTime,
    /// Why it failed.
    pub error: Option<String>,
    /// Such as `arcrun.execution.id`. They never hold an input or an output.
    pub attributes: Map<String, Value>,
}

impl Span {
    fn set(&mut self, key: &str, value: Option<impl Into<Value>>) {
        self.attributes.extend(value.map(|value| (key.into(), value.into())));
    }
}

pub(crate) type SpanSink = Box<dyn Fn(Span) + Send + Sync>;

impl Runtime {
    /// For what an attempt calls or starts; with no attempt, for what the execution starts.
    pub(crate) fn trace_parent(
        &self,
        origin: &Origin,
        program: &Program,
        attempt: Option<(&StepPath, &Attempt)>,
    ) -> Option<TraceParent> {
        // A span that is never exported must not be anyone's parent.
        if !self.exports_spans(origin) {
            return origin.began.trace_parent;
        }
        let trace = origin
            .began
            .trace_parent
            .map_or_else(|| digest::of(&("trace", &origin.incarnation)), |parent| parent.trace);
        let attempt = attempt.map(|(path, attempt)| (path, attempt.number, attempt.turn, attempt.crashes));
        Some(TraceParent { trace, span: span_id(origin, program, &attempt), is_sampled: true })
    }

    fn exports_spans(&self, origin: &Origin) -> bool {
        self.process.spans.is_some() && origin.began.trace_parent.is_none_or(|parent| parent.is_sampled)
    }
}

fn span_id(origin: &Origin, program: &Program, attempt: &impl Serialize) -> [u8; 8] {
    digest::number(&("span", &origin.incarnation, program.defined.generation, attempt)).to_be_bytes()
}

/// The attempts of one execution that have started and not ended.
pub(super) struct OpenSpans(HashMap<StepPath, (Attempt, Start)>);

enum Start {
    At(Millis),
    /// From before this driver: the time of this record.
    Of(Seq),
}

impl OpenSpans {
    pub fn new(runtime: &Runtime, state: &State) -> Option<Box<Self>> {
        let open = state.activity.iter().filter(|(_, active)| !active.is_before_attempt() && !active.is_resting());
        let open = open.map(|(step, active)| (state.path(step), (active.attempt.clone(), Start::Of(active.since))));
        runtime.exports_spans(&state.origin).then(|| Self(open.collect()).into())
    }

    /// `entries` are stored, and `state` is the one after them.
    pub async fn export(&mut self, runtime: &Runtime, state: &State, entries: &[JournalEntry]) -> Result<()> {
        for JournalEntry { event, at, .. } in entries {
            let (path, open, error) = match event {
                Event::Started { step, attempt, continued: false } if !attempt.reads_journal() => {
                    let cut_off = self.0.insert(step.clone(), (attempt.clone(), Start::At(*at)));
                    (step, cut_off.filter(|_| attempt.crashes > 0), Some("a crash cut it off"))
                }
                Event::Finished { step, error, .. } => (step, self.0.remove(step), error.as_deref()),
                Event::BackedOff { step, error, .. } => (step, self.0.remove(step), Some(&**error)),
                Event::Turned { step, .. } | Event::Withdrawn { step } => (step, self.0.remove(step), None),
                Event::Ended(ending) => {
                    let start = Start::Of(state.definitions.last().copied().unwrap_or_default());
                    let mut span = span(runtime, state, None, start, *at, ending.error.as_deref()).await?;
                    let labels = state.origin.began.labels.iter().map(|(key, value)| format!("{key}={value}"));
                    span.set("arcrun.status", Some(ending.status.as_str()));
                    span.set("arcrun.labels", labels.reduce(|all, label| all + " " + &label));
                    runtime.process.spans.iter().for_each(|sink| sink(span.clone()));
                    continue;
                }
                _ => continue,
            };
            let Some((attempt, start)) = open else { continue };
            let mut span = span(runtime, state, Some((path, &attempt)), start, *at, error).await?;
            span.name = path.name_in_any_item().to_string();
            span.set("arcrun.step.path", Some(path.to_string()));
            span.set("arcrun.step.attempt", Some(attempt.number));
            span.set("arcrun.step.component", state.step(path).map(|step| component_id(state.node(&step))));
            runtime.process.spans.iter().for_each(|sink| sink(span.clone()));
        }
        Ok(())
    }
}

/// Not as it is written, since that may be a URL with a secret in it.
fn component_id(node: &crate::plan::Node) -> String {
    node.binding().map_or(node.component(), |binding| &binding.id).into()
}

async fn span(
    runtime: &Runtime,
    state: &State,
    attempt: Option<(&StepPath, &Attempt)>,
    start: Start,
    end: Millis,
    error: Option<&str>,
) -> Result<Span> {
    let (origin, program) = (&state.origin, &state.program);
    let start = match start {
        Start::At(at) => at,
        Start::Of(seq) => {
            let reader = Reader::new(&runtime.store, runtime.store.entry(&origin.id).await?);
            reader.head(seq).await?.map_or(end, |record| record.at)
        }
    };
    let own = runtime.trace_parent(origin, program, attempt);
    let parent =
        if attempt.is_some() { runtime.trace_parent(origin, program, None) } else { origin.began.trace_parent };
    Ok(Span {
        trace_id: own.map(|own| own.trace).unwrap_or_default(),
        span_id: own.map(|own| own.span).unwrap_or_default(),
        parent_span_id: parent.map(|parent| parent.span),
        name: state.graph().name.clone(),
        started_at: time::system_time(start),
        ended_at: time::system_time(end),
        error: error.map(Into::into),
        attributes: Map::from_iter([
            ("arcrun.namespace".into(), runtime.store.namespace().to_string().into()),
            ("arcrun.workflow".into(), state.graph().name.clone().into()),
            ("arcrun.execution.id".into(), origin.id.to_string().into()),
            ("arcrun.execution.retry".into(), program.defined.generation.into()),
        ]),
    })
}
