//! Waiting for an execution on behalf of a request.

use std::time::Duration;

use arcrun_core::internal::Report;
use arcrun_core::{Handle, Result};

/// The execution once it has ended or paused; `None` if the caller does not wait that long. It keeps running anyway.
pub(super) async fn wait_up_to(handle: Handle, timeout: Option<Duration>) -> Result<Option<Report>> {
    let Some(timeout) = timeout else { return Ok(None) };
    tokio::time::timeout(timeout, handle.report()).await.ok().transpose()
}
