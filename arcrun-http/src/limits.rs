//! Limits on the size, the rate and the number of requests, so that overload is refused and takes no memory.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::{Error, ErrorKind};
use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::respond::Refusal;

/// The memory that one caller's open requests may take, in KiB. Each counts as its body, and a floor besides.
const SHARE_KIB: usize = 128 * 1024;
const FLOOR_KIB: usize = 128;
/// A file goes through a chunk at a time.
const STREAM_KIB: usize = 4 * 1024;
const SHARES: usize = 4;
/// A client that is cut off while it sends never sees the refusal, so up to this much is read and dropped.
const DISCARDED_BYTES: usize = 64 << 20;

const LINGER: Duration = Duration::from_millis(200);

/// Limits on requests. It can also be deserialized from a file of its field names.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of a request's body; 4 MiB by default.
    pub body_bytes: usize,
    /// How long a body may take to arrive; 15,000 by default.
    pub body_timeout_ms: u64,
    /// For each key or token; 200 by default. Five seconds' worth may come at once.
    pub requests_per_second: NonZeroU32,
    /// How many connections may be open at once; 4,096 by default. Each takes one of the process's open files.
    pub connections: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 4 << 20,
            body_timeout_ms: 15_000,
            requests_per_second: const { NonZeroU32::MIN.saturating_add(199) },
            connections: const { NonZeroU32::MIN.saturating_add(4_095) },
        }
    }
}

pub(crate) struct Limiter {
    pub limits: Limits,
    rate_limiter: DefaultKeyedRateLimiter<String>,
    share_kib: usize,
    memory: Arc<Semaphore>,
    /// By caller.
    shares: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// The memory that a request takes until it is answered.
#[derive(Default)]
pub(crate) struct MemoryPermit(Vec<OwnedSemaphorePermit>);

impl MemoryPermit {
    fn take<const N: usize>(&mut self, pools: [&Arc<Semaphore>; N], kib: usize) -> Result<(), Refusal> {
        for pool in pools {
            self.0.push(pool.clone().try_acquire_many_owned(kib as u32).map_err(|_| {
                let error = Error::new(
                    ErrorKind::RateLimited,
                    "too many requests are open",
                    "send it again shortly; nothing was started",
                );
                Refusal::with_status(StatusCode::SERVICE_UNAVAILABLE, error)
            })?);
        }
        Ok(())
    }
}

impl Limiter {
    pub fn new(limits: Limits) -> Self {
        let rate = limits.requests_per_second;
        let quota = Quota::per_second(rate).allow_burst(rate.saturating_mul(NonZeroU32::MIN.saturating_add(4)));
        // The largest body must fit, or it could never be admitted.
        let share_kib = SHARE_KIB.max(limits.body_bytes.min(u32::MAX as usize) / 1024 + FLOOR_KIB);
        Self {
            limits,
            share_kib,
            rate_limiter: RateLimiter::keyed(quota),
            memory: Semaphore::new(SHARES * share_kib).into(),
            shares: Mutex::default(),
        }
    }

    fn check_rate(&self, caller: &String) -> Result<(), Error> {
        self.rate_limiter.check_key(caller).map_err(|_| {
            let message =
                format!("this caller is past the limit of {} requests a second", self.limits.requests_per_second);
            Error::new(ErrorKind::RateLimited, message, "wait for the seconds in `Retry-After`, and send it again")
                .or("or ask the operator to raise `http.requests_per_second`")
        })
    }

    /// `caller` must have been authenticated, so that strangers cannot grow the tables.
    fn share_of(&self, caller: String) -> Result<Arc<Semaphore>, Error> {
        self.check_rate(&caller)?;
        Ok(self.shares.lock().entry(caller).or_insert_with(|| Semaphore::new(self.share_kib).into()).clone())
    }

    /// Reads the body of a request.
    pub async fn admit(&self, caller: String, body: Body) -> Result<(Bytes, MemoryPermit), Refusal> {
        self.in_time(self.read(body, [&self.share_of(caller)?, &self.memory])).await?
    }

