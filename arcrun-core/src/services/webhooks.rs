//! Checks a webhook's token, which stands in for a key where the sender cannot set a header.

use crate::base::digest;
use crate::model::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::store::block_kinds::WEBHOOK;

/// The namespace of the workflow `name`, if `token` is its webhook's.
pub(crate) async fn authenticate(runtime: &Runtime, token: &str, name: &str) -> Result<String> {
    if let Some(pointer) = runtime.store.shared().block(WEBHOOK, &digest::hex(&token)).await? {
        let own = runtime.in_namespace(&pointer.content)?.catalog().webhook_token(name).await?;
        if own.is_some_and(|own| digest::same(&own, token)) {
            return Ok(pointer.content);
        }
    }
    let next = "take the path from the workflow's `webhook_path`, which `arcrun get NAME` shows";
    Err(Error::new(ErrorKind::AuthInvalid, "the token is not that of this workflow's webhook", next))
}
