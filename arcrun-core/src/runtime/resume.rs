//! Answers: which pause they are for, whether they fit, and which of two comes first.
//!
//! An answer is checked, posted to the inbox under its pause's id, and then read by whoever owns the execution. The
//! inbox takes one message per id, so of two answers that race exactly one counts.

use futures_util::future::try_join_all;
use serde_json::Value;

use super::messages::POLL;
use super::requests::{Address, GivenAnswer};
use super::{Handle, Initiator, Resume, Runtime};
use crate::base::budget::Budget;
use crate::base::schema::Schema;
use crate::base::{text, time};
use crate::component::{failure, reports_failure, success};
use crate::journal::{Answer, Answered, InboxMessage};
use crate::model::{AnswerBy, Author, Caller, Error, ErrorKind, NextAction, PauseKind, Result, Status, Warning};
use crate::replay;
use crate::report::{self, LocatedPause, Pause, PendingWaits};
use crate::state::{Active, ClosedPause, State};
use crate::store::Entry;

impl Runtime {
    pub(crate) async fn start_resume(&self, resume: Resume, caller: &Caller) -> Result<Handle> {
        let Resume { id, address, answer_given } = resume;
        let (answer, entry) = (answer_of(answer_given)?, self.store.entry(&id).await?);
        let is_bare = address.is_none() && matches!(answer, Answer::Continue);
        match entry.status {
            Status::Cancelled => return Err(cancelled(&id)),
            Status::Running if is_bare => return self.resume_unfinished(&entry, Initiator::Caller).await,
            Status::Succeeded | Status::Failed if is_bare => {
                return self.resume_if_due(&entry, Initiator::Caller).await;
            }
            _ => {}
        }
        let state = self.reports().state(&entry).await?;
        if !entry.owned && state.ended.is_none() {
            self.catalog().check_components(&id, &state.program).await?;
        }
        let likely = match &address {
            _ if is_bare => PendingWaits::default(),
            Some(Address::Pause(name) | Address::Task(name)) => {
                PendingWaits::named(self.reports(), &state, name).await?
            }
            None => PendingWaits::after(self.reports(), &state, "", 2).await?,
        };
        if let Some(open) = likely.addressed(address.as_ref()) {
            // Or whoever applies the next records would have to copy it.
            drop(state);
            return self.answer(&entry, open, answer, address, caller).await;
        }
        let state = if state.is_partial { replay::state(&self.store, &entry).await?.into() } else { state };
        let waits = PendingWaits::of(self.reports(), &state).await?;
        match (waits.addressed(address.as_ref()), &address) {
            _ if is_bare => self.resume_paused(&entry, &waits).await,
            (Some(open), _) => self.answer(&entry, open, answer, address, caller).await,
            (None, None) if !waits.pauses.is_empty() => {
                let problem = format!("has {} open pauses, so an answer must name one", waits.pauses.len());
                Err(needs_an_answer(&id, &problem, &waits.pauses))
            }
            (None, _) => self.answer_no_open_pause(&entry, &state, &waits, address, answer).await,
        }
    }

    /// Moves past every breakpoint, and does whatever else is due. A question is never resumed without an answer.
    async fn resume_paused(&self, entry: &Entry, waits: &PendingWaits) -> Result<Handle> {
        let breakpoints = waits.pauses.iter().filter(|open| open.pause.kind == PauseKind::Breakpoint);
        let messages = breakpoints.map(|open| InboxMessage::Answer {
            pause: open.pause.pause_id.clone(),
            answer: Answer::Continue,
            is_second_hand: false,
            answered: None,
        });
        let posted = try_join_all(messages.map(|message| self.post_and_wake(entry, message))).await?;
        match self.wake_if_due(entry, waits).await?
            || !posted.is_empty()
            || waits.pauses.iter().any(|open| open.pause.kind == PauseKind::Event)
        {
            true => self.deliver(entry, entry).await,
            false => Err(needs_an_answer(&entry.key.id, "is paused, and needs an answer", &waits.pauses)),
        }
    }

