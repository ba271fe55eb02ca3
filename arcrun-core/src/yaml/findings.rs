//! Collects the problems of a file, and finds the line and column of each.

use std::sync::Arc;

use super::{Positions, without_bom};
use crate::base::text;
use crate::model::{Diagnostic, Severity};

/// A place in a document by its keys. It becomes a line and a column only if something is reported.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    last: Option<Arc<Link>>,
    on_key: bool,
    word: Option<Arc<str>>,
    known: Option<(usize, usize)>,
}

/// Places share the keys above them, since a million values may lie under a long key or a hundred short ones.
#[derive(Debug)]
struct Link {
    key: Arc<str>,
    above: Option<Arc<Link>>,
}

impl Place {
    pub fn top(key: &str) -> Self {
        Self::default().join(key)
    }

    pub fn at(line: usize, column: usize) -> Self {
        Self { known: Some((line.max(1), column.max(1))), ..Self::default() }
    }

    pub fn join(&self, key: impl ToString) -> Self {
        let link = Link { key: key.to_string().into(), above: self.last.clone() };
        Self { last: Some(link.into()), ..Self::default() }
    }

    pub fn join_all(&self, keys: &[String]) -> Self {
        keys.iter().fold(Self { last: self.last.clone(), ..Self::default() }, |place, key| place.join(key))
    }

    fn keys(&self) -> Vec<&str> {
        let upwards = std::iter::successors(self.last.as_deref(), |link| link.above.as_deref());
        let mut keys: Vec<_> = upwards.map(|link| &*link.key).collect();
        keys.reverse();
        keys
    }

    /// Points at the last key, not at its value.
    pub fn key(self) -> Self {
        Self { on_key: true, word: self.last.as_ref().map(|link| link.key.clone()), ..self }
    }

    /// Points at a word inside the value.
    pub fn word(self, word: &str) -> Self {
        Self { word: Some(word.into()), ..self }
    }

    /// The line, column and length in a file of these lines.
    fn find(&self, positions: &Positions, lines: &[&str]) -> (usize, usize, usize) {
        let found = self.known.map(|start| (start, None)).or_else(|| positions.find(&self.keys(), self.on_key));
        let ((line, column), next) = found.unwrap_or(((1, 1), None));
        let Some(word) = self.word.as_deref().filter(|word| !word.is_empty()) else { return (line, column, 1) };
        let last_line = next.map_or(usize::MAX, |(line, _)| line);
        for (number, text) in (line..=last_line).zip(lines.iter().skip(line - 1)) {
            // An unquoted template starts two characters before its first scalar.
            let skipped = if number == line { column.saturating_sub(if word == "{{" { 4 } else { 1 }) } else { 0 };
            let rest = text.char_indices().nth(skipped).map_or("", |(start, _)| &text[start..]);
            let stands_alone = |&(start, _): &(usize, &str)| {
                !word.starts_with(text::is_name_char)
                    || !(rest[..start].ends_with(text::is_name_char)
                        || rest[start + word.len()..].starts_with(text::is_name_char))
            };
            if let Some((start, _)) = rest.match_indices(word).find(stands_alone) {
                let at = (number, skipped + rest[..start].chars().count() + 1);
                if next.is_none_or(|next| at < next) {
                    return (at.0, at.1, word.chars().count());
                }
            }
        }
        (line, column, 1)
    }
}

/// Collects problems, so that one pass reports them all.
#[derive(Default)]
pub(crate) struct Findings {
    found: Vec<(Place, Diagnostic)>,
    errors: usize,
}

/// Past this many of a severity, a file has one mistake many times over, and placing each would only take long.
const MOST_REPORTED: usize = 1_000;

impl Findings {
    pub fn error(&mut self, code: &'static str, place: Place, message: impl Into<String>, fix: impl Into<String>) {
        self.errors += 1;
        if self.errors <= MOST_REPORTED {
            self.add(Severity::Error, code, place, message.into(), fix.into());
        }
    }

    pub fn warning(&mut self, code: &'static str, place: Place, message: impl Into<String>, fix: impl Into<String>) {
        if self.found.len() < MOST_REPORTED {
            self.add(Severity::Warning, code, place, message.into(), fix.into());
        }
    }

    fn add(&mut self, severity: Severity, code: &'static str, place: Place, message: String, fix: String) {
        let message = text::cut(&message, crate::base::limits::MESSAGE_CHARS);
        self.found.push((place, Diagnostic { severity, code, message, line: 1, column: 1, length: 1, fix }));
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether a suggestion is still worth a search through every node's name.
    pub fn can_afford_suggestions(&self) -> bool {
        self.found.len() < 50
    }

    /// The diagnostics with their places in `source`, in its order.
    pub fn locate(self, source: &str) -> Vec<Diagnostic> {
        if self.found.is_empty() {
            return Vec::new();
        }
        let source = without_bom(source);
        let needs_positions = self.found.iter().any(|(place, _)| place.last.is_some());
        let positions = if needs_positions { Positions::of(source) } else { Positions::default() };
        let lines: Vec<_> = source.lines().collect();
        let placed = self.found.into_iter().map(|(place, diagnostic)| {
            let (line, column, length) = place.find(&positions, &lines);
            Diagnostic { line, column, length, ..diagnostic }
        });
        let mut diagnostics: Vec<_> = placed.collect();
        diagnostics.sort_by_key(|diagnostic| (diagnostic.line, diagnostic.column));
        diagnostics.dedup();
        diagnostics
    }
}
