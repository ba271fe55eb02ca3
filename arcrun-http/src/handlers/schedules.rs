//! Listing, pausing and resuming schedules.

use arcrun_core::internal::Reply;

use crate::call::Call;
use crate::respond::{Outcome, reply};

pub(crate) async fn list(call: Call) -> Outcome {
    reply(Reply::list("schedules", &call.engine.schedules().await?.into()))
}

pub(crate) async fn pause(call: Call) -> Outcome {
    reply(Reply::list("schedules", &call.engine.pause_schedule(call.head.path("name")).await?.into()))
}

pub(crate) async fn resume(call: Call) -> Outcome {
    reply(Reply::list("schedules", &call.engine.resume_schedule(call.head.path("name")).await?.into()))
}
