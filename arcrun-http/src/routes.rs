//! Every route, once. The router and the OpenAPI document are both made of this table.

use std::sync::LazyLock;

use arcrun_core::Scope;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::access::Access;
use crate::call::Call;
use crate::handlers::{
    batches, components, coordination, events, executions, files, mcp, metrics, schedules, service, triggers, workflows,
};
use crate::respond::Outcome;

pub(crate) struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub access: Access,
    /// By their names in the OpenAPI document's `components`.
    pub parameters: &'static [&'static str],
    pub body: Option<&'static str>,
    pub answer: &'static str,
    /// Whether its handler reads or writes a file of any size, a chunk at a time.
    pub streams: bool,
    /// Whether it refuses a parameter that it does not know.
    pub is_list: bool,
    pub handler: Box<dyn Fn(Call) -> BoxFuture<'static, Outcome> + Send + Sync>,
}

const PAGED: &[&str] = &["limit", "cursor"];
const WAITING: &[&str] = &["async", "wait_ms"];
const TRIGGERING: &[&str] = &["async", "wait_ms", "idempotency_key"];
const TRIGGER_KEY: Access = Access::Key(Scope::Trigger);

/// The routes of one path stand together.
#[rustfmt::skip]
pub(crate) static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| vec![
    route("POST /webhooks/named/{name}/trigger", triggers::trigger, "Run a stored workflow on the body")
        .access(TRIGGER_KEY).parameters(TRIGGERING).body("Input").answer("Triggered"),
    route("POST /webhooks/named/{token}/{name}/trigger", triggers::trigger, "The same, by the workflow's own token")
        .access(Access::WebhookToken).parameters(TRIGGERING).body("Input").answer("Triggered"),
    route("GET /webhooks/named/{name}/query", triggers::query, "Run it on the query, and give its output alone")
        .access(TRIGGER_KEY).parameters(&["wait_ms", "idempotency_key"]).answer("Output"),
    route("POST /webhooks/named/{name}/query", triggers::query, "Run it on the body, and give its output alone")
        .access(TRIGGER_KEY).parameters(&["wait_ms", "idempotency_key"]).body("Input").answer("Output"),
    route("GET /q/{token}/{name}", triggers::query, "Run it on the query, by the workflow's own token")
        .access(Access::WebhookToken).parameters(&["wait_ms", "idempotency_key"]).answer("Output"),
    route("POST /q/{token}/{name}", triggers::query, "Run it on the body, by the workflow's own token")
        .access(Access::WebhookToken).parameters(&["wait_ms", "idempotency_key"]).body("Input").answer("Output"),
    route("POST /workflows/resume", triggers::call_back, "Give the result of a pending task")
        .access(Access::CallbackToken).parameters(&["token"]).body("Callback").answer("CalledBack"),

    route("GET /webhooks/named", workflows::list, "List the stored workflows").parameters(PAGED),
    route("POST /webhooks/named", workflows::push, "Store a workflow").body("Workflow"),
    route("GET /webhooks/named/{name}", workflows::get, "A stored workflow, with its webhook's path")
        .parameters(&["version"]),
    route("DELETE /webhooks/named/{name}", workflows::delete, "Remove every version of a workflow"),
    route("POST /webhooks/named/{name}/diff", workflows::diff, "What a push would change").body("Workflow"),
    route("GET /webhooks/named/{name}/versions", workflows::history, "List its versions, newest first").parameters(PAGED),
    route("POST /webhooks/named/{name}/rollback", workflows::rollback, "Push an earlier version again").body("Rollback"),
    route("GET /schedules", schedules::list, "List the schedules, with their next ticks and last results").list(),
    route("POST /schedules/{name}/pause", schedules::pause, "Keep a workflow's schedule from firing"),
    route("POST /schedules/{name}/resume", schedules::resume, "Let it fire again, from now on"),
    route("POST /validate", workflows::validate, "Check a workflow").body("Validation"),
    route("POST /preview", workflows::preview, "What a run would do").body("Preview"),
    route("POST /execute", executions::execute, "Run a workflow, which need not be stored").parameters(TRIGGERING).body("Run"),

    route("GET /components", components::list, "List the components, or those that fit a need").parameters(&["need"]),
    route("GET /components/{id}", components::get, "A component's parameters, output, examples and tests"),
    route("DELETE /components/{id}", components::remove, "Remove a published component or recipe"),
    route("GET /recipes", components::recipes, "List the components that call a service").parameters(&["need"]),
    route("GET /recipes/{id}", components::recipe, "A recipe's parameters and output"),
    route("GET /credentials", components::credentials, "List the credentials' names and hosts, and never a value").list(),
    route("GET /credentials/{name}", components::credential, "The same of one credential"),

    route("GET /executions", executions::list, "List executions, newest first")
        .parameters(&["workflow", "status", "label", "since", "until", "failed_items", "limit", "cursor"]),
    route("GET /workflows/{name}/executions", executions::list, "List those of one workflow")
        .parameters(&["status", "label", "since", "until", "failed_items", "limit", "cursor"]),
    route("GET /executions/paused", executions::paused, "List those that wait, with their pauses").parameters(PAGED),
    route("GET /executions/{id}", executions::status, "An execution's input, labels, output, pauses and failures"),
    route("GET /executions/{id}/pauses", executions::pauses, "All its open pauses, a page at a time").parameters(PAGED),
    route("GET /executions/{id}/progress", executions::progress, "How far it has come"),
    route("GET /executions/{id}/logs", executions::logs, "When each attempt started and ended").parameters(PAGED),
    route("GET /executions/{id}/trace", executions::trace, "Each step's input and output")
        .parameters(&["path", "history", "limit", "cursor"]),
    route("GET /executions/{id}/events", events::stream, "Its log and progress as they happen")
        .parameters(&["last_event_id"]).answer("Events"),
    route("POST /executions/{id}/resume", executions::resume, "Answer a pause, or resume after a crash or a breakpoint")
        .parameters(WAITING).body("Answer"),
    route("POST /executions/{id}/retry", executions::retry, "Run only what failed or changed")
        .parameters(WAITING).body("Retry"),
    route("POST /executions/{id}/cancel", executions::cancel, "Stop it and its children, and run their undos").body("Cancel"),
    route("POST /batches/retry", batches::retry, "Retry every execution that fits a filter").parameters(WAITING).body("Batch"),
    route("POST /batches/cancel", batches::cancel, "Cancel every one that fits").parameters(WAITING).body("Batch"),
    route("POST /batches/prune", batches::prune, "Remove every finished one that fits")
        .access(Access::Key(Scope::Full)).parameters(WAITING).body("Batch"),
    route("POST /events/{name}", coordination::send_event, "Send the body as an event's data")
        .parameters(&["event_id"]).body("Event"),
    route("GET /limits", coordination::limits, "List the limits in use, with who holds and how many wait").parameters(PAGED),

    route("GET /workers", service::workers, "List the workers that are alive").list(),
    route("POST /files", files::upload, "Store the body as a file, and give its file value")
        .streaming().parameters(&["file_name"]).body("File"),
    route("GET /files/{sha256}", files::download, "A file's bytes, as an attachment")
        .streaming().parameters(&["file_name"]).answer("File"),

    route("POST /mcp", mcp::relay, "The MCP server, with an agent's trust").body("JsonRpc").answer("JsonRpc"),
    route("GET /my-telemetry", service::telemetry, "This key's telemetry, newest first").parameters(PAGED),
    route("GET /metrics", metrics::page, "This namespace's metrics, for Prometheus").answer("Metrics"),
    route("GET /health", service::health, "Whether the store takes writes").access(Access::Open),
    route("GET /openapi.json", service::openapi, "This table as OpenAPI").access(Access::Open).answer("Document"),
    route("GET /docs", service::docs, "The same as a page").access(Access::Open).answer("Page"),
]);

/// Unless it says otherwise, a GET needs a key of the scope `read`, any other `agent`, and both answer in the common shape.
fn route<F: Future<Output = Outcome> + Send + 'static>(
    line: &'static str,
    handler: fn(Call) -> F,
    summary: &'static str,
) -> Route {
    let (method, path) = line.split_once(' ').unwrap_or_default();
    let handler = Box::new(move |call| handler(call).boxed());
    Route {
        method,
        path,
        summary,
        access: Access::Key(if method == "GET" { Scope::Read } else { Scope::Agent }),
        parameters: &[],
        body: None,
        answer: "Reply",
        streams: false,
        is_list: false,
        handler,
    }
}

impl Route {
    fn access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    fn parameters(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters, is_list: parameters.contains(&"cursor"), ..self }
    }

    /// For a list that has no pages.
    fn list(self) -> Self {
        Self { is_list: true, ..self }
    }

    fn body(self, body: &'static str) -> Self {
        Self { body: Some(body), ..self }
    }

    fn streaming(self) -> Self {
        Self { streams: true, ..self }
    }

    fn answer(self, answer: &'static str) -> Self {
        Self { answer, ..self }
    }
}
