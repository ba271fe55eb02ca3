//! The user's input: files, stdin and JSON on the command line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use arcrun_core::internal::{IfGiven, Json, Kind, VALUE_BYTES, WORKFLOW_BYTES};
use arcrun_core::{Engine, Error, ErrorKind, FileValue, Result, Run, Workflow};

use crate::arguments::Target;

/// The name of the workflow in a folder.
pub const WORKFLOW_FILE: &str = "workflow.yaml";

/// A YAML file, kept so that diagnostics can show its lines.
#[derive(Clone)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        Ok(Self { text: read_text(&name, File::open(path), WORKFLOW_BYTES)?, name })
    }

    /// A workflow's file, that of a folder, or with `-` stdin.
    pub fn of_workflow(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self { text: read_text("stdin", Ok(io::stdin()), WORKFLOW_BYTES)?, name: "stdin".into() });
        }
        if path.is_dir() { Self::read(&path.join(WORKFLOW_FILE)) } else { Self::read(path) }
    }
}

/// A `FILE|NAME`, with its file if it is one. A workflow's name has neither dots nor slashes.
pub fn workflow(argument: &str) -> Result<(Workflow, Option<SourceFile>)> {
    let path = Path::new(argument);
    if argument.contains(['.', '/', '\\']) || path.is_file() || path.join(WORKFLOW_FILE).is_file() {
        SourceFile::of_workflow(path).map(|file| ((&file.text).into(), Some(file)))
    } else {
        Ok((Workflow::named(argument), None))
    }
}

/// The request for a target's workflow, input and headers, with the workflow's file if it is one.
pub async fn run_request(target: Target, engine: &Engine) -> Result<(Run, Option<SourceFile>)> {
    let (workflow, file) = workflow(&target.workflow)?;
    let mut input = target.input.map(|input| json("--input", &input)).transpose()?;
    for (key, path) in &target.file {
        let others = input.unwrap_or_else(|| Json::of(&serde_json::Map::new()));
        if others.kind() != Kind::Mapping || others.get(key).is_some() {
            let message = format!("`--file` cannot add `{key}`, since the input has it already or is no object");
            return Err(Error::new(ErrorKind::Invalid, message, "give each file a key of its own in an object"));
        }
        input = Some(others.with(key, Json::of(&store(path, engine).await?)));
    }
    let run = target.header.iter().fold(Run::new(workflow), |run, (name, value)| run.header(name, value));
    let run = target.query.iter().fold(run, |run, (name, value)| run.query(name, value));
    Ok((run.if_given(input, Run::json_input), file))
}

/// Copies a file into the store.
pub async fn store(path: &Path, engine: &Engine) -> Result<FileValue> {
    let unreadable = |error| unreadable(&path.display().to_string(), &error);
    let mut source = BufReader::with_capacity(1 << 18, File::open(path).map_err(unreadable)?);
    engine.files().check_size(source.get_ref().metadata().map_err(unreadable)?.len())?;
    let mut file = engine.files().create(mime_guess::from_path(path).first_or_octet_stream().essence_str());
    while let length @ 1.. = source.fill_buf().map_err(unreadable)?.len() {
        file.write(source.buffer()).await?;
        source.consume(length);
    }
    Ok(file.finish().await?.named(path.file_name().map(|name| name.to_string_lossy().into())))
}

fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::new(ErrorKind::NotFound, format!("cannot read `{name}`: {error}"), "check the path and its permissions")
}

/// The value of a flag that takes JSON, `@FILE` or `-`.
pub fn json(flag: &str, argument: &str) -> Result<Json> {
    let text = match argument.strip_prefix('@') {
        Some(path) => read_text(path, File::open(path), VALUE_BYTES)?,
        None if argument == "-" => stdin()?,
        None => argument.into(),
    };
    Json::parse(&text).map_err(|problem| {
        if problem.contains("limit") {
            return Error::new(ErrorKind::LimitExceeded, format!("`{flag}` {problem}"), "flatten it");
        }
        let next = format!(r#"write it like {flag} '{{"key": "text"}}', or {flag} @FILE to read a file"#);
        Error::new(ErrorKind::Invalid, format!("`{flag}` is not usable JSON: {problem}"), next)
    })
}

pub fn stdin() -> Result<String> {
    read_text("stdin", Ok(io::stdin()), VALUE_BYTES)
}

pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    read_bytes(&path.display().to_string(), File::open(path), VALUE_BYTES)
}

fn read_bytes(name: &str, source: io::Result<impl Read>, most_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(most_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(name, &error))?;
    if bytes.len() > most_bytes {
        let message = format!("`{name}` is past the limit of {} MiB", most_bytes >> 20);
        return Err(Error::new(
            ErrorKind::LimitExceeded,
            message,
            "give large data with `--file KEY=PATH`, or read it in a step",
        ));
    }
    Ok(bytes)
}

fn read_text(name: &str, source: io::Result<impl Read>, most_bytes: usize) -> Result<String> {
    match encoding_rs::UTF_8.decode(&read_bytes(name, source, most_bytes)?) {
        (text, _, false) => Ok(text.into()),
        (_, _, true) => Err(Error::new(ErrorKind::Invalid, format!("`{name}` is not UTF-8 text"), "save it as UTF-8")),
    }
}
