//! Sends a request for a step: under the address rules, along redirects, within the limits on time and size.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arcrun_core::internal::{VALUE_BYTES, host_fits};
use arcrun_core::{StepContext, StepError};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{self, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use tokio::time::Instant;
use url::{Host, Url};

use super::reply::Reply;
use super::request::{Request, host_and_port, host_of};
use crate::addresses::{self, Forbidden};
use crate::settings::Settings;
use crate::support::{growth_as_json, refuse};

/// As bytes, as text and as JSON, and then in an output that holds two of those.
const COPIES_OF_A_REPLY: usize = 6;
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
        let mut time = TimeLimit::of(&request, step);
        for _ in 0..=MOST_REDIRECTS {
            let response = time.run(self.send_once(&request)).await?;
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
                None => {
                    return read(response, request.line(), &mut time, step).await.map_err(StepError::outcome_unknown);
                }
            }
        }
        Err(refuse(format!("{} redirects more than {MOST_REDIRECTS} times; check the URL", host_of(&request.url))))
    }

    async fn send_once(&self, request: &Request) -> Result<Response, StepError> {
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
        let mut builder =
            self.pool()?.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        }
        builder.send().await.map_err(|error| failed(&request.url, &error))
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

/// The time that is left for a request whose step has no `policy.timeout`. A wait for memory takes none of it.
struct TimeLimit {
    left: Option<Duration>,
    whole: Duration,
    host: String,
}

impl TimeLimit {
    fn of(request: &Request, step: &StepContext) -> Self {
        Self {
            left: step.timeout().is_none().then_some(request.timeout),
            whole: request.timeout,
            host: host_of(&request.url),
        }
    }

    async fn run<T>(&mut self, work: impl Future<Output = Result<T, StepError>>) -> Result<T, StepError> {
        let (Some(left), began) = (&mut self.left, Instant::now()) else { return work.await };
        let done = tokio::time::timeout(*left, work).await.ok().filter(|_| !left.is_zero());
        *left = left.saturating_sub(began.elapsed());
        done.unwrap_or_else(|| {
            let (host, whole) = (&self.host, self.whole);
            Err(StepError::new(format!("{host} gave no whole reply in {whole:?}; set `policy.timeout` to wait longer"))
                .outcome_unknown())
        })
    }
}

async fn read(
    mut response: Response,
    request_line: String,
    time: &mut TimeLimit,
    step: &StepContext,
) -> Result<Reply, StepError> {
    let (url, mut bytes) = (response.url().clone(), Vec::new());
    while let Some(chunk) = time.run(async { response.chunk().await.map_err(|error| failed(&url, &error)) }).await? {
        if bytes.len() + chunk.len() > VALUE_BYTES {
            return Err(refuse(format!(
                "the reply of {} is past the limit of {} MiB; ask for less at a time",
                host_of(&url),
                VALUE_BYTES >> 20
            )));
        }
        step.reserve(COPIES_OF_A_REPLY * (chunk.len() + growth_as_json(&chunk))).await?;
        bytes.extend_from_slice(&chunk);
    }
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    Ok(Reply { request_line, url, status, headers, body: bytes, is_in_progress: false })
}

fn failed(url: &Url, error: &reqwest::Error) -> StepError {
    let outermost: &(dyn std::error::Error + 'static) = error;
    let cause = std::iter::successors(Some(outermost), |error| error.source()).last().unwrap_or(outermost);
    if let Some(forbidden) = cause.downcast_ref::<Forbidden>() {
        return refuse(format!("{}: {forbidden}", host_of(url)));
    }
    let failure = StepError::new(format!(
        "the request to {} failed: {cause}; check the URL and the service, then retry",
        host_of(url)
    ));
    if error.is_connect() { failure } else { failure.outcome_unknown() }
}
