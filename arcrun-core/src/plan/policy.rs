//! How a node is retried, repeated and limited.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Templated;

#[derive(Debug, Clone)]
pub(crate) struct Policy {
    pub retry: Backoff,
    pub timeout: Option<Duration>,
    pub cache: Option<Duration>,
    pub ask_on_crash: bool,
    pub concurrency: usize,
    pub max_failures: Option<usize>,
    pub collect: bool,
    pub max_iterations: usize,
    pub interval: Option<Duration>,
}

#[derive(Debug, Clone)]
pub(crate) struct Backoff {
    pub attempts: u32,
    pub delay: Duration,
    pub factor: f64,
    pub max_delay: Duration,
}

/// A limit across executions, on those of a workflow or on the attempts of a node.
#[derive(Debug)]
pub(crate) struct Limit {
    pub key: Templated,
    pub capacity: Capacity,
    /// Whether an execution ends when it is full, and does not wait.
    pub skips: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Capacity {
    pub concurrency: Option<usize>,
    pub rate: Option<Rate>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Rate {
    pub starts: usize,
    pub period_ms: i64,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            retry: Backoff {
                attempts: 1,
                delay: Duration::from_secs(1),
                factor: 2.0,
                max_delay: Duration::from_secs(300),
            },
            timeout: None,
            cache: None,
            ask_on_crash: false,
            concurrency: 1,
            max_failures: None,
            collect: true,
            max_iterations: 1_000,
            interval: None,
        }
    }
}
