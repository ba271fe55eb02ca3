//! Parses text with `{{…}}` placeholders.

use super::filter::Filter;
use super::path::{Found, Lookup, Path};
use super::scanner::Scanner;
use crate::base::json::Json;
use crate::base::time::{self, Millis};

#[derive(Debug, Clone)]
pub(crate) struct Template {
    pub(super) parts: Vec<Part>,
}

#[derive(Debug, Clone)]
pub(super) enum Part {
    Text(String),
    Placeholder(Placeholder),
}

#[derive(Debug, Clone)]
pub(crate) struct Placeholder {
    /// As written, braces included.
    pub source: String,
    term: Term,
    filters: Vec<Filter>,
}

#[derive(Debug, Clone)]
enum Term {
    Path(Path),
    Text(String),
    /// `now - 7d`, as its distance from the execution's clock.
    Shifted(Millis),
}

/// A placeholder that does not parse.
pub(crate) struct Malformed {
    /// Its first characters, to find it by.
    pub start: String,
    pub problem: String,
}

impl Template {
    pub fn parse(mut text: &str) -> Result<Self, Malformed> {
        let mut parts = Vec::new();
        while let Some(first_brace) = text.find("{{") {
            // In `{{{a}}}`, the outer braces are text.
            let open = text.len() - text[first_brace..].trim_start_matches('{').len() - 2;
            if open > 0 {
                parts.push(Part::Text(text[..open].into()));
            }
            let placeholder = Placeholder::parse(&text[open..]).map_err(|problem| {
                let rest = &text[open..];
                let start = rest.split_inclusive("}}").next().unwrap_or(rest).lines().next().unwrap_or(rest);
                Malformed { start: start.chars().take(60).collect(), problem }
            })?;
            text = &text[open + placeholder.source.len()..];
            parts.push(match placeholder {
                Placeholder { term: Term::Text(text), filters, .. } if filters.is_empty() => Part::Text(text),
                placeholder => Part::Placeholder(placeholder),
            });
        }
        if !text.is_empty() {
            parts.push(Part::Text(text.into()));
        }
        Ok(Self { parts })
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.parts.iter().filter_map(|part| match part {
            Part::Placeholder(placeholder) => Some(placeholder),
            Part::Text(_) => None,
        })
    }

    /// The text of a template without placeholders.
    pub fn as_plain_text(&self) -> Option<String> {
        let texts = self.parts.iter().map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Placeholder(_) => None,
        });
        texts.collect()
    }
}

impl Placeholder {
    /// Reads the placeholder that `text` starts with.
    fn parse(text: &str) -> Result<Self, String> {
        let mut scanner = Scanner::new(text);
        scanner.expect("{{")?;
        let term = if let Some(text) = scanner.quoted()? {
            Term::Text(text)
        } else if let Some(shift) = shifted_now(&mut scanner)? {
            Term::Shifted(shift)
        } else {
            Term::Path(Path::scan(&mut scanner, true)?)
        };
        let mut filters = Vec::new();
        while scanner.eat("|") {
            filters.push(Filter::scan(&mut scanner)?);
        }
        scanner.expect("}}")?;
        Ok(Self { source: text[..text.len() - scanner.rest.len()].into(), term, filters })
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.term {
            Term::Path(path) => Some(path),
            Term::Text(_) | Term::Shifted(_) => None,
        }
    }

    /// Its own path, and those of its defaults.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.path().into_iter().chain(self.default_paths())
    }

    pub fn default_paths(&self) -> impl Iterator<Item = &Path> {
        self.filters.iter().filter_map(|filter| if let Filter::DefaultFrom(path) = filter { Some(path) } else { None })
    }

    pub fn has_default(&self) -> bool {
        self.filters.iter().any(|filter| matches!(filter, Filter::Default(_) | Filter::DefaultFrom(_)))
    }

    pub fn has_filters(&self) -> bool {
        !self.filters.is_empty()
    }

    pub(super) fn evaluate(&self, values: &impl Lookup, clock: Millis) -> Found {
        let found = match &self.term {
            Term::Path(path) => values.lookup(path),
            Term::Text(text) => Ok(Json::of(text)),
            Term::Shifted(shift) => Ok(Json::of(&time::rfc3339(clock.saturating_add(*shift)))),
        };
        self.filters.iter().fold(found, |found, filter| filter.apply(found, values))
    }
}

fn shifted_now(scanner: &mut Scanner<'_>) -> Result<Option<Millis>, String> {
    let mut ahead = Scanner::new(scanner.rest);
    if !ahead.eat("now") {
        return Ok(None);
    }
    let Some((_, sign)) = [("+", 1), ("-", -1)].into_iter().find(|(token, _)| ahead.eat(token)) else {
        return Ok(None);
    };
    // `now-playing` is a name.
    if !ahead.rest.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
        return Ok(None);
    }
    let shift = time::parse_duration(ahead.take_while(|c| c != '|' && c != '}').trim())?;
    scanner.rest = ahead.rest;
    Ok(Some(sign * time::millis(shift)))
}
