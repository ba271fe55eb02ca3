//! Sends a request for a step: under the address rules, along redirects, within the limits on time and size.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arcrun_core::internal::host_fits;
use arcrun_core::{StepContext, StepError};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{self, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::time::Instant;
use url::Host;

use super::receive::receive;
use super::reply::Reply;
use super::request::{Request, host_and_port, host_of, not_completed};
use super::time_limit::{Progress, TimeLimit};
use crate::addresses;
use crate::settings::Settings;
use crate::support::refuse;

const MOST_REDIRECTS: usize = 10;
/// How long a request is repeated while the service says that the first under its key is in progress.
const IN_PROGRESS_TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_REPEAT_DELAY: Duration = Duration::from_millis(250);
const LONGEST_REPEAT_DELAY: Duration = Duration::from_secs(5);
/// A longer `Retry-After` is left to `policy.retry`, whose wait is stored and holds no process.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

pub(crate) struct Client {
    settings: Arc<Settings>,
    /// Made at the first request, since that takes longer than many whole runs.
    pool: OnceLock<reqwest::Client>,
}

impl Client {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, pool: OnceLock::new() }
    }

    pub async fn send(&self, mut request: Request, step: &StepContext) -> Result<Reply, StepError> {
        // Only this host is checked: a redirect to another takes no credential along.
        let (host, port) = host_and_port(&request.url);
        step.check_host(host, port)?;
        request.mask_password(step);
        if request.writes() {
            request.headers.entry("idempotency-key").or_insert(HeaderValue::try_from(step.idempotency_key())?);
        }
        if let Some(parent) = step.traceparent() {
            request.headers.entry("traceparent").or_insert(HeaderValue::try_from(parent)?);
        }
        // Some servers refuse these without a length.
        if request.body.is_none() && matches!(request.method, Method::POST | Method::PUT | Method::PATCH) {
            request.headers.insert(header::CONTENT_LENGTH, 0.into());
        }
        let line = request.line();
        let sent = match request.writes() && step.follows_unknown_outcome() {
            true => self.repeat_while_in_progress(request, step).await,
            false => self.exchange(request, step).await,
        };
        sent.map_err(|error| error.with_detail(line))
    }

    /// After an unknown outcome, a 409 means that the service is still busy with the first request under this key.
    async fn repeat_while_in_progress(&self, request: Request, step: &StepContext) -> Result<Reply, StepError> {
        let (began, mut delay) = (Instant::now(), FIRST_REPEAT_DELAY);
        loop {
            let mut reply = self.exchange(request.clone(), step).await?;
            reply.is_in_progress = reply.status == StatusCode::CONFLICT;
            let wait = reply.retry_after().unwrap_or_default().max(delay);
            if !reply.is_in_progress || began.elapsed() >= IN_PROGRESS_TIMEOUT || wait > LONGEST_RETRY_AFTER {
                return Ok(reply);
            }
            step.note("HTTP 409: the first request under this key is still in progress, so it is sent again");
            tokio::time::sleep(wait).await;
            delay = LONGEST_REPEAT_DELAY.min(delay * 2);
        }
    }

    async fn exchange(&self, mut request: Request, step: &StepContext) -> Result<Reply, StepError> {
        let mut time = TimeLimit::new(request.timeout, host_of(&request.url), step);
        let progress = time.progress.clone();
        for _ in 0..=MOST_REDIRECTS {
            let response = time.run(self.send_once(&request, &progress, step)).await?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308));
            // These say that the request was carried out, whatever becomes of the next one.
            if request.writes() && matches!(response.status().as_u16(), 301..=303) {
                step.mark_outcome_unknown();
            }
            match location.and_then(|location| request.url.join(&String::from_utf8_lossy(location.as_bytes())).ok()) {
                Some(url) => request.redirect(response.status(), url, step)?,
                None => return receive(response, &request, &mut time, step).await.map_err(StepError::outcome_unknown),
            }
        }
        Err(refuse(format!("{} redirects more than {MOST_REDIRECTS} times; check the URL", host_of(&request.url))))
    }

    async fn send_once(
        &self,
        request: &Request,
        progress: &Progress,
        step: &StepContext,
    ) -> Result<Response, StepError> {
        let (host, port) = host_and_port(&request.url);
        if request
            .only_to
            .as_ref()
            .is_some_and(|hosts| !hosts.iter().any(|allowed| allowed == "*" || host_fits(allowed, host, port)))
        {
            return Err(refuse(format!(
                "the module may not call {host}; add it to `capabilities.http` in its contract"
            )));
        }
        let address = match (request.url.scheme(), request.url.host()) {
            ("http" | "https", Some(Host::Ipv4(address))) => Some(address.into()),
            ("http" | "https", Some(Host::Ipv6(address))) => Some(address.into()),
            ("http" | "https", _) => None,
            (scheme, _) => {
                return Err(refuse(format!("a URL cannot start with `{scheme}:`; write `http://` or `https://`")));
            }
        };
        address
            .map_or(Ok(()), |address| addresses::check(&self.settings, address))
            .map_err(|forbidden| refuse(forbidden.to_string()))?;
        let (mut builder, mut headers) =
            (self.pool()?.request(request.method.clone(), request.url.clone()), request.headers.clone());
        if let Some(body) = &request.body {
            let (body, length) = body.open(progress, step).await?;
            // A stream would go without one, which many services refuse.
            if body.as_bytes().is_none() {
                headers.insert(header::CONTENT_LENGTH, length.into());
            }
            builder = builder.body(body);
        }
        builder.headers(headers).send().await.map_err(|error| not_completed(&request.url, &error))
    }

    fn pool(&self) -> Result<&reqwest::Client, StepError> {
        if let Some(pool) = self.pool.get() {
            return Ok(pool);
        }
        let build = || {
            // A proxy would resolve names itself, out of the address rules' sight.
            let builder = reqwest::Client::builder().no_proxy().dns_resolver(GuardedResolver(self.settings.clone()));
            builder
                .redirect(reqwest::redirect::Policy::none())
                .user_agent(concat!("arcrun/", env!("CARGO_PKG_VERSION")))
                .build()
        };
        // A failure is not kept, since it may pass: the certificates cannot be read while no file can be opened.
        let built = build().map_err(|error| {
            let fix = "install the system's CA certificates; if it has them, the process may be out of open files";
            StepError::new(format!("no HTTP client can be made: {}; {fix}", StepError::from(error)))
        })?;
        Ok(self.pool.get_or_init(|| built))
    }
}

/// Makes reqwest connect only to addresses that are allowed.
struct GuardedResolver(Arc<Settings>);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let settings = self.0.clone();
        Box::pin(async move { Ok(Box::new(addresses::resolve(&settings, name.as_str()).await?.into_iter()) as Addrs) })
    }
}
