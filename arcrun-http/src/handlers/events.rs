//! An execution's log and progress as server-sent events. They are read from the store, so any server can send them.

use std::convert::Infallible;
use std::time::Duration;

use arcrun_core::internal::IfGiven;
use arcrun_core::{Page, Progress, Result, Scope, Status};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::access::Access;
use crate::call::Call;
use crate::respond::Outcome;

const INTERVAL: Duration = Duration::from_millis(200);

struct Follower {
    call: Call,
    /// The id of the last row that was sent.
    cursor: Option<String>,
    progress: Option<Progress>,
    is_behind: bool,
    has_ended: bool,
}

pub(crate) async fn stream(call: Call) -> Outcome {
    let cursor = call.head.header("last-event-id").filter(|id| !id.is_empty()).map(Into::into);
    let draining = call.app.draining.clone();
    let mut follower = Follower { call, cursor, progress: None, is_behind: false, has_ended: false };
    // The first poll comes before the headers, so that a wrong id or cursor is a plain error.
    let first = follower.poll().await?;
    // A fault ends the stream with no `end`, and the client resumes from its last id.
    let later = stream::unfold(follower, async |mut follower| {
        if follower.has_ended {
            return None;
        }
        tokio::time::sleep(if follower.is_behind { Duration::ZERO } else { INTERVAL }).await;
        // Its key may have been revoked since.
        Access::Key(Scope::Read).check(&follower.call.app.engine, &follower.call.head).await.ok()?;
        Some((stream::iter(follower.poll().await.ok()?), follower))
    });
    let events = stream::iter(first).chain(later.flatten()).take_until(draining.cancelled_owned());
    Ok(Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response())
}

impl Follower {
    async fn poll(&mut self) -> Result<Vec<Event>> {
        let (engine, id) = (&self.call.engine, self.call.head.path("id"));
        // Read first, so that the log has every row that this progress counts.
        let progress = engine.progress(id).await?;
        let rows = engine.logs(id, Page::new().if_given(self.cursor.as_ref(), Page::cursor)).await?;
        self.cursor = rows.rows.last().map(|last| last.id.to_string()).or(self.cursor.take());
        self.is_behind = rows.next_cursor.is_some();
        let mut events: Vec<_> = rows.rows.iter().map(|row| event("log", json!(row)).id(row.id.to_string())).collect();
        if !self.is_behind && self.progress.replace(progress) != Some(progress) {
            events.push(event("progress", json!(progress)));
        }
        if !self.is_behind && progress.status != Status::Running && !engine.goes_on(id).await? {
            let report = engine.report(id).await?;
            self.has_ended = engine.progress(id).await? == progress;
            events.extend(self.has_ended.then(|| event("end", report.to_json())));
        }
        Ok(events)
    }
}

fn event(name: &str, data: impl std::fmt::Display) -> Event {
    Event::default().event(name).data(data.to_string())
}
