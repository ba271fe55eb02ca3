//! Writes replies, notes and errors, each to its stream.

use std::io::Write;
use std::process::ExitCode;
use std::sync::OnceLock;

use anstream::stderr;
use arcrun_core::internal::Json;
use arcrun_core::{Diagnostic, Error, NextAction};
use clap::builder::styling::{AnsiColor, Style};

use super::actions::Wording;
use super::diagnostics;
use super::refusal::Refusal;
use super::response::Response;
use super::text::without_controls;
use crate::arguments::Global;
use crate::files::SourceFile;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const NEXT: Style = AnsiColor::Cyan.on_default().bold();

pub struct Printer {
    pub is_json: bool,
    wording: Wording,
    /// The key of a list in the JSON reply whose first rows are written already.
    open_list: OnceLock<&'static str>,
}

impl Printer {
    pub fn new(global: &Global) -> Self {
        Self { is_json: global.json, wording: Wording::new(global), open_list: OnceLock::new() }
    }

    pub fn json() -> Self {
        Self { is_json: true, wording: Wording::default(), open_list: OnceLock::new() }
    }

    pub fn print(&self, outcome: Result<Response, Refusal>) -> ExitCode {
        let (response, file) = outcome.map_or_else(Refusal::into_response, |response| (response, None));
        let exit_status = response.exit_status();
        let printed = match &response.body.error {
            _ if response.is_written => Ok(()),
            _ if self.is_json => self.write_json(&response.body.into_json(|action| self.wording.of(action))),
            None => self.show(&response).inspect(|()| self.show_next(&response.body.hints)),
            Some(error) => self.show(&response).inspect(|()| self.show_error(error, file.as_ref())),
        };
        match printed {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                let _ = writeln!(stderr(), "{ERROR}error{ERROR:#}: cannot write the result: {error}");
                ExitCode::FAILURE
            }
            _ => exit_status.into(),
        }
    }

    /// Prints part of a result before the reply, for a person. Says whether anybody is still reading.
    pub fn stream(&self, text: &str) -> bool {
        self.is_json || write(text).is_ok()
    }

    /// Writes rows of the JSON reply's list before the reply is known. Says whether anybody is still reading.
    pub fn stream_rows(&self, plural: &'static str, rows: &Json) -> bool {
        let start = if self.open_list.set(plural).is_ok() { format!(r#"{{"data":{{"{plural}":["#) } else { ",".into() };
        write(start).and_then(|()| write(inside(rows))).is_ok()
    }

    /// A list that is open is closed first, so that even an error after it makes one whole reply.
    fn write_json(&self, reply: &Json) -> std::io::Result<()> {
        let Some(plural) = self.open_list.get() else { return write(reply.text()).and_then(|()| write("\n")) };
        let without = |mapping: &Json, key: &str| Json::mapping(mapping.members().filter(|(name, _)| name != key));
        let data = reply.get_or_null("data");
        for (rest, bracket) in [
            (data.get(plural).unwrap_or_else(|| Json::list([])), "]"),
            (without(&data, plural), "}"),
            (without(reply, "data"), "}\n"),
        ] {
            let comma = if inside(&rest).is_empty() { "" } else { "," };
            write([comma.as_bytes(), inside(&rest), bracket.as_bytes()].concat())?;
        }
        Ok(())
    }

    /// Tells a person something on stderr. The text may come from anywhere, so it cannot steer the terminal.
    pub fn note(&self, line: &str) {
        if !self.is_json {
            let _ = writeln!(stderr(), "{}", without_controls(line));
        }
    }

    pub fn show_diagnostics(&self, diagnostics: &[Diagnostic], file: Option<&SourceFile>) {
        for diagnostic in diagnostics.iter().filter(|_| !self.is_json) {
            let _ = writeln!(stderr(), "{}\n", diagnostics::render(diagnostic, file));
        }
    }

    fn show(&self, response: &Response) -> std::io::Result<()> {
        let written = write(&response.text);
        response.notes.iter().for_each(|note| self.note(note));
        written
    }

    fn show_error(&self, error: &Error, file: Option<&SourceFile>) {
        self.show_diagnostics(error.diagnostics(), file);
        // A lone diagnostic has said it all, fix included.
        let said = usize::from(error.diagnostics().len() == 1);
        if said == 0 {
            let _ = writeln!(stderr(), "{ERROR}error{ERROR:#}: {}", without_controls(error.message()));
        }
        self.show_next(&error.next_actions()[said..]);
    }

    fn show_next(&self, actions: &[NextAction]) {
        for action in actions {
            let _ = writeln!(stderr(), "{NEXT}next{NEXT:#}: {}", without_controls(&self.wording.of(action)));
        }
    }
}

/// What is between the brackets of a list or a mapping.
fn inside(value: &Json) -> &[u8] {
    &value.text()[1..value.text().len() - 1]
}

fn write(text: impl AsRef<[u8]>) -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(text.as_ref()).and_then(|()| stdout.flush())
}
