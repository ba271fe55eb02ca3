//! The `arcrun` command: it parses a request, calls the engine, and renders the reply.

mod arguments;
mod commands;
mod config;
mod files;
mod helper;
mod logging;
mod output;
mod resources;
mod terminal;
mod traces;
mod wiring;

use std::process::ExitCode;
use std::time::Duration;

use arcrun_core::{Error, ErrorKind};
use clap::Parser;

use arguments::{AnyCommand, Arguments, ServerCommand};
use output::Printer;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == helper::ARGUMENT) {
        return helper::serve();
    }
    let Arguments { mut global, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(usage) if usage.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            let message = usage.to_string();
            let cause = message.split("\nUsage:").next().unwrap_or_default().trim_start_matches("error: ");
            let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
            return Printer::json().print(Err(Error::new(ErrorKind::Invalid, cause, "see `arcrun --help`").into()));
        }
        Err(usage) => usage.exit(),
    };
    // Only the protocol may write to the stdout of `mcp`.
    global.json &= !matches!(command, AnyCommand::Server(ServerCommand::Mcp(_)));
    let printer = Printer::new(&global);
    resources::raise_open_files();
    if let Err(problem) = traces::start() {
        printer.note(&format!("warning: no trace is exported: {problem}; check the OTEL_* variables"));
    }
    let outcome = match resources::runtime() {
        Ok(runtime) => {
            let outcome = runtime.block_on(async {
                terminal::survive_file_size_limit();
                commands::run(command, &global, &printer).await
            });
            // A step that was given up may still block a thread.
            runtime.shutdown_timeout(Duration::from_millis(200));
            outcome
        }
        Err(error) => Err(Error::new(
            ErrorKind::Internal,
            format!("arcrun cannot start: {error}"),
            "raise the limits on threads and open files",
        )
        .into()),
    };
    let exit_code = printer.print(outcome);
    traces::flush();
    exit_code
}
