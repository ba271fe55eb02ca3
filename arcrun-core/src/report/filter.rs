//! Which executions a list or a batch is about, and how they are found.

use std::time::SystemTime;

use super::labels;
use crate::base::json::{Json, Kind};
use crate::base::time::{self, Millis};
use crate::journal::Summary;
use crate::model::{Error, ErrorKind, Labels, Listing, Page, Result, Status};
use crate::store::{Entry, EntryQuery, Store};

const LARGEST_READ: usize = 2_000;
/// Executions are listed in the order of their creation, by clocks that may differ by this much.
const CLOCK_SKEW: Millis = 60_000;

/// Which executions to list, or to act on. An execution must fit every part.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ExecutionFilter {
    pub(crate) status: Option<Status>,
    pub(super) workflow: Option<String>,
    labels: Labels,
    pub(super) since: Option<Millis>,
    pub(super) until: Option<Millis>,
    has_failed_items: bool,
    pub(crate) ids: Option<Vec<String>>,
    /// Whether two values were asked of one label.
    is_impossible: bool,
}

impl ExecutionFilter {
    /// All of them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only those with this status.
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only those of the workflow with this name.
    pub fn workflow(self, name: impl Into<String>) -> Self {
        Self { workflow: Some(name.into()), ..self }
    }

