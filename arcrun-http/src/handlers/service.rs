//! What the server says of itself.

use std::sync::OnceLock;
use std::time::Duration;

use arcrun_core::internal::Reply;
use arcrun_core::{Error, ErrorKind};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde_json::json;

use crate::call::Call;
use crate::docs;
use crate::respond::{Outcome, reply};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) async fn openapi(call: Call) -> Outcome {
    Ok(([(CONTENT_TYPE, "application/json")], call.app.openapi.as_str()).into_response())
}

pub(crate) async fn docs(call: Call) -> Outcome {
    static PAGE: OnceLock<String> = OnceLock::new();
    let page = PAGE.get_or_init(|| docs::page(&serde_json::from_str(call.app.openapi).unwrap_or_default()));
    Ok(([(CONTENT_TYPE, "text/html; charset=utf-8")], page.as_str()).into_response())
}

/// Anyone may ask, so the cause of a fault goes only to the log.
pub(crate) async fn health(call: Call) -> Outcome {
    match tokio::time::timeout(HEALTH_TIMEOUT, call.engine.check_store()).await {
        Ok(Ok(())) => return reply(Reply::new(json!({"store": "ok", "version": env!("CARGO_PKG_VERSION")}))),
        Ok(Err(error)) => tracing::warn!(cause = error.message(), "the store cannot be written"),
        Err(_) => tracing::warn!("the store is slow to answer"),
    }
    Err(Error::new(ErrorKind::StoreUnavailable, "the store takes no writes", "see the server's log for the cause")
        .into())
}

pub(crate) async fn telemetry(call: Call) -> Outcome {
    reply(Reply::list("blocks", &call.engine.telemetry(call.head.page()?).await?))
}

pub(crate) async fn workers(call: Call) -> Outcome {
    reply(Reply::list("workers", &call.engine.workers().await?.into()))
}
