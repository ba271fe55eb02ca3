//! Runs one script, from JSON text to JSON text.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use rquickjs::context::EvalOptions;
use rquickjs::{CatchResultExt, CaughtError, Coerced, Context, Ctx, Function, Runtime, Value};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::limits::Limits;
use crate::isolation::{Job, JobError, JobResult, Remark, Remarks};

/// The trace keeps no more, so no more are sent.
const MOST_NOTES: usize = 100;

/// The name under which the user's source shows in stack traces.
const FILE: &str = "<code>";

/// Whether the host's clocks differ from UTC, in winter, in summer, or long ago.
const HAS_LOCAL_TIME: &str = "[0, 1.7e12, 1.72e12].some((time) => new Date(time).getTimezoneOffset())";

#[derive(Serialize, Deserialize)]
pub(crate) struct Script {
    pub code: String,
    /// As JSON text.
    pub input: String,
    pub has_big_integers: bool,
    pub limits: Limits,
}

impl Job for Script {
    const NAME: &str = "script";

    fn run(self, remarks: Remarks) -> JobResult {
        let limits = self.limits;
        let runtime = Runtime::new().map_err(|_| limits.out_of_memory())?;
        let context = Context::full(&runtime).map_err(|_| limits.out_of_memory())?;
        let deadline = Instant::now() + limits.time;
        runtime.set_memory_limit(limits.memory);
        runtime.set_max_stack_size(limits.stack);
        runtime.set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline)));
        let text = context.with(|ctx| {
            evaluate(&ctx, &self, remarks).catch(&ctx).map_err(|caught| match caught {
                _ if Instant::now() > deadline => limits.out_of_time(),
                caught => explain(caught, &self.code, &limits),
            })
        })?;
        if text.len() > limits.output { Err(limits.too_much_output()) } else { Ok(text) }
    }
}

/// Sets the globals, and gives the function that writes the result. Each part costs time, so only those in use are run.
fn prepare<'js>(ctx: &Ctx<'js>, script: &Script, remarks: Remarks) -> rquickjs::Result<Function<'js>> {
    let (remark, noted, warned) = (Rc::new(remarks), Cell::new(0), RefCell::new(HashSet::new()));
    let for_warnings = remark.clone();
    let warn = Function::new(ctx.clone(), move |code: String, message: String| {
        if warned.borrow_mut().insert(code.clone()) {
            for_warnings(Remark::warning(&code, message));
        }
    })?;
    let note = Function::new(ctx.clone(), move |line: String| {
        if noted.replace(noted.get() + 1) < MOST_NOTES {
            remark(Remark::Note(line));
        }
    })?;
    let sha256 = Function::new(ctx.clone(), |text: String| hex::encode(Sha256::digest(text)))?;
    if script.code.contains("Date") && ctx.eval(HAS_LOCAL_TIME)? {
        ctx.eval::<Function, _>(include_str!("utc.js"))?.call::<_, ()>(())?;
    }
    if script.code.contains("ocale") {
        ctx.eval::<Function, _>(include_str!("locales.js"))?.call::<_, ()>((warn.clone(),))?;
    }
    let input: Value = match script.has_big_integers {
        true => ctx.eval::<Function, _>(include_str!("bigint.js"))?.call((&script.input,))?,
        false => ctx.json_parse(&*script.input)?,
    };
    ctx.eval::<Function, _>(include_str!("prelude.js"))?.call((input, sha256, note, warn))
}

fn evaluate<'js>(ctx: &Ctx<'js>, script: &Script, remarks: Remarks) -> rquickjs::Result<String> {
    let (to_json, code) = (prepare(ctx, script, remarks)?, &script.code);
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
            let said = shown(exception.as_value()).unwrap_or("Error".into());
            let fix = if said.contains("Intl") { "; for a time zone or a layout, use `date_ops`" } else { "" };
            thrown(format!("{said}{}{fix}", place.unwrap_or_default()))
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
