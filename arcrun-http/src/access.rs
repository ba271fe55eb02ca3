//! Who a request is from, and so which namespace it sees and how far it is trusted.

use arcrun_core::{Engine, Error, ErrorKind, Result, Scope};
use axum::http::header::{AUTHORIZATION, USER_AGENT};

use crate::call::Head;

pub(crate) const KEY_HEADER: &str = "x-arcrun-api-key";

/// What a route asks of its caller.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Open,
    Key(Scope),
    /// The workflow's own token, in the path.
    WebhookToken,
    /// The token of a `callback_url`, or else a key.
    CallbackToken,
}

pub(crate) struct Caller {
    pub engine: Engine,
    /// Whose rate limit the request counts towards; `None` on an open route.
    pub rate_key: Option<String>,
    /// The one execution that a callback's token is good for.
    pub execution_id: Option<String>,
}

impl Access {
    pub async fn check(self, engine: &Engine, head: &Head) -> Result<Caller> {
        let engine = engine.for_client(head.header(USER_AGENT.as_str()).unwrap_or("http"));
        let (engine, rate_key, execution_id) = match (self, head.query("token")) {
            (Self::Open, _) => return Ok(Caller { engine, rate_key: None, execution_id: None }),
            (Self::WebhookToken, _) => {
                (engine.for_webhook(head.path("token"), head.path("name")).await?, head.path("token").into(), None)
            }
            (Self::CallbackToken, Some(token)) => {
                let (engine, id) = engine.for_callback(token).await?;
                let rate_key = format!("callbacks of {}", engine.namespace());
                (engine, rate_key, Some(id))
            }
            (Self::CallbackToken, None) => return by_key(&engine, head, Scope::Agent).await,
            (Self::Key(scope), _) => return by_key(&engine, head, scope).await,
        };
        Ok(Caller { engine, rate_key: Some(rate_key), execution_id })
    }
}

async fn by_key(engine: &Engine, head: &Head, needed: Scope) -> Result<Caller> {
    let bearer = head.header(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim());
    let secret = head.header(KEY_HEADER).or(bearer).filter(|key| !key.is_empty()).ok_or_else(|| {
        Error::new(ErrorKind::AuthMissing, "this route needs a key", "send the header `Authorization: Bearer ak_…`")
            .or("the operator makes a key with `arcrun key create`")
    })?;
    let (engine, key) = engine.for_key(secret, needed).await?;
    Ok(Caller { engine, rate_key: Some(key.id), execution_id: None })
}
