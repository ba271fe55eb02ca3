//! The fields of a URL or a form. All that a viewer has chosen is in the URL.

use maud::{Markup, html};

#[derive(Clone, Default)]
pub(super) struct Query(pub Vec<(String, String)>);

/// The address of a page, with one field.
pub(super) fn address(page: &str, name: &str, value: &str) -> String {
    Query::default().with(name, value).to(page)
}

impl Query {
    /// An empty field counts as left out.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).find(|value| !value.is_empty())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// In place of any of that name.
    pub fn with(&self, name: &str, value: &str) -> Self {
        self.without(&[name]).adding(name, value)
    }

    pub fn adding(mut self, name: &str, value: &str) -> Self {
        self.0.push((name.into(), value.into()));
        self
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.keeping(|name, _| !names.contains(&name))
    }

    pub fn keeping(&self, is_kept: impl Fn(&str, &str) -> bool) -> Self {
        Self(self.0.iter().filter(|(name, value)| is_kept(name, value)).cloned().collect())
    }

    pub fn to(&self, page: &str) -> String {
        match url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish() {
            query if query.is_empty() => page.into(),
            query => format!("{page}?{query}"),
        }
    }

    pub fn hidden(&self) -> Markup {
        html! { @for (name, value) in &self.0 { input type="hidden" name=(name) value=(value); } }
    }
}