    /// For a request that streams a file, in or out.
    pub fn admit_stream(&self, caller: String) -> Result<MemoryPermit, Refusal> {
        let mut permit = MemoryPermit::default();
        permit.take([&self.share_of(caller)?, &self.memory], STREAM_KIB).map(|()| permit)
    }

    /// Waits for a body, or for the next piece of a file.
    pub async fn in_time<T>(&self, arrival: impl Future<Output = T>) -> Result<T, Refusal> {
        let timeout = Duration::from_millis(self.limits.body_timeout_ms);
        tokio::time::timeout(timeout, arrival).await.map_err(|_| {
            let message = format!("the body did not arrive within {timeout:?}");
            Refusal::with_status(
                StatusCode::REQUEST_TIMEOUT,
                Error::new(ErrorKind::LimitExceeded, message, "send the whole body at once"),
            )
        })
    }

    /// Adds the memory of a body that has to be parsed whole.
    pub fn admit_tree(&self, permit: &mut MemoryPermit, bytes: usize) -> Result<(), Refusal> {
        if bytes / 1024 > (SHARES - 1) * self.share_kib {
            let message = "the body has too many values to parse within the memory for requests";
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                message,
                "send so large an input to the workflow's webhook",
            )
            .into());
        }
        permit.take([&self.memory], bytes / 1024)
    }

    async fn read(&self, body: Body, pools: [&Arc<Semaphore>; 2]) -> Result<(Bytes, MemoryPermit), Refusal> {
        let (declared, mut permit) = (body.size_hint().lower() as usize, MemoryPermit::default());
        let (mut chunks, mut bytes, mut seen) = (body.into_data_stream(), Vec::new(), 0);
        permit.take(pools, FLOOR_KIB)?;
        while declared.max(seen) <= DISCARDED_BYTES.max(self.limits.body_bytes) {
            // A client that waits before it sends its body still gets the refusal, a little later.
            let is_refused = declared.max(seen) > self.limits.body_bytes;
            let next = if is_refused {
                tokio::time::timeout(LINGER, chunks.next()).await.unwrap_or_default()
            } else {
                chunks.next().await
            };
            let Some(chunk) = next else { break };
            let chunk = chunk.map_err(|error| {
                Error::new(ErrorKind::Invalid, format!("the body cannot be read: {error}"), "send it again")
            })?;
            seen += chunk.len();
            if !is_refused {
                let kib = seen / 1024 - bytes.len() / 1024;
                if kib > 0 {
                    permit.take(pools, kib)?;
                }
                bytes.extend_from_slice(&chunk);
            }
        }
        if declared.max(seen) > self.limits.body_bytes {
            Err(self.too_large().into())
        } else {
            Ok((bytes.into(), permit))
        }
    }

    fn too_large(&self) -> Error {
        let message = format!("the body is past the limit of {} bytes", self.limits.body_bytes);
        Error::new(
            ErrorKind::LimitExceeded,
            message,
            "upload the data with POST /files and send its file value, or send a URL to it",
        )
        .or("or ask the operator to raise `http.body_bytes`")
    }
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;

    use super::*;

    #[tokio::test]
    async fn a_caller_past_its_share_of_open_requests_is_refused_and_no_other() {
        let (limiter, mut open) =
            (Limiter::new(Limits { requests_per_second: 10_000.try_into().unwrap(), ..Limits::default() }), Vec::new());
        let chunked = || Body::from_stream(futures_util::stream::iter([Ok::<_, Error>("{}")]));
        for _ in 0..SHARE_KIB / FLOOR_KIB {
            open.push(limiter.admit("busy".into(), chunked()).await.ok().unwrap());
        }
        let refused = limiter.admit("busy".into(), chunked()).await.err().unwrap().into_response();
        assert_eq!(
            (refused.status(), refused.headers()["retry-after"].as_bytes()),
            (StatusCode::SERVICE_UNAVAILABLE, &b"1"[..])
        );
        assert!(limiter.admit("other".into(), chunked()).await.is_ok());
        open.pop();
        assert!(limiter.admit("busy".into(), chunked()).await.is_ok());
    }
}
