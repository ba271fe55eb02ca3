//! Every page of the console, and what each request goes through: its origin, its session, its scope and its form.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::{Error, ErrorKind, Result, Scope};
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::{sleep, timeout};

use super::query::Query;
use super::state::WATCH_INTERVAL;
use super::visit::{Shown, Viewer, Visit};
use super::{batches, execution, executions, inbox, layout, link, retry, session, step, system, workflows};
use crate::app::App;
use crate::call::Head;
use crate::respond::{Refusal, panicked};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// A page is fetched again after this long anyway, for what no revision covers, such as workers and limits.
const LONGEST_WATCH: Duration = Duration::from_secs(3);

type Handler = fn(Visit) -> BoxFuture<'static, Result<Shown>>;

/// A GET needs the scope `read`, and a POST `agent`. The engine refuses what only a person may do.
fn handler(method: &Method, page: &str) -> Option<Handler> {
    Some(match (method.as_str(), page) {
        ("GET", "executions") => |visit| executions::list(visit).boxed(),
        ("GET", "execution") => |visit| execution::show(visit).boxed(),
        ("GET", "attempts") => |visit| step::attempts(visit).boxed(),
        ("GET", "value") => |visit| step::download_value(visit).boxed(),
        ("GET", "file") => |visit| step::download_file(visit).boxed(),
        ("GET", "retry") => |visit| retry::preview(visit).boxed(),
        ("POST", "retry") => |visit| retry::retry(visit).boxed(),
        ("GET", "cancel") => |visit| retry::confirm_cancel(visit).boxed(),
        ("POST", "cancel") => |visit| retry::cancel(visit).boxed(),
        ("GET", "confirm") => |visit| batches::confirm(visit).boxed(),
        ("POST", "batch") => |visit| batches::start(visit).boxed(),
        ("GET", "batch") => |visit| batches::follow(visit).boxed(),
        ("GET", "inbox") => |visit| inbox::list(visit).boxed(),
        ("POST", "answer") => |visit| inbox::answer(visit).boxed(),
        ("GET", "workflows") => |visit| workflows::list(visit).boxed(),
        ("GET", "workflow") => |visit| workflows::show(visit).boxed(),
        ("POST", "run") => |visit| workflows::run(visit).boxed(),
        ("POST", "rollback") => |visit| workflows::rollback(visit).boxed(),
        ("GET", "schedules") => |visit| system::schedules(visit).boxed(),
        ("POST", "schedules") => |visit| system::set_schedule(visit).boxed(),
        ("GET", "workers") => |visit| system::workers(visit).boxed(),
        ("GET", "limits") => |visit| system::limits(visit).boxed(),
        ("GET", "changes") => |visit| changes(visit).boxed(),
        _ => return None,
    })
}

pub(crate) fn router(app: &Arc<App>) -> Router {
    let (for_pages, for_links) = (app.clone(), app.clone());
    let links = move |request| guarded("/answer/{token}", link::answer(for_links, request));
    Router::new()
        .route("/ui", get(async || Redirect::to("ui/executions")))
        .route("/ui/", get(async || Redirect::to("executions")))
        .route("/ui/assets/{name}", get(layout::asset))
        .route("/ui/{page}", any(move |request| guarded("/ui/{page}", page(for_pages, request))))
        .route("/answer/{token}", any(links))
}

async fn guarded(route: &'static str, answer: impl Future<Output = Response>) -> Response {
    let answered = AssertUnwindSafe(answer).catch_unwind().await;
    let mut response = answered.unwrap_or_else(|_| layout::refusal(None, panicked()));
    // With `no-referrer`, a browser would hide the origin of a form too.
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    tracing::debug!(route, status = response.status().as_u16(), "request");
    response
}

async fn page(app: Arc<App>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let mut viewer = None;
    let answered = async {
        let head = Head::read(parts).await?;
        session::check_origin(&head, &app)?;
        match head.path("page") {
            "sign-in" => session::sign_in(&app, &head, body).await,
            "sign-out" if head.parts.method == Method::POST => session::sign_out(&app, &head).await,
            _ => match session::viewer(&app, &head).await? {
                Some(found) => visit(&app, viewer.insert(found), head, body).await,
                None => Ok(session::ask_to_sign_in(&app, &head)),
            },
        }
    };
    answered.await.unwrap_or_else(|refusal| layout::refusal(viewer.as_ref(), refusal))
}

async fn visit(app: &Arc<App>, viewer: &Viewer, head: Head, body: Body) -> Result<Response, Refusal> {
    let (method, page) = (&head.parts.method, head.path("page"));
    let missing = || Error::new(ErrorKind::NotFound, "the console has no such page", "choose one from the menu");
    let handler = handler(method, page).ok_or_else(missing)?;
    let asks_to_act = method == Method::POST || matches!(page, "retry" | "cancel" | "confirm");
    if asks_to_act && !viewer.scope.allows(Scope::Agent) {
        let next = "sign in with a key of the scope `full` to act";
        return Err(Error::new(ErrorKind::Forbidden, "your key can only look", next).into());
    }
    let caller = viewer.key.as_ref().map(|key| key.id.clone()).unwrap_or_default();
    let (query, permit) = match method == Method::POST {
        true => session::read_form(app, caller, body).await?,
        false => (Query(head.query.clone()), app.limiter.admit(caller, Body::empty()).await?.1),
    };
    if method == Method::POST {
        tracing::info!(action = page, key = viewer.key.as_ref().map(|key| &key.id), "an action in the console");
    }
    Ok(match handler(Visit { app: app.clone(), viewer: viewer.clone(), query, permit }).await? {
        Shown::Page(view) => layout::page(StatusCode::OK, viewer, &view),
        Shown::Redirect(address) => Redirect::to(&address).into_response(),
        Shown::Raw(response) => response,
    })
}

/// Answers with the revision of what a page shows, once that differs from the one that it has `seen`.
async fn changes(visit: Visit) -> Result<Shown> {
    let (console, engine) = (&visit.app.console, visit.engine());
    let read = async || {
        let own = match visit.query.get("id") {
            Some(id) => console.revision(engine, Some(id)).await?,
            None => String::new(),
        };
        let all = if visit.query.get("all").is_some() { console.revision(engine, None).await? } else { String::new() };
        Result::<_>::Ok(own + &all)
    };
    let changed = async {
        loop {
            match read().await? {
                revision if Some(&*revision) == visit.query.get("seen") => sleep(WATCH_INTERVAL / 2).await,
                revision => return Result::<_>::Ok(revision),
            }
        }
    };
    let changed = visit.app.draining.run_until_cancelled(timeout(LONGEST_WATCH, changed)).await;
    let revision = changed.and_then(Result::ok).transpose()?;
    Ok(Shown::Raw(revision.or(visit.query.get("seen").map(Into::into)).unwrap_or_default().into_response()))
}
