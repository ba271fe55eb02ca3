//! Which executions can be retried, and on what.

use std::collections::HashSet;

use super::once::is_skipped;
use super::{Handle, Initiator, Retry, Runtime};
use crate::catalog::{Compiled, Workflow};
use crate::journal::{Attempt, Event, JournalEntry, Program, Reader};
use crate::model::{AnswerBy, Author, Error, ErrorKind, NextAction, Result, Status};
use crate::replay;
use crate::state::State;
use crate::store::Entry;

impl Runtime {
    pub(crate) async fn start_retry(&self, retry: Retry, author: Author) -> Result<Handle> {
        let (_, compiled) = self.check_retry(&retry, author).await?;
        let plan = compiled.as_ref().map(|compiled| compiled.plan.clone());
        Ok(plan
            .into_iter()
            .fold(self.redefine(&retry.id, compiled, retry.defined(), Initiator::Caller).await?, Handle::compiled_as))
    }

    /// The execution, and the new definition if there is one.
    pub(crate) async fn check_retry(&self, retry: &Retry, author: Author) -> Result<(Entry, Option<Compiled>)> {
        let (id, entry) = (&retry.id, self.store.entry(&retry.id).await?);
        if !entry.status.is_finished() {
            let message = format!("execution `{id}` is {}, and only a finished one can be retried", entry.status);
            return Err(Error::new(ErrorKind::Conflict, message, NextAction::Resume(id.clone()))
                .or(NextAction::Cancel(id.clone())));
        }
        if is_skipped(&entry) && replay::began(&self.store, &entry).await?.run_key.is_some() {
            let message = format!(
                "execution `{id}` was skipped at a full limit, and another may have its idempotency key by now"
            );
            return Err(Error::new(ErrorKind::Conflict, message, "send the same run again, with its key"));
        }
        if retry.new_keys && author == Author::Agent {
            let message = "new idempotency keys can repeat an effect, so an agent cannot ask for them";
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "retry without them, or ask a person to check the service first",
            ));
        }
        if retry.latest && retry.workflow.is_some() {
            return Err(Error::new(
                ErrorKind::Invalid,
                "a retry takes either a workflow or the latest version",
                "give one of them",
            ));
        }
        let Some(workflow) = &retry.workflow.clone().or(retry.latest.then(|| Workflow::named(&entry.workflow))) else {
            if entry.status == Status::Succeeded && !self.reports().status(id).await?.has_failed_items() {
                let message = format!("execution `{id}` succeeded with no failed item, so there is nothing to retry");
                return Err(Error::new(
                    ErrorKind::Conflict,
                    message,
                    "give a changed workflow, to run only the steps that differ",
                ));
            }
            return Ok((entry, None));
        };
        let State { origin, program, .. } = replay::definition(&self.store, &entry).await?;
        if author == Author::Agent && self.parent_of(&entry).await?.is_some() {
            let message = format!("execution `{id}` is the child of another, so an agent cannot change its definition");
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "push the fixed child, and retry its parent with the parent's text",
            ));
        }
        if author == Author::Agent && (may_need_a_person(&program)? || self.has_asked_a_person(&entry).await?) {
            let message = format!(
                "execution `{id}` may have a question that only a person answers, so an agent cannot change its definition"
            );
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "ask a person to retry it, or start a new execution",
            ));
        }
        let compiled = self.catalog().compile_for_run(workflow, origin.began.unattended, author).await?;
        if compiled.plan.name() != entry.workflow {
            let message = format!(
                "execution `{id}` runs `{}`, and the given workflow is `{}`",
                entry.workflow,
                compiled.plan.name()
            );
            let next = match compiled.plan.name() {
                name if program.sources.children.contains_key(name) => {
                    format!(
                        "`{name}` is its child: push that, then retry with the text of `{}`, or its latest version",
                        entry.workflow
                    )
                }
                _ => format!(
                    "if it is the fixed one, write `name: {}` in it; if it is a child, push it instead",
                    entry.workflow
                ),
            };
            return Err(Error::new(ErrorKind::Invalid, message, next));
        }
        Ok((entry, Some(compiled)))
    }

    /// Whether any step of an execution or its children has ever asked what only a person may answer, whatever its contract says.
    async fn has_asked_a_person(&self, entry: &Entry) -> Result<bool> {
        let (mut unread, mut seen) = (vec![entry.clone()], HashSet::new());
        while let Some(entry) = unread.pop() {
            let (mut heads, id) = (Reader::new(&self.store, entry.clone()).heads(0), &entry.key.id);
            while let Some(JournalEntry { event, .. }) =
                heads.next().await.map_err(|fault| Error::in_execution(id, fault))?
            {
                match event {
                    Event::Paused { pause, .. } if pause.answer_by == Some(AnswerBy::Human) => return Ok(true),
                    Event::Started { attempt: Attempt { child: Some(child), .. }, .. }
                        if seen.insert(child.id.clone()) =>
                    {
                        unread.extend(self.store.find(&child.id).await?)
                    }
                    _ => {}
                }
            }
        }
        Ok(false)
    }
}

fn may_need_a_person(program: &Program) -> Result<bool> {
    let children = &program.sources.children;
    let plans = children.values().map(|child| child.compile()).collect::<Result<Vec<_>, _>>()?;
    let mut nodes = plans.iter().chain([&program.plan]).flat_map(|plan| &plan.0.nodes);
    Ok(nodes.any(|node| node.may_need_a_person() || node.child_name().is_some_and(|name| !children.contains_key(name))))
}