    async fn answer(
        &self,
        entry: &Entry,
        open: &LocatedPause,
        answer: Answer,
        address: Option<Address>,
        caller: &Caller,
    ) -> Result<Handle> {
        let (id, pause) = (entry.key.id.clone(), open.pause.clone());
        if open.closes_at.is_some_and(|at| at <= time::now()) {
            let handle = self.resume_if_due(entry, Initiator::Caller).await?;
            return Ok(handle.then(move |_| async move { Err(too_late(&id, &pause.pause_id)) }));
        }
        if pause.answer_by == Some(AnswerBy::Human) && caller.author == Author::Agent {
            let next = pause.for_a_person(self.store.namespace(), &id);
            return Err(Error::new(
                ErrorKind::Forbidden,
                format!("only a person may answer the pause at `{}`", pause.path),
                next,
            ));
        }
        check_fit(&id, &pause, &answer, &self.process.budget)?;
        let (holder, stamp) = (self.store.entry(&open.execution_id).await?, answer.stamp());
        let is_second_hand = pause.kind == PauseKind::Callback && !matches!(address, Some(Address::Task(_)));
        let answered = Some(Answered { by: caller.actor(), at: time::now() }.into());
        let message = InboxMessage::Answer { pause: pause.pause_id.clone(), answer, is_second_hand, answered };
        if self.post_and_wake(&holder, message).await? != stamp {
            return Err(answered_differently(&id, &pause.pause_id));
        }
        let (runtime, could_close) = (self.clone(), open.closes_at.is_some() || pause.kind == PauseKind::Event);
        Ok(self.deliver(entry, &holder).await?.then(move |report| async move {
            // A deadline, an event or a cancel may have come first.
            if (could_close || report.status == Status::Cancelled)
                && runtime.closed_unanswered(&holder.key.id, &pause.pause_id).await?
            {
                return Err(too_late(&id, &pause.pause_id));
            }
            Ok(report)
        }))
    }

    async fn closed_unanswered(&self, id: &str, pause_id: &str) -> Result<bool> {
        let unanswered =
            |state: &State| Some(state.closed.iter().rfind(|closed| closed.id == pause_id)?.stamp.is_none());
        let entry = self.store.entry(id).await?;
        let state = self.reports().state(&entry).await?;
        Ok(match unanswered(&state) {
            None if state.is_partial => unanswered(&replay::state(&self.store, &entry).await?),
            known => known,
        } == Some(true))
    }

    /// Sees to it that the inbox of `holder` is read: by driving `entry`, or by waiting for the owner that it has.
    async fn deliver(&self, entry: &Entry, holder: &Entry) -> Result<Handle> {
        let mut handle = self.acquire_root(entry, Initiator::Caller).await?;
        while handle.is_none()
            && !self.process.shutdown.has_begun()
            && self.store.entry(&holder.key.id).await?.has_messages
        {
            tokio::time::sleep(POLL).await;
            handle = self.acquire_root(entry, Initiator::Caller).await?;
        }
        match handle {
            Some(handle) => Ok(handle),
            None => Ok(Handle::ready(self.reports().status(&entry.key.id).await?)),
        }
    }

    /// The answer is a repeat, a late one, an early callback, or a mistake.
    async fn answer_no_open_pause(
        &self,
        entry: &Entry,
        state: &State,
        waits: &PendingWaits,
        address: Option<Address>,
        answer: Answer,
    ) -> Result<Handle> {
        let (id, stamp) = (&entry.key.id, Some(answer.stamp()));
        let fits = |closed: &ClosedPause, holder: &State| match &address {
            // The step's next attempt may have the same task, and be called back early.
            Some(Address::Task(_))
                if closed.retried_by.iter().filter_map(|step| holder.activity.get(step)).any(Active::is_calling) =>
            {
                false
            }
            Some(address) => address.fits(&closed.id, closed.task.as_deref()),
            None => closed.stamp == stamp,
        };
        match (report::find_closed_pause(self.reports(), state, &fits).await?, address, answer) {
            (Some(closed), ..) if closed.stamp == stamp => {
                let warning =
                    Warning::new(Warning::ALREADY_ANSWERED, "this answer was given before, so it changed nothing");
                Ok(self.resume_if_due(entry, Initiator::Caller).await?.warn(vec![warning]))
            }
            (Some(ClosedPause { id: pause, stamp: None, .. }), ..) => Err(too_late(id, &pause)),
            (Some(closed), ..) => Err(answered_differently(id, &closed.id)),
            // Nobody knows yet whose task it is, so every execution in the tree that might have started it keeps it.
            (None, Some(Address::Task(task)), Answer::Output(output)) if !waits.calling.is_empty() => {
                let mut holder = entry.clone();
                for (caller, &round) in &waits.calling {
                    holder = self.store.entry(caller).await?;
                    if Some(
                        self.post_and_wake(
                            &holder,
                            InboxMessage::Callback { task: task.clone(), output: output.clone(), round },
                        )
                        .await?,
                    ) != stamp
                    {
                        return Err(answered_differently(id, &task));
                    }
                }
                self.deliver(entry, &holder).await
            }
            (None, Some(Address::Pause(name) | Address::Task(name)), _) => {
                let error = Error::new(
                    ErrorKind::NotFound,
                    format!("execution `{id}` has no pause `{name}`"),
                    NextAction::Status(id.clone()),
                );
                Err(waits.pauses.iter().take(SHOWN).fold(error, |error, open| error.or(open.pause.next_action(id))))
            }
            (None, None, _) => {
                let message =
                    format!("execution `{id}` has no open pause to take this answer; its status is `{}`", entry.status);
                Err(Error::new(ErrorKind::Conflict, message, NextAction::Status(id.clone())))
            }
        }
    }
}

