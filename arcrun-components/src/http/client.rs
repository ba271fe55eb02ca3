//! Sends a request for a step: under the address rules, along redirects, within the limits on time and size.

use std::sync::{Arc, OnceLock};

use arcrun_core::internal::{VALUE_BYTES, host_fits};
use arcrun_core::{StepContext, StepError};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{self, HeaderValue};
use reqwest::{Method, Response};
use url::{Host, Url};

use super::reply::Reply;
use super::request::{Request, host_and_port, host_of};
use crate::addresses::{self, Forbidden};
use crate::settings::Settings;
use crate::support::refuse;

const MOST_REDIRECTS: usize = 10;

pub(crate) struct Client {
    settings: Arc<Settings>,
    /// Made at the first request, since that takes longer than many whole runs.
    pool: OnceLock<reqwest::Result<reqwest::Client>>,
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
        if !matches!(request.method, Method::GET | Method::HEAD) {
            request.headers.entry("idempotency-key").or_insert(HeaderValue::try_from(step.idempotency_key())?);
        }
        // Some servers refuse these without a length.
        if request.body.is_none() && matches!(request.method, Method::POST | Method::PUT | Method::PATCH) {
            request.headers.insert(header::CONTENT_LENGTH, 0.into());
        }
        let (host, limit, exchange) = (host_of(&request.url), request.timeout, self.follow(request, step));
        if step.timeout().is_some() {
            return exchange.await;
        }
        let late =
            |_| StepError::new(format!("{host} gave no whole reply in {limit:?}; set `policy.timeout` to wait longer"));
        tokio::time::timeout(limit, exchange).await.map_err(late)?
    }

    async fn follow(&self, mut request: Request, step: &StepContext) -> Result<Reply, StepError> {
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send_once(&request).await?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308));
            match location.and_then(|location| request.url.join(&String::from_utf8_lossy(location.as_bytes())).ok()) {
                Some(url) => request.redirect(response.status(), url, step)?,
                None => return read(response).await,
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
        let build = || {
            // A proxy would resolve names itself, out of the address rules' sight.
            let builder = reqwest::Client::builder().no_proxy().dns_resolver(GuardedResolver(self.settings.clone()));
            builder
                .redirect(reqwest::redirect::Policy::none())
                .user_agent(concat!("arcrun/", env!("CARGO_PKG_VERSION")))
                .build()
        };
        self.pool.get_or_init(build).as_ref().map_err(|error| {
            refuse(format!(
                "no HTTP client can be made: {}; install the system's CA certificates",
                StepError::from(error)
            ))
        })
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

async fn read(mut response: Response) -> Result<Reply, StepError> {
    let (url, mut bytes) = (response.url().clone(), Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(|error| failed(&url, &error))? {
        if bytes.len() + chunk.len() > VALUE_BYTES {
            return Err(refuse(format!(
                "the reply of {} is past the limit of {} MiB; ask for less at a time",
                host_of(&url),
                VALUE_BYTES >> 20
            )));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Reply { url, status: response.status(), headers: std::mem::take(response.headers_mut()), body: bytes })
}

fn failed(url: &Url, error: &(dyn std::error::Error + 'static)) -> StepError {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    match cause.downcast_ref::<Forbidden>() {
        Some(forbidden) => refuse(format!("{}: {forbidden}", host_of(url))),
        None => StepError::new(format!(
            "the request to {} failed: {cause}; check the URL and the service, then retry",
            host_of(url)
        )),
    }
}
