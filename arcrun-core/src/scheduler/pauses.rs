//! Opening pauses, and the messages that close them.

use std::time::Duration;

use super::{Command, Scheduler, StepResult};
use crate::base::json::Json;
use crate::base::{digest, time};
use crate::component::{Question, success};
use crate::journal::{Answer, Answered, Awaited, Event, InboxMessage, PauseHead, Taken};
use crate::model::{PauseKind, Warning};
use crate::state::{Name, StepId};

impl Scheduler {
    pub(super) fn new_pause_id(&self) -> String {
        digest::short_hex(&(&self.state.origin.incarnation, self.state.length))
    }

    fn pause(&mut self, step: &StepId, pause: PauseHead, details: Option<Json>) {
        self.record(Event::Paused { step: self.state.path(step), pause }, details);
    }

    pub(super) fn ask(&mut self, step: &StepId, question: Question) {
        if self.state.origin.began.unattended {
            let error = "it asks a question, and nobody can answer in an unattended run; pass the answer as input";
            return self.finish(step, StepResult::failed(error));
        }
        let pause = PauseHead {
            answer_by: question.answer_by,
            is_unannounced: self.announces,
            expires_at: question.expires_in.map(|wait| time::after(self.now, wait)),
            ..PauseHead::new(self.new_pause_id(), PauseKind::Input)
        };
        let details = [("prompt", question.prompt), ("schema", question.schema)];
        self.pause(step, pause, Some(Json::mapping(details.map(|(key, value)| (key, value.unwrap_or_default())))));
    }

    /// Takes the id of the execution of a question's hook, or why it has none.
    pub fn announced(&mut self, step: &StepId, hook_id: Option<String>, warning: Option<Warning>) {
        self.record(Event::Announced { step: self.state.path(step), hook_id, warning }, None);
    }

    pub(super) fn doubt(&mut self, step: &StepId, crashes: u32) {
        let cause = if crashes > 1 { format!("{crashes} crashes in a row") } else { "a crash or a stop".into() };
        let prompt = format!(
            "`{}` was in flight during {cause}, so it may or may not have had its effect. \
             Run it again, give its result, or fail it.",
            self.state.path(step)
        );
        let details = Json::mapping([("prompt", Json::of(&prompt))]);
        self.pause(step, PauseHead::new(self.new_pause_id(), PauseKind::InDoubt), Some(details));
    }

    pub(super) fn await_callback(&mut self, step: &StepId, task: String) {
        let early = self.state.early_callbacks.get(&task).map(|(_, output)| output.clone());
        self.pause(
            step,
            PauseHead { task: Some(task), ..PauseHead::new(self.new_pause_id(), PauseKind::Callback) },
            None,
        );
        if let Some(output) = early {
            self.answer(step, Answer::Output(output), false, None);
        }
    }

    pub(super) fn await_event(&mut self, step: &StepId, name: String, since: Duration) {
        let since = self.state.origin.clock.saturating_sub(time::millis(since));
        let event = Some(Awaited { name, since, opened_at: self.now }.into());
        self.pause(step, PauseHead { event, ..PauseHead::new(self.new_pause_id(), PauseKind::Event) }, None);
    }

    /// Whether the execution has taken an event, before a retry or since.
    pub fn has_taken(&self, event: &Taken) -> bool {
        self.state.taken.has(event) || self.previous.taken.has(event)
    }

    /// Gives a step the event that it waits for.
    pub fn take_event(&mut self, step: &StepId, event: Taken, data: Json) {
        let Some(awaited) = self.state.activity.get(step).and_then(|active| active.awaited()).cloned() else { return };
        self.record(Event::Took { awaited, event }, None);
        self.close_pause(step);
        self.finish(step, StepResult::of(success(data)));
    }

    /// Acts on a message. One that no longer fits, because it is late or repeated, changes nothing.
    pub fn receive(&mut self, message: InboxMessage) {
        if self.state.ended.is_some() {
            return;
        }
        let find = |name| self.state.activity.find(&name).cloned();
        match message {
            InboxMessage::Answer { pause, answer, is_second_hand, answered } => {
                if let Some(step) = find(Name::Pause(pause)) {
                    self.answer(&step, answer, is_second_hand, answered);
                }
            }
            InboxMessage::Callback { task, output, .. } => match find(Name::Task(task.clone())) {
                Some(step) => self.answer(&step, Answer::Output(output), false, None),
                None => {
                    let stamp = Answer::Output(output.clone()).stamp();
                    self.record(Event::CalledBackEarly { task, stamp }, Some(output));
                }
            },
            InboxMessage::Wake { child } => {
                if let Some(step) = find(Name::Child(child)) {
                    self.call_again(&step, true, |_| {});
                }
            }
            InboxMessage::Cancel { generation, skips_undo } if generation == self.state.program.defined.generation => {
                self.cancel(!skips_undo)
            }
            InboxMessage::Cancel { .. } | InboxMessage::Sent { .. } | InboxMessage::Freed(_) => {}
        }
    }

    fn answer(&mut self, step: &StepId, answer: Answer, is_second_hand: bool, answered: Option<Box<Answered>>) {
        let kind = self.state.activity.get(step).and_then(|active| Some(active.pause()?.head.kind));
        self.record_close(step, Some(answer.stamp()), answered);
        match answer {
            Answer::Output(output) if kind == Some(PauseKind::Callback) => {
                self.conclude_attempt(step, StepResult::of(output).retryable().outcome_unknown(is_second_hand))
            }
            Answer::Output(output) => {
                self.finish(step, StepResult::of(output).outcome_unknown(kind == Some(PauseKind::InDoubt)))
            }
            Answer::Rerun => {
                self.call_again(step, false, |attempt| (attempt.crashes, attempt.follows_unknown_outcome) = (0, true))
            }
            Answer::Continue => self.record(Event::Released { step: self.state.path(step) }, None),
        }
    }

    /// For one that got no answer.
    pub(super) fn close_pause(&mut self, step: &StepId) {
        self.record_close(step, None, None);
    }

    fn record_close(&mut self, step: &StepId, stamp: Option<String>, answered: Option<Box<Answered>>) {
        if let Some(pause) = self.state.activity.get(step).and_then(|active| active.pause()) {
            self.decisions.commands.extend(pause.head.event.is_some().then(|| Command::Unwatch(pause.head.id.clone())));
            self.record(
                Event::Closed { pause: pause.head.id.clone(), task: pause.head.task.clone(), stamp, answered },
                None,
            );
        }
    }

    /// Stops whatever an active step is waiting for. `undoes` is whether its child is to undo its own steps.
    pub(super) fn abandon(&mut self, step: &StepId, undoes: bool) {
        let Some(active) = self.state.activity.get(step) else { return };
        let child = active.attempt.child.as_deref().cloned().filter(|_| !active.is_before_attempt());
        self.command(Command::Abandon(step.clone()));
        self.decisions.commands.extend(child.map(|child| Command::CancelChild { child, undoes }));
        self.close_pause(step);
    }
}
