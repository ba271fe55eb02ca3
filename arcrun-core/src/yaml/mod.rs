//! The one loader of YAML and JSON files, and the only module that names `serde_yaml`.

mod findings;
mod numbers;
mod positions;
mod tree;

use std::collections::HashMap;

use serde::de::{DeserializeOwned, DeserializeSeed};
use serde_json::Value;

pub(crate) use findings::{Findings, Place};
pub(crate) use numbers::warn_of_respelled_numbers;
use positions::Positions;

use crate::base::{json, limits};
use crate::model::{Diagnostic, Error, Result};

/// Reads a YAML or JSON file of any kind as workflows are read, with the same limits and diagnostics.
///
/// `what` names the file in errors, as in "the config file".
pub fn from_yaml<T: DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    read(what, text).map(|(read, _)| read)
}

/// A file as JSON that deserializes as `T`, for one that is stored.
pub fn checked_yaml<T: DeserializeOwned>(what: &str, text: &str) -> Result<Value> {
    read::<T>(what, text).map(|(_, value)| value)
}

/// A file of data, with a warning for each number that was respelled.
pub fn yaml_value(text: &str) -> Result<(Value, Vec<Diagnostic>)> {
    let mut findings = Findings::default();
    match load(text, &mut findings).filter(|_| !findings.has_errors()) {
        Some(value) => {
            warn_of_respelled_numbers(text, &mut findings);
            Ok((value, findings.locate(text)))
        }
        None => Err(Error::from_diagnostics("it", findings.locate(text))),
    }
}

fn read<T: DeserializeOwned>(what: &str, text: &str) -> Result<(T, Value)> {
    let mut findings = Findings::default();
    if let Some(value) = load(text, &mut findings).filter(|_| !findings.has_errors()) {
        // A file of comments alone is an empty mapping.
        let mut value = if value.is_null() { Value::Object(Default::default()) } else { value };
        match deserialize(&mut value) {
            Ok(read) => return Ok((read, value)),
            Err(error) => {
                let place = error.path().iter().fold(Place::default(), |place, segment| match segment {
                    serde_path_to_error::Segment::Seq { index } => place.join(index),
                    other => place.join(other),
                });
                let fix = format!("correct `{}`", error.path()).replace("`.`", "the top level");
                findings.error("invalid_value", place.key(), error.inner().to_string(), fix);
            }
        }
    }
    Err(Error::from_diagnostics(what, findings.locate(text)))
}

/// A key with nothing under it, as when its last entry is commented out, counts as left out unless `null` fits there.
fn deserialize<T: DeserializeOwned>(value: &mut Value) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
    use serde_path_to_error::Segment;
    const MOST_EMPTY_KEYS: usize = 100;
    let mut about_empty_keys = HashMap::new();
    for _ in 0..MOST_EMPTY_KEYS {
        let error = match serde_path_to_error::deserialize(&*value) {
            Err(error) => error,
            read => return read,
        };
        // A key that is required is at fault where it stands.
        if let Some(first) = about_empty_keys.remove(&error.inner().to_string()) {
            return Err(first);
        }
        let segments: Vec<_> = error.path().iter().collect();
        let Some((Segment::Map { key }, above)) = segments.split_last() else { return Err(error) };
        let holder = above.iter().try_fold(&mut *value, |value, segment| match segment {
            Segment::Seq { index } => value.get_mut(index),
            other => value.get_mut(other.to_string()),
        });
        let removed = holder.and_then(Value::as_object_mut).and_then(|holder| holder.shift_remove(key));
        if removed != Some(Value::Null) || !error.inner().to_string().starts_with("invalid type") {
            return Err(error);
        }
        about_empty_keys.insert(format!("missing field `{key}`"), error);
    }
    serde_path_to_error::deserialize(&*value)
}

