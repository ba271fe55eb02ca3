//! Signing in and out, and the check that an action comes from the console's own pages.

use arcrun_core::{Error, ErrorKind, Result, Scope};
use axum::body::Body;
use axum::http::header::SET_COOKIE;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use url::Url;

use super::layout;
use super::parts::sentence;
use super::query::Query;
use super::visit::Viewer;
use crate::app::App;
use crate::call::{Head, strict_form};
use crate::limits::MemoryPermit;
use crate::respond::Refusal;

/// As long as the engine keeps a session.
const COOKIE_SECONDS: u32 = 7 * 24 * 3600;

/// A browser sends a host's cookies to all its ports, so two consoles on one machine need two names.
fn cookie_name(head: &Head) -> String {
    let port = head.header("host").and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("arcrun-session{}", port.map(|port| format!("-{port}")).unwrap_or_default())
}

fn cookie(head: &Head) -> Option<&str> {
    let (name, lines) = (cookie_name(head), head.parts.headers.get_all("cookie").into_iter());
    let mut cookies = lines.filter_map(|line| str::from_utf8(line.as_bytes()).ok()).flat_map(|line| line.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='))
}

/// With no `Path`, the cookie is for the folder of the page that sets it, under whatever prefix that is.
fn with_cookie(head: &Head, session: &str, seconds: u32, next: &str) -> Response {
    let is_secure = head.header("origin").is_some_and(|origin| origin.starts_with("https://"));
    let (name, secure) = (cookie_name(head), if is_secure { "; Secure" } else { "" });
    let cookie = format!("{name}={session}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    ([(SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

/// `None` for somebody who has yet to sign in.
pub(super) async fn viewer(app: &App, head: &Head) -> Result<Option<Viewer>> {
    let Some(session) = cookie(head) else { return Ok(None) };
    if app.console.is_local() {
        let viewer = || Viewer { engine: app.engine.clone(), scope: Scope::Full, key: None };
        return Ok(app.console.is_local_session(session).then(viewer));
    }
    match app.engine.for_client("console").for_session(session, Scope::Read).await {
        Ok((engine, key)) => Ok(Some(Viewer { engine, scope: key.scope, key: Some(key) })),
        Err(error) if error.kind() == ErrorKind::AuthInvalid => Ok(None),
        Err(error) => Err(error),
    }
}

pub(super) fn check_origin(head: &Head, app: &App) -> Result<()> {
    let origin = head.header("origin").unwrap_or_default();
    let is_host = origin.split_once("://").zip(head.header("host")).is_some_and(|((_, named), host)| named == host);
    let public = app.engine.public_url().and_then(|url| Url::parse(url).ok());
    if head.parts.method == Method::GET
        || is_host
        || public.is_some_and(|url| url.origin().ascii_serialization() == origin)
    {
        return Ok(());
    }
    let next = "use the console's own form; behind a proxy, the operator sets `public_url` to its address";
    Err(Error::new(ErrorKind::Forbidden, "this action came from another site, so nothing was done", next))
}

pub(super) async fn read_form(app: &App, caller: String, body: Body) -> Result<(Query, MemoryPermit), Refusal> {
    let (bytes, permit) = app.limiter.admit(caller, body).await?;
    Ok((Query(strict_form(&String::from_utf8_lossy(&bytes))?), permit))
}

/// An address that a form names, if it is a page of the console.
pub(super) fn own_page(address: Option<&str>) -> &str {
    let is_own = |address: &&str| {
        let page = address.split('?').next().unwrap_or_default();
        page.bytes().all(|byte| byte.is_ascii_lowercase()) && address.bytes().all(|byte| byte.is_ascii_graphic())
    };
    address.filter(is_own).unwrap_or("executions")
}

pub(super) async fn sign_in(app: &App, head: &Head, body: Body) -> Result<Response, Refusal> {
    if let Some(session) = head.query("once").and_then(|link| app.console.redeem(link)) {
        return Ok(with_cookie(head, &session, COOKIE_SECONDS, "executions"));
    }
    if head.parts.method != Method::POST || app.console.is_local() {
        let is_signed_in = viewer(app, head).await?.is_some();
        return Ok(if is_signed_in {
            Redirect::to("executions").into_response()
        } else {
            form(app, "executions", None)
        });
    }
    let (fields, _permit) = read_form(app, "those who sign in".into(), body).await?;
    let next = own_page(fields.get("next"));
    Ok(match app.engine.open_session(fields.get("key").unwrap_or_default().trim()).await {
        Ok(session) => with_cookie(head, &session, COOKIE_SECONDS, next),
        Err(error) => form(app, next, Some(error)),
    })
}

pub(super) async fn sign_out(app: &App, head: &Head) -> Result<Response, Refusal> {
    app.engine.close_session(cookie(head).unwrap_or_default()).await?;
    Ok(with_cookie(head, "", 0, "sign-in"))
}

/// It leads back to the page that was asked for.
pub(super) fn ask_to_sign_in(app: &App, head: &Head) -> Response {
    let asked = Query(head.query.clone()).to(head.path("page"));
    form(app, own_page(Some(&*asked).filter(|_| head.parts.method == Method::GET)), None)
}

fn form(app: &App, next: &str, error: Option<Error>) -> Response {
    let body = html! {
        @if app.console.is_local() {
            h1 { "Open the console with its link" }
            p.muted { "The link signs in one browser, once. Run " code { "arcrun ui" } " again for a new one." }
        } @else {
            h1 { "Sign in to the console" }
            form.stack method="post" action="sign-in" {
                input type="hidden" name="next" value=(next);
                label.field {
                    span.name { "API key" }
                    input.mono type="password" name="key" placeholder="ak_…" required autofocus
                        autocomplete="current-password";
                }
                @if let Some(error) = error { p.problem role="alert" { (sentence(error.message())) } }
                button.primary { "Sign in" }
            }
            p.muted.small {
                "Make a key with " code { "arcrun key create" } ". With " code { "--scope read" } ", it can only look."
            }
        }
    };
    layout::card_page(StatusCode::UNAUTHORIZED, "", "Sign in", &body)
}

#[cfg(test)]
mod tests {
    use super::own_page;

    #[test]
    fn a_form_leads_only_to_a_page_of_the_console() {
        assert_eq!(own_page(Some("execution?id=a%2Fb")), "execution?id=a%2Fb");
        for elsewhere in ["//example.com", "https://example.com", "/ui", "..", "\\x", "inbox?\r\n", "javascript:x"] {
            assert_eq!(own_page(Some(elsewhere)), "executions");
        }
    }
}