    /// Only those with this label, which an index finds.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let value = value.into();
        self.is_impossible |= self.labels.insert(name.into(), value.clone()).is_some_and(|other| other != value);
        self
    }

    /// Only those that started at this time or later.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(time::millis_of(time)), ..self }
    }

    /// Only those that started before this time.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(time::millis_of(time)), ..self }
    }

    /// Only those in which a loop item has failed, or one of a child.
    pub fn with_failed_items(self) -> Self {
        Self { has_failed_items: true, ..self }
    }

    /// Only those with these ids.
    pub fn ids(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { ids: Some(ids.into_iter().map(Into::into).collect()), ..self }
    }

    /// Adds a part as the interfaces write it.
    #[doc(hidden)]
    pub fn with(self, name: &str, text: &str) -> Result<Self> {
        let refuse = |problem: &str, next: &str| Error::new(ErrorKind::Invalid, format!("`{name}`: {problem}"), next);
        let past = || {
            time::parse_past(text)
                .map_err(|problem| refuse(&problem, "write it like 24h, 2026-03-01 or 2026-03-01T09:00:00Z"))
        };
        Ok(match (name, text) {
            ("status", _) => self.status(text.parse()?),
            ("workflow", _) => self.workflow(text),
            ("label", _) if let Some((key, value)) = text.split_once('=') => self.label(key, value),
            ("label", _) => return Err(refuse(&format!("`{text}` has no `=`"), "write it like order=1234")),
            ("since", _) => Self { since: Some(past()?), ..self },
            ("until", _) => Self { until: Some(past()?), ..self },
            ("failed_items", "1" | "true") => self.with_failed_items(),
            ("failed_items", "0" | "false") => self,
            ("failed_items", _) => return Err(refuse(&format!("`{text}` is neither true nor false"), "write true")),
            _ => {
                return Err(refuse("this is no filter", "use status, workflow, labels, since, until or failed_items"));
            }
        })
    }

    /// Adds a part from a JSON body, where `labels` is an object and `execution_ids` a list.
    #[doc(hidden)]
    pub fn with_json(self, name: &str, value: &Json) -> Result<Self> {
        match (name, value.kind()) {
            _ if value.is_null() => Ok(self),
            ("labels", Kind::Mapping) => {
                Ok(value.members().fold(self, |filter, (key, value)| filter.label(key, value.as_text())))
            }
            ("execution_ids", Kind::List) => Ok(self.ids(value.items().map(|id| id.as_text().into_owned()))),
            ("labels" | "execution_ids", kind) => {
                let next = r#"write it like {"labels": {"order": "1234"}} or {"execution_ids": ["a1"]}"#;
                Err(Error::new(ErrorKind::Invalid, format!("`{name}` cannot be {kind}"), next))
            }
            _ => self.with(name, &value.as_text()),
        }
    }

    /// Like [`with_json`](Self::with_json), for a batch, which a part with no value would silently widen.
    #[doc(hidden)]
    pub fn narrowed(self, name: &str, value: &Json) -> Result<Self> {
        if value.is_null() || value.as_text().is_empty() || (name == "labels" && value.members().next().is_none()) {
            return Err(Error::new(
                ErrorKind::Invalid,
                format!("the filter's `{name}` is empty"),
                "give it a value, or leave it out",
            ));
        }
        self.with_json(name, value)
    }

    /// Whether a store can count what fits it.
    pub(super) fn is_countable(&self) -> bool {
        self.labels.is_empty() && !self.has_failed_items && self.ids.is_none()
    }

    /// The entries that fit it and that `keeps`, newest first.
    pub(crate) async fn find(
        &self,
        store: &Store,
        page: &Page,
        keeps: impl Fn(&Entry) -> bool,
    ) -> Result<Listing<Entry>> {
        let (mut position, mut found, mut scanned) = (page.position()?, Vec::new(), 0);
        let mut wanted = (page.limit + 1).min(LARGEST_READ);
        while found.len() <= page.limit && !self.is_impossible {
            if scanned >= page.most_scanned {
                let next_cursor = position.map(|position| position.to_string());
                return Ok(Listing { rows: found, next_cursor }.map(|(_, entry)| entry));
            }
            let candidates = self.candidates(store, position, wanted).await?;
            let is_too_old = |entry: &Entry| self.since.is_some_and(|since| entry.created_at + CLOCK_SKEW < since);
            let is_last = candidates.len() < wanted
                || self.ids.is_some()
                || candidates.iter().flat_map(|(_, entry)| entry).all(is_too_old)
                    && candidates.iter().any(|(_, entry)| entry.is_some());
            (position, scanned) = (candidates.last().map(|(position, _)| *position), scanned + candidates.len());
            for (position, entry) in candidates {
                if let Some(entry) = entry.filter(|entry| found.len() <= page.limit && self.fits(entry) && keeps(entry))
                    && self.fits_labels(store, &entry).await
                {
                    found.push((position, entry));
                }
            }
            if is_last {
                break;
            }
            wanted = (wanted * 4).min(LARGEST_READ);
        }
        Ok(page.cut(found, |(position, _)| *position).map(|(_, entry)| entry))
    }

    /// From the narrowest index that it has, each with its position in that.
    async fn candidates(&self, store: &Store, before: Option<u64>, limit: usize) -> Result<Vec<(u64, Option<Entry>)>> {
        let mut entries = Vec::new();
        if let Some(ids) = &self.ids {
            for id in ids {
                entries.extend(store.find(id).await?.filter(|entry| before.is_none_or(|before| entry.order < before)));
            }
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.order));
            entries.dedup_by_key(|entry| entry.order);
        } else if let Some(label) = self.labels.first_key_value() {
            return labels::find(store, label, before, limit).await;
        } else {
            let (status, workflow) = (self.status, self.workflow.clone());
            let query =
                EntryQuery { status, workflow, before, limit, created_before: self.until, ..EntryQuery::default() };
            entries = store.list(query).await?;
        }
        Ok(entries.into_iter().map(|entry| (entry.order, Some(entry))).collect())
    }

    fn fits(&self, entry: &Entry) -> bool {
        self.status.is_none_or(|status| status == entry.status)
            && self.workflow.as_ref().is_none_or(|workflow| *workflow == entry.workflow)
            && (self.since.unwrap_or(Millis::MIN)..self.until.unwrap_or(Millis::MAX)).contains(&entry.created_at)
            && (!self.has_failed_items || Summary::of(entry).is_ok_and(|summary| summary.failed_items() > 0))
    }

    async fn fits_labels(&self, store: &Store, entry: &Entry) -> bool {
        if self.labels.len() <= usize::from(self.ids.is_none()) {
            return true;
        }
        let own = labels::of(store, entry).await;
        self.labels.iter().all(|(key, value)| own.get(key) == Some(value))
    }
}
