//! Runs one script, from JSON text to JSON text.

use std::cell::Cell;
use std::time::Instant;

use rquickjs::context::EvalOptions;
use rquickjs::{CatchResultExt, CaughtError, Coerced, Context, Ctx, Function, Runtime, Value};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::limits::Limits;
use crate::isolation::{Job, JobError, JobResult, Note};

/// The trace keeps no more, so no more are sent.
const MOST_NOTES: usize = 100;

/// The name under which the user's source shows in stack traces.
const FILE: &str = "<code>";

/// Sets the globals, and gives the function that writes the result. Half an emoji, which is no UTF-8, is replaced.
const PRELUDE: &str = r#"(input, sha256, note) => {
    const { stringify } = JSON;
    const show = (value) => {
        try {
            return typeof value === "object" && !(value instanceof Error) ? stringify(value) : String(value);
        } catch {
            return String(value);
        }
    };
    const log = (...values) => note(values.map(show).join(" ").toWellFormed());
    globalThis.input = input;
    globalThis.sha256 = (text) => sha256(String(text).toWellFormed());
    globalThis.console = { log, info: log, warn: log, error: log, debug: log };
    return (result) => stringify(result, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)) ?? "null";
}"#;

#[derive(Serialize, Deserialize)]
pub(crate) struct Script {
    pub code: String,
    /// As JSON text.
    pub input: String,
    pub limits: Limits,
}

impl Job for Script {
    const NAME: &str = "script";

    fn run(self, note: Note) -> JobResult {
        let Self { code, input, limits } = self;
        let runtime = Runtime::new().map_err(|_| limits.out_of_memory())?;
        let context = Context::full(&runtime).map_err(|_| limits.out_of_memory())?;
        let deadline = Instant::now() + limits.time;
        runtime.set_memory_limit(limits.memory);
        runtime.set_max_stack_size(limits.stack);
        runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline)));
        let text = context.with(|ctx| {
            evaluate(&ctx, &code, &input, note).catch(&ctx).map_err(|caught| match caught {
                _ if Instant::now() > deadline => limits.out_of_time(),
                caught => explain(caught, &code, &limits),
            })
        })?;
        if text.len() > limits.output { Err(limits.too_much_output()) } else { Ok(text) }
    }
}

fn evaluate<'js>(ctx: &Ctx<'js>, code: &str, input: &str, note: Note) -> rquickjs::Result<String> {
    let noted = Cell::new(0);
    let note = Function::new(ctx.clone(), move |line: String| {
        if noted.replace(noted.get() + 1) < MOST_NOTES {
            note(line);
        }
    })?;
    let sha256 = Function::new(ctx.clone(), |text: String| hex::encode(Sha256::digest(text)))?;
    let to_json: Function = ctx.eval::<Function, _>(PRELUDE)?.call((ctx.json_parse(input)?, sha256, note))?;

    let mut options = EvalOptions::default();
    options.filename = Some(FILE.into());
    // The source starts on the first line, so that line numbers are the user's own.
    let returned: Value =
        ctx.eval_with_options::<Function, _>(format!("(function () {{{code}\n}})"), options)?.call(())?;
    let returned = match returned.as_promise() {
        Some(promise) => promise.finish()?,
        None => returned,
    };
    to_json.call((returned,))
}

fn explain(caught: CaughtError<'_>, code: &str, limits: &Limits) -> JobError {
    let thrown = |message: String| JobError { message, is_permanent: false };
    let shown = |value: &Value<'_>| value.get::<Coerced<String>>().map(|text| text.0).ok();
    match caught {
        CaughtError::Exception(exception) if exception.message().as_deref() == Some("out of memory") => {
            limits.out_of_memory()
        }
        CaughtError::Exception(exception) => {
            let line = exception.stack().and_then(|stack| {
                let (_, place) = stack.split_once(&format!("{FILE}:"))?;
                place.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()
            });
            let place = line.map(|line| format!(" (line {} of `code`)", line.min(code.lines().count().max(1))));
            thrown(format!("{}{}", shown(exception.as_value()).unwrap_or("Error".into()), place.unwrap_or_default()))
        }
        // With no memory left for an error, QuickJS throws `null`.
        CaughtError::Value(value) if value.is_null() && !code.contains("throw null") => limits.out_of_memory(),
        CaughtError::Value(value) => {
            let json = value.ctx().json_stringify(value.clone()).ok().flatten().and_then(|json| json.to_string().ok());
            thrown(format!(
                "the code threw {}; throw an `Error` to be told the line",
                json.or_else(|| shown(&value)).unwrap_or_default()
            ))
        }
        CaughtError::Error(rquickjs::Error::Allocation) => limits.out_of_memory(),
        CaughtError::Error(rquickjs::Error::WouldBlock) => {
            thrown("the code returned a promise that never settles; return a value".into())
        }
        CaughtError::Error(error) => thrown(format!("the code cannot run: {error}")),
    }
}
