//! `exec`: runs a program that the operator allows, with no shell.

mod group;
mod output;
mod tail;

use std::ffi::OsString;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::internal::Json;
use arcrun_core::{Component, FileReader, FileValue, StepContext, StepError};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio_util::sync::CancellationToken;

use crate::file_values::{As, BYTES_FOR_A_FILE, text_of};
use crate::files::PathSandbox;
use crate::parameters::{AnyList, AnyMapping, Text};
use crate::settings::Settings;
use crate::shared::Shared;
use crate::support::{contract, engine_failure, refuse, unparsed};
use group::ProcessGroup;
use output::Pipe;
use tail::Tail;

/// How long a program's own children may go on writing once it has exited.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[expect(dead_code, reason = "the list and the mapping are read from their text, and only their type is checked here")]
struct Exec {
    argv: AnyList,
    env: Option<AnyMapping>,
    cwd: Option<Text>,
    #[serde(rename = "as")]
    taken_as: Option<As>,
}

enum Input {
    Value(Json),
    File(Box<FileReader>),
}

pub(crate) fn component(shared: &Arc<Shared>) -> Box<dyn Component> {
    let settings = shared.settings.clone();
    unparsed(contract!("exec"), |_| true, move |call, parameters, step| exec(settings.clone(), call, parameters, step))
}

async fn exec(settings: Arc<Settings>, call: Exec, parameters: Json, step: StepContext) -> Result<Json, StepError> {
    ["cwd", "env", "stdin"].into_iter().try_for_each(|name| step.refuse_if_left_out(name))?;
    let (program, mut command) = command(&settings, &call, &parameters, &step)?;
    step.reserve(BYTES_FOR_A_FILE).await?;
    let input = match (parameters.get_or_null("stdin"), FileValue::of(&parameters.get_or_null("stdin"))) {
        (_, Some(file)) => Input::File(step.files().open(&file.sha256).await.map_err(engine_failure)?.into()),
        (value, None) => Input::Value(value),
    };
    let (group, mut child) = ProcessGroup::spawn(&mut command).await.map_err(|error| {
        StepError::new(format!("`{program}` cannot start: {error}; check the program and its arguments, then retry"))
    })?;

    let (tail, is_closed, has_ended) = (Tail::default(), CancellationToken::new(), CancellationToken::new());
    let (stdout, stderr) =
        (Pipe::new(child.stdout.take(), &tail, &has_ended), Pipe::new(child.stderr.take(), &tail, &has_ended));
    let mut stdin = child.stdin.take();
    let reading = async {
        let _closed = is_closed.drop_guard_ref();
        tokio::try_join!(stdout.into_output(call.taken_as, &step), stderr.into_log(&step))
    };
    let running = async {
        let _ended = has_ended.drop_guard_ref();
        let status = feed_and_wait(&mut child, &mut stdin, input).await?;
        if tokio::time::timeout(LINGER, is_closed.cancelled()).await.is_err() {
            let message = format!("what `{program}` started was still running, and was killed; let it `wait` for that");
            step.warn("left_running", &message);
        }
        group.kill_the_rest();
        Ok(status)
    };
    let ((stdout, stderr), status) = tokio::select! {
        ended = async { tokio::try_join!(reading, running) } => {
            tail.lines(&step).iter().for_each(|line| step.note(line));
            ended.map_err(StepError::outcome_unknown)?
        }
        never = tail.keep_showing(&step) => never,
    };
    conclude(&program, status, stdout, &stderr)
}

