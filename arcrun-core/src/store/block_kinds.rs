//! The names under which the engine keeps its own blocks. They are part of the stored format.

pub(crate) const CACHED_RESULT: &str = "arcrun-cache";
pub(crate) const ATTACHMENT: &str = "arcrun-attachment";
pub(crate) const COMPONENT: &str = "arcrun-component";
pub(crate) const COMPONENT_VERSION: &str = "arcrun-component-version";
pub(crate) const CRASHES: &str = "arcrun-crashes";
pub(crate) const DOCUMENT: &str = "document";
pub(crate) const EVENT: &str = "arcrun-event";
pub(crate) const EVENT_WATCH: &str = "arcrun-event-watch";
pub(crate) const FEEDBACK: &str = "agent-feedback";
pub(crate) const FILE: &str = "arcrun-file";
pub(crate) const FILE_CHUNK: &str = "arcrun-file-chunk";
pub(crate) const FILE_HOLD: &str = "arcrun-file-hold";
pub(crate) const FILE_UPLOAD: &str = "arcrun-file-upload";
pub(crate) const LABEL: &str = "arcrun-label";
pub(crate) const LAST_PRUNE: &str = "arcrun-last-prune";
pub(crate) const LIMIT_PLACE: &str = "arcrun-limit-place";
pub(crate) const LIMIT_START: &str = "arcrun-limit-start";
pub(crate) const LIMIT_TICKET: &str = "arcrun-limit-ticket";
pub(crate) const RUN_KEY: &str = "arcrun-run-key";
pub(crate) const SCHEDULE_PAUSE: &str = "arcrun-schedule-pause";
pub(crate) const SKILL: &str = "arcrun-skill";
pub(crate) const SKILL_SUCCESS: &str = "arcrun-skill-success";
pub(crate) const SNAPSHOT: &str = "arcrun-snapshot";
pub(crate) const SOURCE_VERSION: &str = "arcrun-source-version";
pub(crate) const TASK: &str = "arcrun-task";
pub(crate) const TELEMETRY: &str = "agent-telemetry";
pub(crate) const VECTOR: &str = "arcrun-vector";
pub(crate) const WORKER_COMPONENT: &str = "arcrun-worker-component";
pub(crate) const WORKFLOW_NAME: &str = "arcrun-workflow";
pub(crate) const WORKFLOW_VERSION: &str = "arcrun-workflow-version";
/// The namespace of what must be found before any other is known: workers, and these kinds of block.
pub(crate) const SHARED_NAMESPACE: &str = "";
pub(crate) const ALLOW_LISTED: &str = "arcrun-allow-listed";
pub(crate) const API_KEY: &str = "arcrun-key";
pub(crate) const HEALTH_PROBE: &str = "arcrun-health-probe";
pub(crate) const LAST_TICK: &str = "arcrun-last-tick";
pub(crate) const SCHEDULED: &str = "arcrun-scheduled";
pub(crate) const SESSION: &str = "arcrun-session";
pub(crate) const WEBHOOK: &str = "arcrun-webhook";
/// The key in a block's metadata that says when it is of no more use.
pub(crate) const EXPIRES_AT: &str = "expires_at";

/// The namespace of an engine that is given none.
pub const DEFAULT_NAMESPACE: &str = "default";
