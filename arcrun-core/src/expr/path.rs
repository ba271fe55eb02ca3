//! Paths such as `a.b[0]["odd key"]`, and reading values by them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::scanner::Scanner;
use crate::base::json::{Json, Kind};
use crate::base::text;

/// A path into a JSON value: `a.b.0.c`, `a.b[0]["odd key"]` or `list.length`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path {
    /// Never empty.
    keys: Vec<String>,
}

impl Path {
    /// Reads a path, or says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut scanner = Scanner::new(text);
        let path = Self::scan(&mut scanner, true)?;
        if scanner.rest.trim().is_empty() { Ok(path) } else { Err(scanner.expected("the end of the path")) }
    }

    /// The value at this path, if there is one.
    pub fn read(&self, value: &Json) -> Option<Json> {
        walk(value, &self.keys).ok()
    }

    /// `spaced` allows inner spaces in names, which conditions do not.
    pub(super) fn scan(scanner: &mut Scanner<'_>, spaced: bool) -> Result<Self, String> {
        let name = |scanner: &mut Scanner<'_>| {
            let name = scanner.take_while(|c| text::is_name_char(c) || "$@#:".contains(c) || (spaced && c == ' '));
            if name.trim().is_empty() { Err(scanner.expected("a name")) } else { Ok(name.trim().to_owned()) }
        };
        scanner.skip_spaces();
        let mut keys = if scanner.rest.starts_with('[') { Vec::new() } else { vec![name(scanner)?] };
        loop {
            if scanner.eat(".") {
                keys.push(name(scanner)?);
            } else if scanner.eat("[") {
                scanner.skip_spaces();
                keys.push(match scanner.quoted()? {
                    Some(key) => key,
                    None => match scanner.take_while(|c| c.is_ascii_digit()) {
                        "" => return Err(scanner.expected("an index or a quoted key")),
                        index => index.into(),
                    },
                });
                scanner.expect("]")?;
            } else {
                return Ok(Self { keys });
            }
        }
    }

    pub(crate) fn keys(&self) -> &[String] {
        &self.keys
    }

    pub(crate) fn root(&self) -> &str {
        self.keys.first().map_or("", String::as_str)
    }

    /// The keys after the root.
    pub(crate) fn rest(&self) -> &[String] {
        self.keys.get(1..).unwrap_or_default()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.keys.join("."))
    }
}

pub(crate) type Found = Result<Json, Absent>;

/// Whatever gives the values of paths.
pub(crate) trait Lookup {
    fn lookup(&self, path: &Path) -> Found;
}

/// Why a path gave no value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Absent {
    /// The last `unread` keys lead nowhere. `instead` says what is there, as in "has the keys `a`, `b`".
    Missing { unread: usize, instead: String },
    /// It depends on a step that a dry run did not run, or on what a snapshot left out.
    Unknown,
    /// It may not be read, for this reason.
    Refused(String),
}

impl Json {
    pub(crate) fn known(&self) -> Result<&Self, Absent> {
        if self.is_unknown() { Err(Absent::Unknown) } else { Ok(self) }
    }
}

impl Absent {
    /// Why a whole value, which no path names, cannot be had.
    pub fn into_reason(self) -> String {
        match self {
            Self::Missing { instead, .. } => format!("it {instead}"),
            Self::Unknown => "it is not known before a real run".into(),
            Self::Refused(reason) => reason,
        }
    }

    pub fn explain(&self, path: &Path) -> String {
        match self {
            Self::Missing { unread, instead } => {
                let read = &path.keys[..path.keys.len().saturating_sub(*unread).max(1)];
                format!("`{path}` has no value: `{}` {instead}", read.join("."))
            }
            Self::Unknown => format!("`{path}` is not known before a real run"),
            Self::Refused(reason) => format!("`{path}` cannot be read: {reason}"),
        }
    }
}

pub(crate) fn walk(start: &Json, keys: &[impl AsRef<str>]) -> Found {
    let mut value = start.known()?.clone();
    for (position, key) in keys.iter().map(AsRef::as_ref).enumerate() {
        let unread = keys.len() - position;
        let next = match (value.kind(), key == "length" && unread == 1) {
            (Kind::List, true) => value.item_count().map(|count| Json::of(&count)),
            (Kind::Text, true) => Some(Json::of(&value.as_text().chars().count())),
            (Kind::List, false) => key.parse().ok().and_then(|index| value.item(index)),
            _ => value.get(key),
        };
        value = next.ok_or_else(|| Absent::Missing { unread, instead: describe(&value) })?;
    }
    Ok(value)
}

/// Walks a node's output, where a key that the output lacks is looked up in its `data`.
pub(crate) fn walk_output(output: &Json, keys: &[impl AsRef<str>]) -> Found {
    let lacks_key = keys.first().is_some_and(|key| output.get(key.as_ref()).is_none());
    walk(lacks_key.then(|| output.get("data")).flatten().as_ref().unwrap_or(output), keys)
}

fn describe(value: &Json) -> String {
    match (value.kind(), value.item_count()) {
        (Kind::Mapping, _) if value.text().len() == "{}".len() => "has no keys".into(),
        (Kind::Mapping, _) => format!("has the keys {}", text::list(value.keys())),
        (_, Some(count)) => format!("is a list of {count}"),
        (other, None) => format!("is {other}"),
    }
}
