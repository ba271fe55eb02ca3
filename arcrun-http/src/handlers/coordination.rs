//! Sending events, and listing limits.

use arcrun_core::Event;
use arcrun_core::internal::Reply;

use crate::call::Call;
use crate::respond::{Outcome, reply};

pub(crate) async fn send_event(call: Call) -> Outcome {
    call.head.check_query(&["id"])?;
    let data = (!call.body.is_empty()).then(|| call.json()).transpose()?;
    let id = call.head.query("id").or(call.head.header("idempotency-key")).map(Into::into);
    reply(Reply::new(call.engine.send_event(Event::of_parts(call.head.path("name").into(), data, id)).await?))
}

pub(crate) async fn limits(call: Call) -> Outcome {
    reply(Reply::list("limits", &call.engine.limits(call.head.page()?).await?))
}
