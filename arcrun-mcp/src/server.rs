//! Where the protocol meets the tools. It keeps nothing per connection, so it serves both of MCP's lifecycles alike.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use arcrun_components::Settings;
use arcrun_core::internal::{IfGiven, Reply};
use arcrun_core::{Engine, Error, ErrorKind, Result};
use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
    ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::broadcast;

use crate::catalog::{CATALOG, ToolSpec};
use crate::exposed::Exposed;
use crate::render::render;
use crate::tools::{self, Call};
use crate::{content, digits, resources, wording};

const INSTRUCTIONS: &str = "arcrun runs durable YAML workflows: each finished step is saved, and a run survives crashes \
    and pauses. Call arcrun_get_onboarding first. Each reply says what to do next, in `hints` or `next_actions`.";
/// 32 KB, less room for the protocol's own frame.
const TOOL_LIST_BYTES: usize = 31_000;

/// An MCP server over an engine. Every caller gets an agent's trust.
#[derive(Debug, Clone)]
pub struct Server {
    engine: Engine,
    settings: Arc<Settings>,
    /// The namespaces whose workflows have changed, and with them perhaps their tools.
    changes: broadcast::Sender<String>,
}

impl Server {
    /// Give it the engine of [`Engine::start_worker`], so that the next server resumes what this one leaves unfinished.
    pub fn new(engine: Engine) -> Self {
        content::add_built_in_skills(&engine);
        Self {
            engine: engine.for_agent(),
            settings: Settings::restricted().into(),
            changes: broadcast::Sender::new(16),
        }
    }

    /// Gives the settings of the engine's components. The onboarding lists their grants, and `publish_component` may
    /// read a module from their folders.
    #[must_use]
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings: settings.into(), ..self }
    }

    /// For another of rmcp's transports, and for another caller, such as the holder of a [key](Engine::for_key).
    #[doc(hidden)]
    pub fn handler_for(&self, engine: &Engine) -> impl ServerHandler + Clone + use<> {
        Handler(Self { engine: engine.for_agent(), ..self.clone() })
    }

    /// Serves one client on stdin and stdout, until it leaves.
    pub async fn serve_stdio(self) -> Result<()> {
        let (input, output) = rmcp::transport::stdio();
        self.serve(input, output).await
    }

    /// Serves one client on any pair of streams, until it leaves.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<()> {
        let broken = |cause: String| {
            Error::new(
                ErrorKind::Invalid,
                format!("the MCP connection failed: {cause}"),
                "let an MCP client start this program",
            )
        };
        match Handler(self).serve((digits::in_lines(input), output)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| broken(error.to_string())),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(broken(error.to_string())),
        }
    }
}

/// Keeps rmcp's trait, and so its version, out of the public API.
#[derive(Clone)]
struct Handler(Server);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_resources().enable_tools().enable_tool_list_changed().build(),
        )
        .with_server_info(Implementation::new("arcrun", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
    }

    /// An exposed workflow that would pass the bound is left out, and still runs by `run_workflow`.
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let exposed = Exposed::all(&self.0.engine)
            .await
            .inspect_err(|error| tracing::warn!(cause = error.message(), "workflows are not listed as tools"));
        let mut tools: Vec<_> =
            CATALOG.iter().map(ToolSpec::tool).chain(exposed.iter().flatten().map(Exposed::tool)).collect();
        let mut bytes_left = TOOL_LIST_BYTES;
        tools.retain(|tool| {
            bytes_left
                .checked_sub(serde_json::json!(tool).to_string().len() + 1)
                .map(|left| bytes_left = left)
                .is_some()
        });
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Without a session rmcp stands in for the client, and the engine may know a better name.
        let client = context.client_info().filter(|client| *client != Implementation::default());
        let engine = self
            .0
            .engine
            .clone()
            .if_given(client, |engine, client| engine.for_client(&format!("{}/{}", client.name, client.version)));
        let (began, name) = (Instant::now(), &*request.name);
        let call = Call {
            settings: &self.0.settings,
            changes: &self.0.changes,
            engine: &engine,
            context: &context,
            arguments: Default::default(),
        };
        let reply =
            catching_panics(call.dispatch(name, &digits::restored(&request.arguments.unwrap_or_default()))).await;
        let error = reply.error.as_ref().map(Error::kind);
        engine.record_tool_call(&tools::name_for_telemetry(name), error, began.elapsed());
        let content = vec![ContentBlock::text(render(name, reply).to_string())];
        Ok(if error.is_some() { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        resources::list(&self.0.engine).await.map(ListResourcesResult::with_all_items).map_err(protocol_error)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let contents = resources::read(&self.0.engine, &request.uri).await.map_err(protocol_error)?;
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.0.changes.subscribe();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                changed = changes.recv() => if changed.is_ok_and(|namespace| namespace == self.0.engine.namespace()) {
                    let _ = context.sink().notify_tool_list_changed().await;
                },
            }
        }
    }
}

/// rmcp would never answer a call whose handler panics.
async fn catching_panics(call: impl Future<Output = Result<Reply>>) -> Reply {
    let outcome = AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|_| {
        let next = "say what you called with arcrun_report_feedback; nothing stored is lost";
        Err(Error::new(ErrorKind::Internal, "arcrun met a fault of its own in this call", next))
    });
    outcome.unwrap_or_else(Reply::from)
}

fn protocol_error(error: Error) -> ErrorData {
    let (message, is_missing) = (error.message().to_owned(), error.kind() == ErrorKind::NotFound);
    let envelope = Some(Reply::from(error).into_json(wording::word).to_value());
    if is_missing {
        ErrorData::resource_not_found(message, envelope)
    } else {
        ErrorData::internal_error(message, envelope)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_answers_internal_error() {
        let reply = catching_panics(async { panic!("on purpose") }).now_or_never().unwrap();
        assert_eq!(render("arcrun_list_skills", reply).to_value()["error_code"], "internal_error");
    }
}