/// The program's name as it is written, and how to start it.
fn command(
    settings: &Settings,
    call: &Exec,
    parameters: &Json,
    step: &StepContext,
) -> Result<(String, Command), StepError> {
    let argument = |(at, item): (usize, Json)| match item.is_null() {
        true => Err(refuse(format!("`argv.{at}` has no value; correct its template, or add `| default(…)`"))),
        false => as_argument(&format!("argv.{at}"), &item),
    };
    let argv = parameters.get_or_null("argv").items().enumerate().map(argument).collect::<Result<Vec<_>, _>>()?;
    let (program, arguments) = argv.split_first().ok_or_else(|| refuse("`argv` is empty; name a program"))?;
    step.check_program(program).map_err(engine_failure)?;
    let folder = match &call.cwd {
        Some(Text(cwd)) => PathSandbox::new(settings, step.folder()).resolve(cwd)?,
        None => std::path::absolute(step.folder().join("."))?,
    };
    if !folder.is_dir() {
        return Err(refuse(format!("there is no folder `{}` to run in; make it, or correct `cwd`", folder.display())));
    }
    // By arcrun's own `PATH`, so that no `env` can put another program under an allowed name.
    let path = which::which_in(program, std::env::var_os("PATH"), &folder).map_err(|_| {
        refuse(format!("there is no program `{program}` that may be run; install it, or correct its name, then retry"))
    })?;
    let mut command = Command::new(path);
    command
        .args(arguments)
        .current_dir(folder)
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| is_inherited(name)));
    for (name, value) in parameters.get_or_null("env").members().filter(|(_, value)| !value.is_null()) {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(refuse(format!(
                "{name:?} cannot be the name of a variable in `env`; use letters, digits and `_`"
            )));
        }
        command.env(&*name, as_argument(&format!("env.{name}"), &value)?);
    }
    command.env("ARCRUN_IDEMPOTENCY_KEY", step.idempotency_key());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok((program.clone(), command))
}

fn as_argument(what: &str, value: &Json) -> Result<String, StepError> {
    match text_of(what, value)? {
        text if text.contains('\0') => {
            Err(refuse(format!("`{what}` holds a zero byte, which no program can be given; use `stdin`")))
        }
        text => Ok(text.into()),
    }
}

fn is_inherited(name: &OsString) -> bool {
    let name = name.to_string_lossy();
    // Hardly a program starts on Windows without these.
    let is_vital = cfg!(windows) && ["PATH", "PATHEXT", "SYSTEMROOT", "USERPROFILE"].contains(&&*name.to_uppercase());
    is_vital || ["PATH", "HOME", "LANG", "LANGUAGE"].contains(&&*name) || name.starts_with("LC_")
}

/// After a failure `stdin` stays open until the program is killed, or it would take a part of its input for the whole.
async fn feed_and_wait(
    child: &mut Child,
    stdin: &mut Option<ChildStdin>,
    input: Input,
) -> Result<ExitStatus, StepError> {
    tokio::select! {
        status = child.wait() => return Ok(status?),
        fed = feed(stdin.as_mut(), input) => fed?,
    }
    *stdin = None;
    Ok(child.wait().await?)
}

/// A program need not read all of its input.
async fn feed(stdin: Option<&mut ChildStdin>, input: Input) -> Result<(), StepError> {
    match (stdin, input) {
        (Some(stdin), Input::Value(value)) if !value.is_null() => _ = stdin.write_all(value.as_text().as_bytes()).await,
        (Some(stdin), Input::File(mut reader)) => {
            while let Some(chunk) = reader.next_chunk().await.map_err(engine_failure)?
                && stdin.write_all(&chunk).await.is_ok()
            {}
        }
        _ => {}
    }
    Ok(())
}

fn conclude(program: &str, status: ExitStatus, stdout: Json, stderr: &str) -> Result<Json, StepError> {
    let json =
        stdout.as_str().and_then(|text| Json::parse(text.trim_start_matches('\u{feff}')).ok()).unwrap_or_default();
    let data = Json::mapping([
        ("code", Json::of(&status.code())),
        ("stdout", stdout),
        ("stderr", Json::of(stderr)),
        ("json", json),
    ]);
    let ending = match status.code() {
        Some(0) => return Ok(data),
        Some(code) => format!("exited with the code {code}"),
        None => format!("was killed ({status})"),
    };
    let said = stderr.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {}", line.trim()));
    let error = StepError::new(format!(
        "`{program}` {ending}{}; the step's trace has all its output",
        said.unwrap_or_default()
    ));
    Err(if status.code().is_none() { error.outcome_unknown() } else { error }.json_beside("data", data))
}
