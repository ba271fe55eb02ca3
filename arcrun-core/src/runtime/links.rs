//! The link that answers one question.
//!
//! A hook's input holds only a *mark* in the link's place. Like a credential, the link is put in when a step calls out, and
//! is masked in what comes back. The mark is random, so no text that was written before the question can hold it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};

use super::Runtime;
use crate::base::json::{self, Json};
use crate::base::{digest, time};
use crate::catalog::routes;
use crate::component::{StepContext, failure_of};
use crate::credentials::Credential;
use crate::journal::{Event, JournalEntry, Link, Reader, Seq};
use crate::model::{Actor, Error, ErrorKind, PauseKind, Result, StepError};
use crate::replay;
use crate::report::Pause;
use crate::state::{Name, OpenPause};
use crate::store::StoreResult;

/// What masks and refusals call a link.
const NAME: &str = "answer_link";

/// The question of a link.
#[derive(Debug, Clone)]
pub struct LinkedQuestion {
    /// The execution that asks.
    pub execution_id: String,
    /// Its workflow.
    pub workflow: String,
    /// What it asks.
    pub pause: Pause,
    /// `None` while it is open.
    pub settled: Option<Settled>,
}

/// How a question ended.
#[derive(Debug, Clone)]
pub struct Settled {
    /// In RFC 3339.
    pub at: String,
    /// Who answered.
    pub by: Option<Actor>,
    /// The data, or the error that the step was failed with. `None` if it expired or was cancelled.
    pub answer: Option<Result<Json, String>>,
}

impl Link {
    pub(super) fn mark(&self) -> String {
        format!("answer-link-{}", digest::short_hex(&("mark", &self.incarnation, self.seq)))
    }
}

/// An incarnation is random, and only its digests ever leave the store.
fn proof(incarnation: &str, seq: Seq) -> String {
    digest::hex(&("link", incarnation, seq))
}

impl Runtime {
    /// The parameters of a step that calls out, with the link in place of its mark.
    pub(super) async fn fill_in_link(
        &self,
        link: &Link,
        parameters: Json,
        step: &StepContext,
    ) -> Result<Result<Json, StepError>> {
        let (mark, proof) = (link.mark(), proof(&link.incarnation, link.seq));
        step.mask(NAME, &proof);
        let text = String::from_utf8_lossy(parameters.text());
        if !text.contains(&mark) {
            return Ok(Ok(parameters));
        }
        let refuse = |message: &str| Ok(Err(StepError::new(message).permanent()));
        let Some(public_url) = self.any_public_url().await? else {
            return refuse(
                "the link has no address; start `arcrun serve`, or set `public_url` in the config file, then retry",
            );
        };
        if link.is_for_a_person {
            let Ok(credential) = step.entrust(Credential::new(NAME, &proof)) else {
                return refuse(
                    "an agent wrote this, so it gets no link to a question for a person; let a person push it",
                );
            };
            step.carry(credential);
        }
        let place =
            BASE64_URL_SAFE_NO_PAD.encode(json::to_bytes(&(self.store.namespace(), &link.execution_id, link.seq)));
        let url = Json::of(&routes::link_url(&public_url, &format!("{place}.{proof}"))).to_string();
        Ok(Ok(Json::written(text.replace(&mark, url.trim_matches('"')).into_bytes())))
    }

    /// The runtime of the question's namespace, and the question as it stands.
    pub async fn for_link(&self, token: &str) -> Result<(Self, LinkedQuestion)> {
        let refuse = || {
            let message = "this link is incomplete, or its execution has been removed";
            Error::new(ErrorKind::NotFound, message, "open the whole link as it was sent, or ask whoever sent it")
        };
        let (place, given) = token.split_once('.').ok_or_else(refuse)?;
        let place = BASE64_URL_SAFE_NO_PAD.decode(place).map_err(|_| refuse())?;
        let (namespace, id, seq): (String, String, Seq) = serde_json::from_slice(&place).map_err(|_| refuse())?;
        let runtime = self.in_namespace(&namespace).map_err(|_| refuse())?;
        let entry = runtime.store.find(&id).await?.filter(|entry| digest::same(&proof(&entry.incarnation, seq), given));
        let entry = entry.ok_or_else(refuse)?;
        let asked = replay::reading(&runtime.store, &entry, async |reader| reader.read(seq).await).await?;
        let JournalEntry { event: Event::Paused { step, pause: head }, payload: details, .. } = asked else {
            return Err(refuse());
        };
        let expires_at = (head.kind == PauseKind::Input).then_some(head.expires_at).ok_or_else(refuse)?;
        let pause =
            Pause::new(step.to_string(), &OpenPause { head, details, held: Vec::new(), hook_id: None }, expires_at);
        let is_open = !entry.status.is_finished()
            && runtime.reports().state(&entry).await?.activity.find(&Name::Pause(pause.pause_id.clone())).is_some();
        let settled = match expires_at.filter(|at| *at <= time::now()) {
            // The state may be newer than `entry`.
            _ if !is_open => {
                let entry = runtime.store.entry(&id).await?;
                Some(
                    replay::reading(&runtime.store, &entry, async |reader| end_of(reader, seq, &pause.pause_id).await)
                        .await?,
                )
            }
            expired => expired.map(|at| Settled { at: time::rfc3339(at), by: None, answer: None }),
        };
        Ok((runtime, LinkedQuestion { execution_id: id, workflow: entry.workflow, pause, settled }))
    }
}

async fn end_of(reader: &Reader, asked: Seq, pause_id: &str) -> StoreResult<Settled> {
    let mut heads = reader.heads(asked);
    while let Some(JournalEntry { seq, at, event, .. }) = heads.next().await? {
        match event {
            Event::Closed { pause, stamp: Some(_), answered, .. } if pause == pause_id => {
                let (output, _) = reader.result(seq + 1).await?;
                let answer = Some(failure_of(&output).map_or_else(|| Ok(output.get_or_null("data")), Err));
                let (at, by) = answered.map_or((at, None), |answered| (answered.at, Some(answered.by)));
                return Ok(Settled { at: time::rfc3339(at), by, answer });
            }
            Event::Closed { pause, .. } if pause != pause_id => {}
            Event::Closed { .. } | Event::Ended(_) => {
                return Ok(Settled { at: time::rfc3339(at), by: None, answer: None });
            }
            _ => {}
        }
    }
    Err(Reader::damaged(asked))
}
