//! Starts the workflow that `on_pause` names, once for each question.
//!
//! The question is stored first, and counts as work to do until a record says that its hook has started. The hook's id
//! follows from the question, so no crash loses it or starts it twice.

use serde_json::json;

use super::hook;
use crate::base::digest;
use crate::journal::{Link, Origin, PauseHook, Program};
use crate::model::{AnswerBy, Author, Result, Warning};
use crate::runtime::{Initiator, Runtime, Within};
use crate::state::{State, StepId};

/// An execution's own, or else its parent's, or else the operator's.
pub(super) fn of(runtime: &Runtime, origin: &Origin, program: &Program) -> Option<PauseHook> {
    let graph = &program.plan.0;
    let own = |hook: &String, author| PauseHook {
        hook: hook.clone(),
        author,
        execution_id: origin.id.to_string(),
        workflow: graph.name.clone(),
        labels: origin.began.labels.clone(),
        prefix: String::new(),
    };
    match (&graph.on_pause, &origin.began.on_pause) {
        _ if origin.began.is_hook => None,
        (Some(hook), _) => Some(own(hook, program.sources.workflow.author)),
        (None, Some(inherited)) => Some((**inherited).clone()),
        (None, None) => runtime.process.on_pause.as_ref().map(|hook| own(hook, Author::Person)),
    }
}

/// Gives the id of the hook's execution, or why it has none. The question must be stored.
pub(super) async fn start(
    runtime: &Runtime,
    state: &State,
    step: &StepId,
) -> Result<(Option<String>, Option<Warning>)> {
    let (runtime, origin) = (Runtime { within: Within::default(), ..runtime.clone() }, &state.origin);
    let asked = state.activity.get(step).and_then(|active| Some((active.since, active.pause()?)));
    let Some((hook, (seq, question))) = of(&runtime, origin, &state.program).zip(asked) else {
        return Ok((None, None));
    };
    let id = digest::hex(&(&origin.incarnation, seq, "hook"));
    let mut warning = None;
    let started = async {
        if let Some(entry) = runtime.store.find(&id).await? {
            return runtime.resume_if_due(&entry, Initiator::Engine).await;
        }
        let compiled = hook::compile(&runtime, &hook.hook, hook.author).await?;
        let is_for_a_person = question.head.answer_by == Some(AnswerBy::Human);
        let link = Link {
            execution_id: origin.id.to_string(),
            incarnation: origin.incarnation.to_string(),
            seq,
            is_for_a_person,
        };
        let by_people = compiled.author.min(state.program.sources.workflow.author) == Author::Person;
        let link = Some(link).filter(|_| by_people || !is_for_a_person);
        if link.is_none() {
            let message = format!(
                "`{}` got no link to a person's question, since an agent wrote it or this workflow; a person must push both",
                hook.hook
            );
            warning = Some(Warning::new("link_withheld", message));
        }
        let input = json!({
            "execution_id": hook.execution_id,
            "workflow": hook.workflow,
            "path": format!("{}{}", hook.prefix, state.path(step)),
            "prompt": question.details.as_ref().and_then(|details| details.get("prompt")),
            "labels": hook.labels,
            "url": link.as_ref().map(Link::mark),
        });
        let mut launch = hook::launch(&runtime, state, &id, compiled, &input);
        launch.began.link = link.map(Box::new);
        runtime.launch(launch, Initiator::Engine).await
    };
    match started.await {
        Ok(_) => Ok((Some(id), warning)),
        Err(error) => Ok((None, Some(hook::as_warning(error, &hook.hook, "question")?))),
    }
}
