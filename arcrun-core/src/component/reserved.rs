//! The component ids that are part of the language. The core knows any other component only by its contract.

/// The built-in question, which nobody may replace.
pub(crate) const QUESTION: &str = "user_fill_up";
/// The component that runs a child workflow, which is the engine's own work.
pub(crate) const CHILD: &str = "trigger_workflow";
/// The component that stands behind every `component` written as a URL.
pub(crate) const ENDPOINT: &str = "http_endpoint";
/// The component whose node gives a workflow a schedule.
pub(crate) const CRON: &str = "cron";
/// The parameter in which a component that takes turns gets the earlier ones.
pub const HISTORY: &str = "_history";
