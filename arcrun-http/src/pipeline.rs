//! What every request goes through: its key, its rate limit, its body, its handler, and a line in the log.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use arcrun_core::{Error, ErrorKind};
use axum::Router;
use axum::extract::Request;
use axum::http::header::{ALLOW, CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::FutureExt;

use crate::access::{Access, Caller};
use crate::app::App;
use crate::call::{Call, Head, SEE_ROUTES};
use crate::console;
use crate::respond::{Outcome, Refusal, panicked};
use crate::routes::{ROUTES, Route};

pub(crate) fn router(app: Arc<App>) -> Router {
    if app.console.is_local() {
        return console::router(&app);
    }
    let missing = async || Refusal::from(Error::new(ErrorKind::NotFound, "there is no such route", SEE_ROUTES));
    ROUTES.chunk_by(|a, b| a.path == b.path).fold(console::router(&app).fallback(missing), |router, routes| {
        let app = app.clone();
        router.route(routes[0].path, any(move |request| answer(app, routes, request)))
    })
}

/// `routes` are those of one path.
async fn answer(app: Arc<App>, routes: &'static [Route], request: Request) -> Response {
    let (began, method) = (Instant::now(), request.method().clone());
    // HEAD stands in for GET only on an open route, since some others run a workflow.
    let fits =
        |route: &&Route| route.method == method.as_str() || (method == Method::HEAD && route.access == Access::Open);
    let mut response = match routes.iter().find(fits) {
        Some(route) => AssertUnwindSafe(handle(app, route, request))
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Err(panicked()))
            .into_response(),
        None => wrong_method(routes),
    };
    let headers = [(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    // The pattern, since the path and the query can hold tokens.
    tracing::info!(%method, route = routes[0].path, status = response.status().as_u16(), ms = began.elapsed().as_millis() as u64, "request");
    response
}

async fn handle(app: Arc<App>, route: &Route, request: Request) -> Outcome {
    let (parts, body) = request.into_parts();
    let head = Head::read(parts).await?;
    let Caller { engine, rate_key, execution_id } = route.access.check(&app.engine, &head).await?;
    // A list that ignored a filter would give too many rows to whatever acts on them next.
    if route.is_list {
        head.check_query(route.parameters)?;
    }
    let ((body, permit), unread) = match rate_key {
        Some(caller) if route.streams => ((Default::default(), app.limiter.admit_stream(caller)?), body),
        Some(caller) => (app.limiter.admit(caller, body).await?, Default::default()),
        // An open route reads no body, and is answered however busy the server is.
        None => Default::default(),
    };
    let is_by_token = route.access == Access::WebhookToken;
    (route.handler)(Call { app, engine, execution_id, is_by_token, head, body, unread: unread.into(), permit }).await
}

fn wrong_method(routes: &[Route]) -> Response {
    let allowed = routes.iter().map(|route| route.method).collect::<Vec<_>>().join(", ");
    let error = Error::new(ErrorKind::Invalid, format!("this route takes only {allowed}"), SEE_ROUTES);
    ([(ALLOW, allowed)], Refusal::with_status(StatusCode::METHOD_NOT_ALLOWED, error)).into_response()
}