/// Gives the document, as far as it could be read, and reports what is wrong with it.
pub(crate) fn load(text: &str, findings: &mut Findings) -> Option<Value> {
    if text.len() > limits::WORKFLOW_BYTES {
        report_size(findings);
        return None;
    }
    let text = without_bom(text);
    // libyaml refuses some valid JSON, such as an escaped surrogate pair.
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    if is_json && json::depth(text.as_bytes()) > limits::NESTING {
        report_nesting(findings, Place::default());
        return None;
    }
    if !is_json && let Some(line) = line_nested_too_deep(text) {
        report_nesting(findings, Place::at(line, 1));
        return None;
    }
    let mut builder = tree::Builder::new(findings);
    let read = if is_json {
        let mut reader = serde_json::Deserializer::from_str(text);
        reader.disable_recursion_limit();
        builder.deserialize(&mut reader).map_err(|error| (error.to_string(), error.line(), error.column()))
    } else {
        builder.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
            let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
            (error.to_string(), line, column)
        })
    };
    let overflowed = builder.overflowed();
    match read {
        Ok(value) => return Some(value),
        Err(_) if overflowed => report_size(findings),
        Err((problem, line, column)) => report_syntax(findings, text, &problem, line, column),
    }
    None
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// libyaml takes quadratic time to refuse a long run of opening brackets, so such a run is caught first.
fn line_nested_too_deep(text: &str) -> Option<usize> {
    const LONGEST_RUN: usize = 4096;
    let mut open = 0_usize;
    let line = text.lines().position(|line| {
        line.bytes().any(|byte| {
            match byte {
                b'[' | b'{' => open += 1,
                b']' | b'}' => open = open.saturating_sub(1),
                _ => {}
            }
            open > LONGEST_RUN
        })
    });
    line.map(|index| index + 1)
}

fn report_size(findings: &mut Findings) {
    let message = format!("the file is past the limit of {} MiB, aliases expanded", limits::WORKFLOW_BYTES >> 20);
    findings.error("limit_exceeded", Place::default(), message, "move large values to the input, or split the file");
}

fn report_nesting(findings: &mut Findings, place: Place) {
    let message = format!("the file nests deeper than the limit of {} levels", limits::NESTING);
    findings.error("limit_exceeded", place, message, "flatten the value");
}

fn report_unquoted_template(findings: &mut Findings, place: Place) {
    let message = "a template is not quoted, so YAML reads its braces as a mapping";
    findings.error("unquoted_template", place.word("{{"), message, r#"quote the whole value: "{{…}}""#);
}

fn report_syntax(findings: &mut Findings, text: &str, problem: &str, line: usize, column: usize) {
    let place = Place::at(line, column);
    let source_line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let opens_bare = |(before, _): (&str, &str)| !before.contains(['"', '\'']);
    if problem.contains("recursion limit") {
        report_nesting(findings, place);
    } else if problem.contains("repetition limit") {
        let message = "the file's aliases expand past the limit of 8 MiB, or of 100 for each value that it writes";
        findings.error(
            "limit_exceeded",
            Place::default(),
            message,
            "nest fewer aliases, or move the values to the input",
        );
    } else if source_line.split_once("{{").is_some_and(opens_bare) {
        report_unquoted_template(findings, place);
    } else if let Some((place, space)) = odd_space_in_layout(text, line) {
        let message = format!("not valid YAML: U+{:04X} looks like a space, and is none", u32::from(space));
        findings.error("yaml_syntax", place, message, "type plain spaces in the indentation and after `:` and `-`");
    } else {
        let fix = if source_line.trim_start_matches(' ').starts_with('\t') {
            "indent with spaces, not tabs"
        } else if source_line.starts_with("```") {
            "remove the lines of backquotes, which are Markdown"
        } else if problem.contains("more than one document") {
            "keep one document in the file, with no `---` between parts"
        } else {
            "check the indentation, brackets and quotes here; quote any text that holds `: ` or ` #`"
        };
        findings.error("yaml_syntax", place, format!("not valid YAML: {problem}"), fix);
    }
}

/// A no-break or full-width space, as in pasted text, where YAML needs a plain one. The parser trips a line late.
fn odd_space_in_layout(text: &str, line: usize) -> Option<(Place, char)> {
    (1..=line).zip(text.lines()).skip(line.saturating_sub(2)).find_map(|(number, text)| {
        let (start, space) = text.char_indices().find(|(_, c)| c.is_whitespace() && !c.is_ascii())?;
        let before = &text[..start];
        (matches!(before.trim(), "" | "-") || before.ends_with(':'))
            .then(|| (Place::at(number, before.chars().count() + 1), space))
    })
}
