//! Which executions can be retried, and on what.

use super::{Handle, Initiator, Retry, Runtime};
use crate::catalog::Compiled;
use crate::journal::{Defined, Program};
use crate::model::{Author, Error, ErrorKind, NextAction, Result, Status};
use crate::state::State;
use crate::store::Entry;
use crate::{replay, report};

impl Runtime {
    pub(crate) async fn start_retry(&self, retry: Retry, author: Author) -> Result<Handle> {
        let (_, compiled) = self.check_retry(&retry, author).await?;
        let plan = compiled.as_ref().map(|compiled| compiled.plan.clone());
        Ok(plan.into_iter().fold(
            self.redefine(&retry.id, compiled, Defined::default(), Initiator::Caller).await?,
            Handle::compiled_as,
        ))
    }

    /// The execution, and the new definition if there is one.
    pub(crate) async fn check_retry(&self, retry: &Retry, author: Author) -> Result<(Entry, Option<Compiled>)> {
        let (id, entry) = (&retry.id, self.store.entry(&retry.id).await?);
        if !entry.status.is_finished() {
            let message = format!("execution `{id}` is {}, and only a finished one can be retried", entry.status);
            return Err(Error::new(ErrorKind::Conflict, message, NextAction::Resume(id.clone()))
                .or(NextAction::Cancel(id.clone())));
        }
        let Some(workflow) = &retry.workflow else {
            if entry.status == Status::Succeeded && !report::status(&self.store, id).await?.has_failed_items() {
                let message = format!("execution `{id}` succeeded with no failed item, so there is nothing to retry");
                return Err(Error::new(
                    ErrorKind::Conflict,
                    message,
                    "give a changed workflow, or run it again to start afresh",
                ));
            }
            return Ok((entry, None));
        };
        let State { origin, program, .. } = replay::definition(&self.store, &entry).await?;
        if author == Author::Agent && self.has_parent(&entry).await? {
            let message = format!("execution `{id}` is the child of another, so an agent cannot change its definition");
            return Err(Error::new(
                ErrorKind::Forbidden,
                message,
                "push the fixed child, and retry its parent with the parent's text",
            ));
        }
        if author == Author::Agent && may_need_a_person(&program)? {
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
            return Err(Error::new(
                ErrorKind::Invalid,
                message,
                format!("if it is the fixed one, write `name: {}` in it", entry.workflow),
            ));
        }
        Ok((entry, Some(compiled)))
    }
}

fn may_need_a_person(program: &Program) -> Result<bool> {
    let children = &program.sources.children;
    let plans = children.values().map(|child| child.compile()).collect::<Result<Vec<_>, _>>()?;
    let mut nodes = plans.iter().chain([&program.plan]).flat_map(|plan| &plan.0.nodes);
    Ok(nodes.any(|node| node.may_need_a_person() || node.child_name().is_some_and(|name| !children.contains_key(name))))
}
