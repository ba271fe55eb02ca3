//! What a caller can do next. That depends on who asks, and on which workers are alive.

use super::Runtime;
use crate::catalog::Pushed;
use crate::model::{AnswerBy, Author, NextAction, Result, Status};
use crate::report::Execution;

const CHECKED_HOOKS: usize = 10;

impl Runtime {
    /// The advice for a workflow with a schedule, if no worker is alive to fire it.
    pub(crate) async fn hints_after_push(&self, pushed: &Pushed) -> Result<Vec<NextAction>> {
        if self.catalog().schedule_pause(&pushed.name).await?.is_some_and(|pause| pause.is_paused) {
            return Ok(vec![
                format!("the schedule of `{}` is paused, and does not fire until it is resumed", pushed.name).into(),
            ]);
        }
        if pushed.next_tick.is_none() || self.has_worker(&[]).await? {
            return Ok(Vec::new());
        }
        let stranded = format!("no worker is alive, so the schedule of `{}` does not fire", pushed.name);
        Ok(vec![stranded.into(), NextAction::StartWorker])
    }

    pub(crate) async fn hints(&self, execution: &Execution, author: Author) -> Result<Vec<NextAction>> {
        let (id, mut hints) = (&execution.execution_id, execution.next_actions());
        if execution.status.is_finished() {
            return Ok(hints);
        }
        hints.extend(
            (execution.pause_count > execution.pauses.len() as u64).then(|| NextAction::ListPauses(id.clone())),
        );
        hints.extend((!execution.waiting_for.is_empty()).then_some(NextAction::ListLimits));
        let is_barred = |answer_by| answer_by == Some(AnswerBy::Human) && author == Author::Agent;
        for pause in execution.pauses.iter().filter(|pause| is_barred(pause.answer_by)) {
            let answer = pause.next_action(id);
            hints
                .iter_mut()
                .filter(|hint| **hint == answer)
                .for_each(|hint| *hint = pause.for_a_person(self.store.namespace(), id));
        }
        for (pause, hook_id) in
            execution.pauses.iter().take(CHECKED_HOOKS).filter_map(|pause| Some((pause, pause.hook_id.as_ref()?)))
        {
            if self.store.find(hook_id).await?.is_some_and(|hook| hook.status == Status::Failed) {
                let untold = format!(
                    "nobody may know of the question at `{}`, since its hook, execution `{hook_id}`, has failed",
                    pause.path
                );
                hints.extend([untold.into(), NextAction::Trace(hook_id.clone())]);
            }
        }
        let expiry = execution.pauses.iter().filter_map(|pause| pause.expires_at.as_ref()).min();
        let entry = self.store.entry(id).await?;
        let stranded = match (execution.status, expiry) {
            (Status::Running, _) => "no process or worker is running it, so no step runs and no timer fires".into(),
            _ if entry.has_messages && entry.needs.is_some() => {
                "an answer or an event is stored for it, and takes effect once a worker or its own program runs it"
                    .into()
            }
            (_, Some(expiry)) => {
                format!(
                    "no worker is watching it, so the pause that expires at {expiry} does not fail until someone resumes it"
                )
            }
            (_, None) => return Ok(hints),
        };
        if !self.is_attended(&entry).await? {
            hints.insert(0, stranded.into());
            hints.extend(self.worker_advice(&entry).await?);
        } else if execution.status == Status::Running {
            hints.retain(|hint| !matches!(hint, NextAction::Resume(_)));
            hints.push(NextAction::Follow(id.clone()));
        }
        Ok(hints)
    }
}