impl PendingWaits {
    /// With no address, the only one.
    fn addressed(&self, address: Option<&Address>) -> Option<&LocatedPause> {
        match address {
            Some(address) => {
                self.pauses.iter().find(|open| address.fits(&open.pause.pause_id, open.pause.task_id.as_deref()))
            }
            None => self.pauses.first().filter(|_| self.pauses.len() == 1),
        }
    }
}

impl Address {
    fn fits(&self, pause_id: &str, task_id: Option<&str>) -> bool {
        match self {
            Self::Pause(id) => id == pause_id,
            Self::Task(id) => Some(id.as_str()) == task_id,
        }
    }
}

fn answer_of(answer_given: Option<GivenAnswer>) -> Result<Answer> {
    let output = match answer_given {
        None => return Ok(Answer::Continue),
        Some(GivenAnswer::Rerun) => return Ok(Answer::Rerun),
        Some(GivenAnswer::Data(data)) => success(data.into_json("the answer")?),
        Some(GivenAnswer::Fail(error)) => failure(&error),
        Some(GivenAnswer::Output(output)) => output,
    };
    match output.limited(1) {
        Ok(output) => Ok(Answer::Output(output)),
        Err(problem) => Err(Error::new(ErrorKind::LimitExceeded, format!("the answer {problem}"), "answer with less")),
    }
}

fn check_fit(id: &str, pause: &Pause, answer: &Answer, budget: &Budget) -> Result<()> {
    let problem = match (pause.kind, answer) {
        (_, Answer::Output(output)) if reports_failure(output) => None,
        (PauseKind::Breakpoint, Answer::Continue) | (PauseKind::InDoubt, Answer::Rerun) => None,
        (PauseKind::Breakpoint, _) => Some("is a breakpoint, which takes no answer".into()),
        (_, Answer::Continue) => Some("needs an answer".into()),
        (_, Answer::Rerun) => Some("is not in doubt, so there is nothing to run again".into()),
        (PauseKind::Input, Answer::Output(output)) => match (&pause.schema, output.get_or_null("data")) {
            (None, data) if !data.is_null() => None,
            (schema, data) => budget
                .with_tree(&data, |data| schema_violation(schema.as_ref(), &data))
                .unwrap_or_else(|problem| Some(format!("cannot check the answer, which {problem}"))),
        },
        (PauseKind::Callback | PauseKind::InDoubt | PauseKind::Event, Answer::Output(_)) => None,
    };
    problem.map_or(Ok(()), |problem| {
        Err(Error::new(ErrorKind::Invalid, format!("the pause at `{}` {problem}", pause.path), pause.next_action(id)))
    })
}

pub(crate) fn schema_violation(schema: Option<&Value>, data: &Value) -> Option<String> {
    let Some(schema) = schema else { return data.is_null().then(|| "asks a question, and `null` is no answer".into()) };
    let problem = Schema::new(schema).and_then(|schema| schema.check(data)).err()?;
    Some(format!("refuses the answer: {problem}; its schema is {}", text::cut(&schema.to_string(), 500)))
}

const SHOWN: usize = 10;

fn needs_an_answer(id: &str, problem: &str, pauses: &[LocatedPause]) -> Error {
    let named: Vec<_> =
        pauses.iter().take(SHOWN).map(|open| format!("{} at `{}`", open.pause.pause_id, open.pause.path)).collect();
    let mut actions =
        pauses.iter().take(SHOWN).map(|open| open.pause.next_action(id)).chain([NextAction::Status(id.into())]);
    let first = actions.next().unwrap_or(NextAction::ListExecutions);
    actions.fold(
        Error::new(ErrorKind::Invalid, format!("execution `{id}` {problem}: {}", named.join(", ")), first),
        Error::or,
    )
}

fn cancelled(id: &str) -> Error {
    Error::new(
        ErrorKind::Conflict,
        format!("execution `{id}` was cancelled, and cannot be resumed"),
        NextAction::Retry(id.into()),
    )
}

fn too_late(id: &str, pause: &str) -> Error {
    let message =
        format!("pause `{pause}` had expired or was cancelled before this answer came, so the answer was not used");
    Error::new(ErrorKind::Conflict, message, NextAction::Status(id.into()))
}

fn answered_differently(id: &str, pause: &str) -> Error {
    let message = format!("`{pause}` already has a different answer, which stands");
    Error::new(ErrorKind::Conflict, message, NextAction::Status(id.into()))
}
