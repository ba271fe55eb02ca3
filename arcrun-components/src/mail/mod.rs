//! `send_mail`.

mod message;
mod server;

use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::Json;
use arcrun_core::{Component, StepContext, StepError};
use serde::Deserialize;
use serde_json::json;

use crate::settings::Settings;
use crate::shared::Shared;
use crate::support::{contract, unparsed};
use server::Server;

/// For a step with no `policy.timeout`.
const TIME_LIMIT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
struct SendMail {
    server: String,
}

pub(crate) fn component(shared: &Arc<Shared>) -> Box<dyn Component> {
    let settings = shared.settings.clone();
    unparsed(
        contract!("send_mail"),
        |_| true,
        move |call, parameters, step| send_mail(settings.clone(), call, parameters, step),
    )
}

async fn send_mail(
    settings: Arc<Settings>,
    call: SendMail,
    parameters: Json,
    step: StepContext,
) -> Result<Json, StepError> {
    step.keep_credentials_in("server", &parameters)?;
    let server = Server::find(&settings, &call.server, &step).await?;
    let message = message::build(&parameters, &step).await?;
    let sent = tokio::time::timeout(step.timeout().map_or(TIME_LIMIT, |_| Duration::MAX), server.send(&message)).await;
    let reply = sent.map_err(|_| {
        let message = format!("the mail server gave no answer in {TIME_LIMIT:?}; set `policy.timeout` to wait longer");
        StepError::new(message).outcome_unknown()
    })??;
    let recipients = Vec::from_iter(message.envelope().to().iter().map(ToString::to_string));
    Ok(Json::of(
        &json!({"message_id": message.headers().get_raw("Message-ID"), "recipients": recipients, "reply": reply}),
    ))
}
