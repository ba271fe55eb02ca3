//! Long lists, a page at a time.

use super::{Error, ErrorKind, Result};

/// Which part of a list to read.
#[derive(Debug, Clone)]
pub struct Page {
    pub(crate) cursor: Option<String>,
    pub(crate) limit: usize,
    pub(crate) most_scanned: usize,
}

impl Default for Page {
    fn default() -> Self {
        Self { cursor: None, limit: 1_000, most_scanned: usize::MAX }
    }
}

impl Page {
    /// The first 1,000 rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Continues from the `next_cursor` of the page before.
    #[must_use]
    pub fn cursor(self, cursor: impl Into<String>) -> Self {
        Self { cursor: Some(cursor.into()), ..self }
    }

    /// Gives at most this many rows, and at least one.
    #[must_use]
    pub fn limit(self, rows: usize) -> Self {
        Self { limit: rows.clamp(1, u32::MAX as usize - 1), ..self }
    }

    /// Ends the page early, even with no rows, once a filter has looked at this many executions.
    #[doc(hidden)]
    #[must_use]
    pub fn scanning_at_most(self, executions: usize) -> Self {
        Self { most_scanned: executions, ..self }
    }

    pub(crate) fn position(&self) -> Result<Option<u64>> {
        let read = |cursor: &String| cursor.parse::<i64>().ok().and_then(|position| position.try_into().ok());
        self.cursor.as_ref().map(|cursor| read(cursor).ok_or_else(|| self.refusal())).transpose()
    }

    pub(crate) fn refusal(&self) -> Error {
        let message = format!("`{}` is no cursor", self.cursor.as_deref().unwrap_or_default());
        Error::new(ErrorKind::Invalid, message, "pass the `next_cursor` of the page before")
    }

    /// Makes a page of up to `limit + 1` rows. `position` gives the cursor for the rows after a row.
    pub(crate) fn cut<T, P: ToString>(&self, mut rows: Vec<T>, position: impl Fn(&T) -> P) -> Listing<T> {
        let has_more = rows.len() > self.limit;
        rows.truncate(self.limit);
        Listing { next_cursor: rows.last().filter(|_| has_more).map(|last| position(last).to_string()), rows }
    }
}

/// One page of a list.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Listing<T> {
    /// Its rows.
    pub rows: Vec<T>,
    /// For [`Page::cursor`], if there are more rows.
    pub next_cursor: Option<String>,
}

impl<T> From<Vec<T>> for Listing<T> {
    /// A list that has no further page.
    fn from(rows: Vec<T>) -> Self {
        Self { rows, next_cursor: None }
    }
}

impl<T> Listing<T> {
    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> Listing<U> {
        Listing { rows: self.rows.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}
