//! What was pushed, run and called, for the user's own review. It never holds a workflow's text, input or output.
//!
//! Events gather in memory and are stored a second later, so no caller waits for them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde_json::json;

use crate::base::text;
use crate::base::time::{self, Millis};
use crate::catalog::Pushed;
use crate::documents::{Document, TELEMETRY};
use crate::engine::{Engine, Shared};
use crate::journal::Ending;
use crate::model::{ClientInfo, Error, ErrorKind, Listing, Page, Result, Status, StepPath};
use crate::runtime::Workflow;
use crate::runtime::requests::Given;
use crate::state::State;
use crate::store::{Block, BlockQuery, StoreResult};
use crate::yaml::{self, Findings};

const DELAY: Duration = Duration::from_secs(1);
/// While the store is away, events past this many are dropped.
const MOST_WAITING: usize = 10_000;
const HOUR: Millis = 3_600_000;
const KEPT_FOR: Millis = 90 * 24 * HOUR;

#[derive(Default)]
pub(crate) struct Telemetry {
    /// Each with its namespace.
    waiting: Mutex<Vec<(Arc<str>, Block)>>,
    storing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Event<'a> {
    event_type: &'a str,
    workflow: Option<&'a str>,
    component: Option<&'a str>,
    error: Option<ErrorKind>,
    duration: Duration,
}

impl Engine {
    /// The events of the engine's own key, or those with no key, newest first. They are kept 90 days.
    pub async fn telemetry(&self, page: Page) -> Result<Listing<Document>> {
        self.0.store_telemetry().await;
        let query = BlockQuery {
            page_name: Some(self.client_info().key.to_string()),
            newest_first: true,
            after: page.position()?,
            ..BlockQuery::new(TELEMETRY, page.limit + 1)
        };
        Ok(page.cut(self.0.blocks.blocks(self.namespace(), &query).await?, |block| block.order).map(Into::into))
    }

    /// Stores the events of the last second now, as a [shutdown](Self::shutdown) does.
    pub async fn store_telemetry(&self) {
        self.0.store_telemetry().await;
    }

    /// Adds the call of an MCP tool to the telemetry.
    #[doc(hidden)]
    pub fn record_tool_call(&self, tool: &str, error: Option<ErrorKind>, duration: Duration) {
        let event = Event { event_type: "mcp_tool_call", workflow: None, component: Some(tool), error, duration };
        self.record(self.client_info(), event);
    }

    pub(crate) fn record_push(&self, yaml: &str, pushed: Result<&Pushed, &Error>, began: Millis) {
        let (name, duration) = (pushed.is_err().then(|| name_in(yaml)).flatten(), time::between(began, time::now()));
        let event = Event { workflow: name.as_deref(), duration, ..Event::default() };
        self.record(
            self.client_info(),
            match pushed {
                Ok(pushed) => Event { event_type: "deploy_success", workflow: Some(&pushed.name), ..event },
                Err(error) => Event { event_type: "deploy_fail", error: Some(error.kind()), ..event },
            },
        );
    }

    pub(crate) fn record_invalid(&self, workflow: &Workflow, error: &Error, began: Millis) {
        if !error.diagnostics().is_empty() {
            let name = match &workflow.0 {
                Given::Yaml(yaml) => name_in(yaml),
                Given::Plan(plan) => Some(plan.name().into()),
                Given::Name(name) => Some(name.clone()),
            };
            let (error, duration) = (Some(error.kind()), time::between(began, time::now()));
            self.record(
                self.client_info(),
                Event { event_type: "validation_error", workflow: name.as_deref(), component: None, error, duration },
            );
        }
    }

    pub(crate) fn record_run(&self, state: &State, ending: &Ending) {
        let (origin, graph) = (&state.origin, state.graph());
        let duration = time::between(origin.clock, time::now());
        let event = Event { event_type: "run_success", workflow: Some(&graph.name), duration, ..Event::default() };
        let failed_step = || state.step(&StepPath::parse(&ending.failures.first()?.path)?);
        self.record(
            &origin.began.client_info,
            match ending.status {
                Status::Succeeded => event,
                Status::Failed => Event {
                    event_type: "run_fail",
                    // By its id, since a URL is part of the workflow's text.
                    component: failed_step().and_then(|step| Some(&*graph.nodes[step.node].binding()?.id)),
                    error: Some(ErrorKind::ExecutionFailed),
                    ..event
                },
                _ => return,
            },
        );
    }

    fn record(&self, client_info: &ClientInfo, event: Event<'_>) {
        let Some(telemetry) = &self.0.telemetry else { return };
        let metadata = [
            ("event_type", json!(event.event_type)),
            ("workflow_name", json!(event.workflow)),
            ("component_id", json!(event.component.map(|id| text::cut(id, 100)))),
            ("error_code", json!(event.error.map(ErrorKind::code))),
            ("duration_ms", json!(time::millis(event.duration))),
            ("api_key_hash", json!(client_info.key)),
            ("agent_user_agent", json!(client_info.client)),
        ];
        let block = Block {
            document_type: TELEMETRY.into(),
            page_name: client_info.key.to_string(),
            tags: vec![event.event_type.into()],
            metadata: metadata
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key.into(), value))
                .collect(),
            // Ids that rise keep an insert at the end of the store's index.
            ..Block::new(TELEMETRY, format!("{:x}{:08x}", time::now(), uuid::Uuid::new_v4().as_fields().0), "")
        };
        let mut waiting = telemetry.waiting.lock();
        if waiting.is_empty() {
            // Weak, so that dropping the engine still closes its store at once.
            let shared = Arc::downgrade(&self.0);
            tokio::spawn(async move {
                tokio::time::sleep(DELAY).await;
                if let Some(shared) = shared.upgrade() {
                    shared.store_telemetry().await;
                }
            });
        }
        if waiting.len() < MOST_WAITING {
            waiting.push((self.1.namespace.clone(), block));
        }
    }
}

/// The name of a workflow that was refused, if that much of it is right.
fn name_in(yaml: &str) -> Option<String> {
    let document = yaml::load(yaml, &mut Findings::default())?;
    document["name"].as_str().filter(|name| text::is_name(name)).map(|name| text::cut(name, 100))
}

impl Shared {
    pub(crate) async fn store_telemetry(&self) {
        let Some(telemetry) = &self.telemetry else { return };
        let _storing = telemetry.storing.lock().await;
        let waiting = std::mem::take(&mut *telemetry.waiting.lock());
        let namespaces: HashSet<_> = waiting.iter().map(|(namespace, _)| namespace.clone()).collect();
        let stored = async {
            try_join_all(
                waiting.into_iter().map(async |(namespace, block)| self.blocks.put_block(&namespace, block).await),
            )
            .await?;
            try_join_all(namespaces.iter().map(|namespace| self.prune_telemetry(namespace))).await
        };
        if let Err(fault) = stored.await {
            tracing::warn!(%fault, "telemetry cannot be stored");
        }
    }

    /// It lets an hour's worth expire first, so that most calls only read one block.
    async fn prune_telemetry(&self, namespace: &str) -> StoreResult<()> {
        let (oldest, cutoff) = (BlockQuery::new(TELEMETRY, 1), time::now() - KEPT_FOR);
        if self.blocks.blocks(namespace, &oldest).await?.iter().any(|block| block.created_at < cutoff - HOUR) {
            self.blocks
                .replace_blocks(namespace, &BlockQuery { created_before: Some(cutoff), ..oldest }, Vec::new())
                .await?;
        }
        Ok(())
    }
}
