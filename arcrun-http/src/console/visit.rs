//! A request of somebody who is signed in, and what a page gives back.

use std::sync::Arc;

use arcrun_core::internal::IfGiven;
use arcrun_core::{Engine, Page, Result, Scope};
use axum::response::Response;
use maud::Markup;

use super::query::Query;
use crate::app::App;
use crate::call::invalid;
use crate::limits::MemoryPermit;

/// A filter that no index serves looks at this many executions for one page, and then offers to look further.
const MOST_SCANNED: usize = 3_000;

pub(super) struct Visit {
    pub app: Arc<App>,
    pub viewer: Viewer,
    /// Of the URL, or for a POST of its form.
    pub query: Query,
    pub permit: MemoryPermit,
}

#[derive(Clone)]
pub(super) struct Viewer {
    /// In the key's namespace, with the key's trust.
    pub engine: Engine,
    pub scope: Scope,
    /// `None` for the user of `arcrun ui`, who has no key.
    pub key: Option<arcrun_core::ApiKey>,
}

pub(super) enum Shown {
    Page(View),
    /// After an action, so that a reload repeats nothing.
    Redirect(String),
    Raw(Response),
}

pub(super) struct View {
    pub title: String,
    /// The page of the navigation that it belongs under.
    pub section: &'static str,
    /// The query by which its script waits for changes; `None` for a page that must stand still.
    pub watch: Option<String>,
    pub body: Markup,
}

impl Shown {
    /// A page that follows the namespace's executions.
    pub fn live(section: &'static str, title: impl Into<String>, body: Markup) -> Self {
        Self::Page(View { title: title.into(), section, watch: Some("changes?all=1".into()), body })
    }

    pub fn still(section: &'static str, title: impl Into<String>, body: Markup) -> Self {
        Self::Page(View { title: title.into(), section, watch: None, body })
    }
}

impl Visit {
    pub fn engine(&self) -> &Engine {
        &self.viewer.engine
    }

    pub fn can_act(&self) -> bool {
        self.viewer.scope.allows(Scope::Agent)
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.query.get(name).ok_or_else(|| invalid(format!("the address lacks `{name}`"), "go back, and follow a link"))
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        let read =
            |text: &str| text.parse().map_err(|_| invalid(format!("`{name}` cannot be `{text}`"), "give a number"));
        self.query.get(name).map(read).transpose()
    }

    pub fn page(&self, rows: usize) -> Page {
        Page::new().limit(rows).scanning_at_most(MOST_SCANNED).if_given(self.query.get("cursor"), Page::cursor)
    }
}
