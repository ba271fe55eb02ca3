//! The engine's errors and next steps, in Python's words.

use arcrun_core::internal::{Json, Reply};
use arcrun_core::{Error, ErrorKind, NextAction, Result};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

pub fn reply_text(reply: Reply) -> String {
    reply.into_json(word).to_string()
}

/// Has Python raise it as it would an error in a reply.
pub fn exception(py: Python<'_>, error: Error) -> PyErr {
    let raised = || {
        let reply = py.import("json")?.call_method1("loads", (reply_text(error.into()),))?;
        py.import("arcrun._errors")?.call_method1("unwrap", (reply,))
    };
    raised().err().unwrap_or_else(|| pyo3::exceptions::PyRuntimeError::new_err("the error was lost"))
}

pub fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
        let problem = error.inner().to_string();
        let (cause, name) = (problem.split(" at line ").next().unwrap_or_default(), error.path().iter().next_back());
        let message = format!("`{}` is wrong: {cause}", name.map(ToString::to_string).unwrap_or_default());
        Error::new(ErrorKind::Invalid, message, "correct that argument")
    })
}

fn word(action: &NextAction) -> String {
    // A text in JSON is one in Python too.
    let text = |text: &str| Json::of(text);
    match action {
        NextAction::ListComponents => "define it with `@app.step`, or see `arcrun component list`".into(),
        NextAction::ListExecutions => "check the id, the store and the namespace".into(),
        NextAction::ListWorkflows => "define it with `@app.workflow`, or store it with `app.push`".into(),
        NextAction::ListPauses(id) | NextAction::Status(id) => format!("look at it with `app.status({})`", text(id)),
        NextAction::ListLimits => "see who holds the limit with `arcrun limits`".into(),
        NextAction::StartWorker => "start a worker with `app.worker()`".into(),
        NextAction::AllowProgram(name) => format!("allow it with `App(…, allow_exec=[{}])`", text(name)),
        NextAction::ChooseStore => "give `App` a file's path, a `postgres://` or `redis://` URL, or `memory:`".into(),
        NextAction::Follow(id) => format!("it continues by itself; wait for it with `app.wait({})`", text(id)),
        NextAction::Trace(id) => format!("see each step with `app.trace({})`", text(id)),
        NextAction::Resume(id) => format!("resume it with `app.resume({})`", text(id)),
        NextAction::Retry(id) => format!("redo what did not succeed, or was undone, with `app.retry({})`", text(id)),
        NextAction::Cancel(id) => format!("stop it with `app.cancel({})`", text(id)),
        NextAction::SendEvent(name) => format!("send its event with `app.send_event({}, data)`", text(name)),
        NextAction::Answer { execution_id, pause_id, .. } => {
            format!("answer with `app.resume({}, data=…, pause={})`", text(execution_id), text(pause_id))
        }
        NextAction::SettleDoubt { execution_id, pause_id, .. } => format!(
            "check whether the step had its effect, then call `app.resume({}, pause={})` with `rerun=True`, `data=` or `fail=`",
            text(execution_id),
            text(pause_id)
        ),
        advice => advice.to_string(),
    }
}
